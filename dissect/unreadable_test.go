package dissect_test

import (
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/wiretest"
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
