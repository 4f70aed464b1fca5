package websocket

import (
	"net/netip"
	"testing"
)

var forwardingFields = map[string]string{
	"X-Forwarded-For: 203.0.113.7":                                  "203.0.113.7:0",
	"x-forwarded-for:203.0.113.7 , 10.0.0.1":                        "10.0.0.1:0",
	"X-Forwarded-For: 203.0.113.7:4711":                             "203.0.113.7:4711",
	"X-Forwarded-For: ::ffff:203.0.113.7":                           "203.0.113.7:0",
	"X-Forwarded-For: fe80::1%secret":                               "[fe80::1]:0",
	"X-Forwarded-For: 203.0.113.7\r\nX-Forwarded-For: 10.0.0.1":     "10.0.0.1:0",
	"Forwarded: proto=https;For=203.0.113.7, for=10.0.0.1":          "10.0.0.1:0",
	`Forwarded: for="[2001:db8::17]:4711"`:                          "[2001:db8::17]:4711",
	`Forwarded: for="[2001:db8::17]"; by=10.0.0.1`:                  "[2001:db8::17]:0",
	`Forwarded: for="203.0.113.7:_port"`:                            "203.0.113.7:0",
	"Forwarded: proto=https\r\nX-Forwarded-For: 203.0.113.7":        "203.0.113.7:0",
	"Forwarded: for=_hidden, for=10.0.0.1":                          "10.0.0.1:0",
	"X-Forwarded-For: unknown, 10.0.0.1":                            "10.0.0.1:0",
	"X-Forwarded-For: 10.0.0.1, unknown":                            "",
	"Forwarded: for=10.0.0.1, proto=https":                          "",
	"Forwarded: for=10.0.0.1\r\nForwarded: for=203.0.113.7":         "203.0.113.7:0",
	`Forwarded: for=10.0.0.1;x=", for=203.0.113.7`:                  "203.0.113.7:0",
	`Forwarded: for=203.0.113.7;host="a\",for=10.0.0.1;b\\"`:        "203.0.113.7:0",
	"Forwarded: for=203.0.113.7;host=a;for=10.0.0.1":                "",
	"Forwarded: for=10.0.0.1\r\nX-Forwarded-For: 203.0.113.7":       "",
	"X-Forwarded-For: 10.0.0.1\r\nForwarded: for=_hidden":           "",
	"X-Forwarded-For: 10.0.0.1\r\nForwarded: for=10.0.0.1:1":        "10.0.0.1:0",
	"X-Forwarded-For: client.example":                               "",
	"X-Forwarded-Host: 203.0.113.7\r\nX-Not-Forwarded: for=1.1.1.1": "",
}

func TestForwardedClient(t *testing.T) {
	for fields, text := range forwardingFields {
		want, _ := netip.ParseAddrPort(text)
		if got := readOrigin([]byte("GET / HTTP/1.1\r\n" + fields + "\r\n\r\n")).client; got != want {
			t.Errorf("%q gives %v, want %v", fields, got, want)
		}
	}
}

func FuzzOrigin(f *testing.F) {
	for fields := range forwardingFields {
		f.Add([]byte(fields))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		if zone := readOrigin(request).client.Addr().Zone(); zone != "" {
			t.Errorf("the text %q got through", zone)
		}
	})
}

func readOrigin(request []byte) origin {
	var found fields
	found.read(request, nil)
	return found.origin()
}
