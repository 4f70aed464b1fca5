package dissect_test

import (
	"strings"
	"testing"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func TestAnErrorShowsItsKindAndSizeUnlessBodiesAreAskedFor(t *testing.T) {
	padded := func(size int) string { return `{"kind":"held","why":"` + strings.Repeat("x", size) + `"}` }
	long, tooLong := padded(60<<10), padded(64<<10)
	for _, test := range []struct{ request, body, kind, whole, text string }{
		{body: `{"kind":"missing"}`, kind: `{"kind":"missing"}`, whole: `{"kind":"missing"}`},
		{body: `{"why": "SEKRIT", "kind": "denied"}`, kind: `{"kind":"denied"}`, whole: `{"why":"SEKRIT","kind":"denied"}`},
		{body: `{"kind":"no key SEKRIT"}`, whole: `{"kind":"no key SEKRIT"}`},
		{body: `"SEKRIT"`, whole: `"SEKRIT"`},
		{body: `{"kind":"busy","n":1e999}`, kind: `{"kind":"busy"}`, text: `{"kind":"busy","n":1e999}`},
		{body: "SEKRIT\xff\n\\\"", text: `SEKRIT\xff\n\\"`},
		{body: ""},
		{body: tooLong, kind: `{"kind":"held"}`, text: tooLong[:64<<10]},
		{request: w.Request(1, "\x16"), body: long, kind: `{"kind":"held"}`, whole: long},
	} {
		var c w.Capture
		s := c.Open(w.Connector)
		if test.request == "" {
			test.request = w.Connect(1, "farm")
		}
		s.FromClient(test.request)
		s.FromServer(w.Response(1, "\x01"+test.body), w.Finish(1))
		for _, options := range []dissect.Options{{}, {Errors: true}, {Payloads: true}} {
			want, text := test.kind, ""
			if options.Errors || options.Payloads {
				if text = test.text; text == "" {
					want = test.whole
				}
			}
			got := analyse(options, c.Segments).Scopes[0]
			if string(got.Error) != want || got.ErrorText != text || got.ErrorBytes == nil || *got.ErrorBytes != int64(len(test.body)) {
				t.Errorf("%.40q with Errors %t and Payloads %t gives %.40q and %.40q", test.body, options.Errors, options.Payloads, got.Error, got.ErrorText)
			}
		}
	}
}

func TestErrorBodiesCountTowardsTheMemory(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	for scope := range uint32(100) {
		s.Connect(scope, "farm")
		s.FromServer(w.Response(scope, "\x01"+strings.Repeat("\x00", 64<<10)))
	}
	for _, bodies := range []bool{false, true} {
		r := analyse(dissect.Options{MaxMemory: 32 << 20, Errors: bodies}, c.Segments)
		if limited := strings.Contains(r.messages(), string(dissect.LimitReached)); limited != bodies {
			t.Errorf("with Errors %t, a limit was reached: %t", bodies, limited)
		}
	}
}
