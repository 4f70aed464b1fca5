package codec_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"dvsniff/codec"
)

const mode = `{"unbrokered":{"credential":"key"}}`

func TestDecodeInner(t *testing.T) {
	for kind, want := range map[byte][2]error{ // by sender
		0: {codec.ErrInnerAuth, codec.ErrInnerAuth}, 1: {nil, codec.ErrType}, 2: {codec.ErrType, nil}, 3: {codec.ErrType, nil},
		4: {}, 5: {}, 6: {}, 7: {}, 8: {codec.ErrType, codec.ErrType},
	} {
		for sender, want := range want {
			frame := []byte{kind, 0, 0, 1, 2, 0, 0, 3, 4}
			var f codec.Frame
			if err := f.DecodeInner(frame, codec.Role(sender)); !errors.Is(err, want) || f.Scope != 0x102 || f.Channel != 0x304 {
				t.Errorf("type %d from the %s: %+v, %v; want %v", kind, codec.Role(sender), f, err, want)
			}
			if err := f.DecodeInner(frame[:8], codec.Role(sender)); !errors.Is(err, codec.ErrShort) {
				t.Errorf("eight bytes: %v", err)
			}
		}
	}
}

func TestConnectIsKnownByItsShape(t *testing.T) {
	for payload, want := range map[string]error{
		"\x17" + `{"daemon":"a","mode":` + mode + `}`:        nil,
		"\x11" + ` {"x":1,"mode":null,"d\u0061emon":"a"} `:   nil,
		"\x12" + `{"daemon":"a","tool":"b"}`:                 codec.ErrNotConnect,
		"\x17" + `{"Daemon":"a","Mode":{}}`:                  codec.ErrNotConnect,
		"\x17" + `{"x":{"daemon":"a","mode":{}}}`:            codec.ErrNotConnect,
		"\x17" + `{"daemon":"a","mode":{}} x`:                codec.ErrNotConnect,
		"\x52" + `{"daemon":"a","mode":{"unbrokered":null}}`: codec.ErrNotConnect,
		"\x18" + `{"daemon":"a"}`:                            codec.ErrLaterConnect,
		"":                                                   codec.ErrNotConnect,
	} {
		if r, err := codec.DecodeConnectRequest([]byte(payload)); !errors.Is(err, want) || err == nil && r.Daemon != "a" {
			t.Errorf("%q: %+v, %v; want %v", payload, r, err, want)
		}
	}
}

func TestCheckJSON(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, want := range map[string]error{
		"null": nil, "\t1e999\r\n": nil, `"é"`: nil, nested(10_000): nil, nested(10_001): codec.ErrTooDeep,
		"": codec.ErrNotJSON, "{}{}": codec.ErrNotJSON, "\"\xff\"": codec.ErrNotJSON, "\ufeff{}": codec.ErrNotJSON, "NaN": codec.ErrNotJSON,
	} {
		if err := codec.CheckJSON([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%.20q: %v, want %v", text, err, want)
		}
	}
}

func TestModeKeyIgnoresEncoding(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{mode, `{ "unbrokered": {"extra": 1, "credential": "k\u0065y"} }`, true},
		{mode, `{"unbrokered":{"credential":"other"}}`, false},
		{`{"a":1,"b":2}`, `{"b": 2, "a": 1}`, true},
		{`{"a":1}`, `{"a":2}`, false},
	} {
		if equal := codec.ModeKey(json.RawMessage(c.a)) == codec.ModeKey(json.RawMessage(c.b)); equal != c.equal {
			t.Errorf("%s and %s: equal is %v", c.a, c.b, equal)
		}
	}
}

func token() string {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	return part(`{"alg":"none"}`) + "." + part(`{"iss":"issuer","sub":"subject","exp":99}`) + ".c2ln"
}

func TestDecodeGreeting(t *testing.T) {
	behind := func(size int) string { return strings.Repeat("\x80", size) + token() }
	for payload, want := range map[string]codec.Scheme{
		"\x00" + token(): codec.Unbrokered, token(): codec.Tokens, "\x01" + token(): codec.Tokens, "\x02\x00\x02ab" + token(): codec.Tokens,
		behind(32): codec.Ed25519, behind(96): codec.Ed25519, "\x00" + behind(31): codec.Ed25519,
		behind(130): codec.P256, behind(194): codec.P256, behind(4192): codec.PostQuantum, behind(8819): codec.PostQuantum,
		behind(33): codec.UnknownScheme, "": codec.UnknownScheme, "\x00\xff": codec.UnknownScheme, "\x02\xff\xff": codec.UnknownScheme,
	} {
		g := codec.DecodeGreeting([]byte(payload))
		if g.Scheme != want || want != codec.UnknownScheme && *g.Claims != (codec.Claims{Issuer: "issuer", Subject: "subject", Expires: 99}) {
			t.Errorf("%d bytes from %.8q: %s, %+v; want %s", len(payload), payload, g.Scheme, g.Claims, want)
		}
	}
}

