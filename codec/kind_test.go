package codec

import "testing"

func TestShownKind(t *testing.T) {
	for body, want := range map[string]string{
		`{"kind":"missing"}`:                    "missing",
		`{"why":"key 123", "kind":"not_found"}`: "not_found",
		`{"kind":"TimedOut"}`:                   "TimedOut",
		`{"kind":"rate-limited"}`:               "rate-limited",
		`{"kind":"\u0062usy"}`:                  "busy",
		`{"kind":"abcdefghijklmnopqrstuvwx"}`:   "abcdefghijklmnopqrstuvwx",
		`{"kind":"abcdefghijklmnopqrstuvwxy"}`:  "",
		`{"kind":"abcdefghijkl-mnopqrstuvwx"}`:  "",
		`{"kind":"an-account-key"}`:             "",
		`{"kind":"Account-key"}`:                "",
		`{"kind":"key-"}`:                       "",
		`{"kind":"hunter2"}`:                    "",
		`{"kind":"no key"}`:                     "",
		`{"kind":"busy\n"}`:                     "",
		`{"kind":"clé"}`:                        "",
		`{"kind":{"kind":"busy"}}`:              "",
		`{"kind":true}`:                         "",
		`{"kind":"busy"`:                        "",
		`"busy"`:                                "",
		``:                                      "",
	} {
		if got := ShownKind([]byte(body)); got != want {
			t.Errorf("%s gives %q, want %q", body, got, want)
		}
	}
}
