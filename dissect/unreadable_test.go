package dissect_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

func TestUnreadableConnectionToADivergeListener(t *testing.T) {
	// without drops the segments that f makes.
	without := func(c *w.Capture, f func()) {
		kept := len(c.Segments)
		f()
		c.Segments = c.Segments[:kept]
	}
	for name, other := range map[string]struct {
		unreadable bool
		play       func(c *w.Capture, listener string) *w.Socket
	}{
		"late upload": {true, func(c *w.Capture, listener string) (s *w.Socket) {
			without(c, func() { s = c.Dial(w.Acceptor, listener).Upgrade(false) })
			s.FromClient(w.Frame(codec.ChannelResponse, 1, 1, "chunk"))
			return s
		}},
		"lost deflate context": {true, func(c *w.Capture, listener string) *w.Socket {
			s := c.Dial(w.Acceptor, listener).Upgrade(true)
			without(c, func() { s.Authenticate() })
			s.Connect(1, "farm")
			return s
		}},
		"HTTP/2": {true, func(c *w.Capture, listener string) *w.Socket {
			s := c.Dial(w.Acceptor, listener)
			s.Write(w.Dialer, []byte(http2Preface))
			return s
		}},
		"late health check": {false, func(c *w.Capture, listener string) (s *w.Socket) {
			without(c, func() { s = c.Dial(w.Acceptor, listener) })
			s.Write(w.Dialer, []byte("GET /health HTTP/1.1\r\n\r\n"))
			s.Write(w.Listener, []byte("HTTP/1.1 200 OK\r\n\r\nfine"))
			return s
		}},
		"another WebSocket": {false, func(c *w.Capture, listener string) *w.Socket {
			s := c.Dial(w.Acceptor, listener).Upgrade(false)
			s.FromClient("hello")
			return s
		}},
	} {
		for _, listener := range []string{w.Provider, "198.51.100.1:8080"} {
			for _, first := range []bool{true, false} {
				r := play(t, func(c *w.Capture) {
					if !first {
						openTunnel(c)
					}
					other.play(c, listener).Shut(w.Dialer)
					if first {
						openTunnel(c)
					}
				})
				if partial := slices.ContainsFunc(r.Findings, func(f *dissect.Finding) bool { return f.Partial }); partial != (other.unreadable && listener == w.Provider) {
					t.Errorf("%s to %s, first %t:\n%s", name, listener, first, r.messages())
				}
			}
		}
	}
}

func TestHTTP2IsNamedAndNotSearchedForFrames(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		for _, dialer := range []string{w.Connector, w.Acceptor} {
			s := c.Dial(dialer, w.Provider)
			s.Write(w.Dialer, []byte(http2Preface))
			s.Connect(1, "farm")
		}
	})
	if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Message, "HTTP/2") || r.Totals.Frames > 0 {
		t.Errorf("%+v\n%s", r.Totals, r.messages())
	}
}

func TestUndecryptedTLSToADivergeListenerDoesNotCount(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		openTunnel(c)
		var s *w.Socket
		unseen(c, func() { s = c.Dial(w.Acceptor, w.Provider) })
		s.Write(w.Dialer, []byte("\x17\x03\x03\x00\x20"+strings.Repeat("\xa5", 0x20)))
	})
	if len(r.Findings) != 1 || r.Findings[0].Rule != dissect.TLSUndecrypted || r.Findings[0].Partial {
		t.Errorf("the findings are\n%s", r.messages())
	}
}

func TestAListenerServesDivergeUnderAllItsAddresses(t *testing.T) {
	public, inner := netip.MustParseAddrPort(w.Provider), netip.MustParseAddrPort("172.17.0.2:14979")
	// translate shows every segment that a part of the script makes both before and after DNAT.
	translate := func(c *w.Capture, part func()) {
		before := len(c.Segments)
		part()
		made := slices.Clone(c.Segments[before:])
		c.Segments = c.Segments[:before]
		for _, s := range made {
			twin := s
			if s.Dst == public {
				twin.Dst = inner
			} else {
				twin.Src = inner
			}
			c.Segments = append(c.Segments, s, twin)
		}
	}
	for name, script := range map[string]func(c *w.Capture){
		"the Diverge connection has the alias": func(c *w.Capture) {
			translate(c, func() { openTunnel(c) })
			c.Dial(w.Acceptor, inner.String()).Write(w.Dialer, []byte(http2Preface))
		},
		"the unreadable one has it": func(c *w.Capture) {
			c.Dial(w.Connector, inner.String()).Upgrade(false).Authenticate()
			translate(c, func() { c.Dial(w.Acceptor, w.Provider).Write(w.Dialer, []byte(http2Preface)) })
		},
		"both have it": func(c *w.Capture) {
			translate(c, func() {
				openTunnel(c)
				c.Dial(w.Acceptor, w.Provider).Write(w.Dialer, []byte(http2Preface))
			})
		},
	} {
		r := play(t, script)
		if partial := slices.DeleteFunc(slices.Clone(r.Findings), func(f *dissect.Finding) bool { return !f.Partial }); len(partial) != 1 {
			t.Errorf("%s:\n%s", name, r.messages())
		}
	}
}