const announcement = `{"connection_id":7,"identity":"laptop","address":"::ffff:192.0.2.7","mode":` + mode + `}`

func TestAcceptPayloads(t *testing.T) {
	if a, ok := codec.DecodeAnnouncement([]byte(announcement)); !ok || a.ConnectionID != 7 || a.Identity != "laptop" || a.Address.String() != "192.0.2.7" {
		t.Errorf("the announcement is %+v, %v", a, ok)
	}
	if _, ok := codec.DecodeAnnouncement([]byte(strings.Replace(announcement, "7", "4294967296", 1))); ok {
		t.Error("a connection id of 33 bits is taken")
	}
	if identity, ok := codec.DecodeAccepting([]byte("\x00" + `{"identity":"farm"}`)); !ok || identity != "farm" {
		t.Errorf("the identity is %q, %v", identity, ok)
	}
	if id, ok := codec.DecodeTake([]byte{0, 0, 0, 1, 0}); !ok || id != 256 {
		t.Errorf("the id taken is %d, %v", id, ok)
	}
}

func TestEndpoint(t *testing.T) {
	for _, c := range []struct {
		protocol codec.Protocol
		layout   codec.Layout
		tag      byte
		want     string
	}{
		{codec.ProviderProtocol, codec.L18, 16, "version"},
		{codec.ProviderProtocol, codec.L18, 18, codec.EndpointConnect},
		{codec.ProviderProtocol, codec.L23, 18, "images::delete"},
		{codec.ProviderProtocol, codec.L23, 23, codec.EndpointConnect},
		{codec.ProviderProtocol, codec.UnknownLayout, 4, ""},
		{codec.DaemonProtocol, codec.UnknownLayout, 4, "agents::logs"},
		{codec.DaemonProtocol, codec.L18, 81, "tools::expose"},
		{codec.DaemonProtocol, codec.L23, 81, "standalone_tools::connect"},
		{codec.DaemonProtocol, codec.L23, 109, "events::list"},
		{codec.DaemonProtocol, codec.L18, 89, ""},
		{codec.ProxyProtocol, codec.UnknownLayout, 6, "filesystem::serve"},
		{codec.UnknownProtocol, codec.L23, 0, ""},
	} {
		if got := codec.Endpoint(c.protocol, c.layout, c.tag); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// FuzzDecode gives the same bytes to every decoder. Whatever decodes must encode to the same again.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"\x02\x00\x00\x00\x01\x00\x00\x00\x00\x00", "\x17" + `{"daemon":"a","mode":` + mode + `}`, announcement, `{"kind":"held"}`, "\x02\x00\x00" + token()} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if frame, err := codec.DecodeFrame(data); err == nil && !bytes.Equal(frame.Append(nil), data) {
			t.Errorf("the frame %+v encodes differently", frame)
		}
		if response, err := codec.DecodeConnectResponse(data); err == nil && !bytes.Equal(response.Append(nil), data) {
			t.Errorf("the response %+v encodes differently", response)
		}
		if request, err := codec.DecodeConnectRequest(data); err == nil {
			encoded, _ := request.Append(nil)
			again, err := codec.DecodeConnectRequest(encoded)
			if err != nil || again.Tag != request.Tag || codec.CheckJSON(data[1:]) == nil && again.Daemon != request.Daemon {
				t.Errorf("the request %+v comes back as %+v, %v", request, again, err)
			}
			codec.ModeKey(request.Mode)
		}
		if codec.ErrorKind(data) != "" && !json.Valid(data) {
			t.Error("what is not JSON has a kind")
		}
		codec.DecodeConnectPrefix(data)
		codec.DecodeAnnouncement(data)
		codec.DecodeAccepting(data)
		codec.DecodeTake(data)
		codec.DecodeGreeting(data)
	})
}
