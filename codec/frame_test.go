package codec

import "testing"

func TestTellingAHeaderFromPayload(t *testing.T) {
	type verdict struct{ shows, header, scope, channel bool }
	text := verdict{header: true, scope: true, channel: true}
	for message, want := range map[string]verdict{
		"\x01\x00\x00\x00\x01\x00\x00\x00\x00": {shows: true},
		"\x01\xff\xff\xff\xff\x00\x00\xff\xff": {shows: true},
		"\x04\x00\x00\xff\xffword":             {shows: true, channel: true},
		"\x03word\x00\x00\x00\x00":             {shows: true, scope: true},
		"\x04\x00\x01\x00\x00\x00\x01\x00\x00": {},
		"\x04\xde\xad\xbe\xef\xde\xad\xbe\xef": {},
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00": {shows: true},
		"\x00\x00\x00\x00\x01\x00\x00\x00\x00": {},
		"\x00password":                         text,
		"\x01{\n\t\"key\"":                     text,
		"\x01\x07secrets":                      text,
		"\x01пароль":                           text,
		"\x01\x00abcdef\xe2":                   text,
		"\x01a秘密鍵":                             text,
		"\x01秘密鍵":                              {header: true, scope: true},
		"\x01abcdefg\x00":                      {scope: true},
		"\x01abcdef\xe2x":                      {scope: true},
	} {
		f, err := DecodeFrame([]byte(message))
		if got := (verdict{f.ShowsHeader(), f.HeaderIsText(), f.ScopeIsText(), f.ChannelIsText()}); err != nil || got != want {
			t.Errorf("%q gives %+v and %v, want %+v", message, got, err, want)
		}
	}
}
