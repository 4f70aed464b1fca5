package dissect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

const (
	byteZero = "\x00"
	missing  = "\x01" + `{"kind":"missing"}`
	logsCall = "\x04{}"
)

func openTunnel(c *w.Capture) *w.Socket {
	s := c.Open(w.Connector)
	s.Connect(1, "farm")
	s.Connected(1)
	return s
}

// unseen runs a part of a script that the capture misses.
func unseen(c *w.Capture, part func()) {
	before := len(c.Segments)
	part()
	c.Segments = c.Segments[:before]
}

// Each script starts with scope 1 connected.
func TestJudgements(t *testing.T) {
	for name, c := range map[string]struct {
		script               func(c *w.Capture, s *w.Socket)
		violations, warnings []string
	}{
		"number reuse and crossing frames": {script: func(_ *w.Capture, s *w.Socket) {
			s.FromServer(w.Finish(1))
			s.Up(1, w.Request(1, logsCall))
			s.HangUp(1)
			s.Connect(1, "farm")
			s.Connected(1)
		}},
		"the byte 0 twice on another endpoint": {script: func(_ *w.Capture, s *w.Socket) {
			s.FromClient(w.Request(0, "\x12"+`{"daemon":"farm","tool":"x"}`))
			s.FromServer(w.Response(0, byteZero), w.Response(0, byteZero), w.Finish(0))
		}},
		"a violation changes no state": {violations: []string{"connected-twice 1 server", "error-after-connected 1 server"}, script: func(_ *w.Capture, s *w.Socket) {
			s.FromServer(w.Response(1, missing), w.Response(1, byteZero))
			s.Up(1, w.Request(1, logsCall))
			s.Down(1, w.Finish(1))
		}},
		"a bad error still refuses": {violations: []string{"error-not-json 2 server", "response-after-error 2 server"}, script: func(_ *w.Capture, s *w.Socket) {
			s.Connect(2, "farm")
			s.FromServer(w.Response(2, "\x01{"), w.Response(2, byteZero))
		}},
		"inside the tunnel": {
			violations: []string{"frame-after-finish 1/5 acceptor", "unknown-scope 1/6 acceptor", "inner-frame-malformed 1 connector"},
			script: func(_ *w.Capture, s *w.Socket) {
				s.Up(1, w.Request(5, logsCall))
				s.Down(1, w.Finish(5))
				s.Down(1, w.Finish(5))
				s.Down(1, w.Finish(6))
				s.Up(1, w.Finish(5))
			},
		},
		"long after the finish": {violations: []string{"frame-after-finish 2 server"}, script: func(_ *w.Capture, s *w.Socket) {
			for scope := uint32(2); scope < 1000; scope++ {
				s.Connect(scope, "farm")
				s.Refuse(scope, codec.KindMissing)
			}
			s.FromServer(w.Finish(2))
		}},
		"a request that may have crossed the finish": {warnings: []string{"scope-in-use 1 client", "frame-after-finish 1 server"}, script: func(_ *w.Capture, s *w.Socket) {
			s.Connect(1, "farm")
			s.FromServer(w.Finish(1), w.Response(1, byteZero))
		}},
		"after the finish of an accept scope": {warnings: []string{"frame-after-finish 1 server"}, script: func(c *w.Capture, s *w.Socket) {
			acceptor := c.Open(w.Acceptor).Accept("other")
			half := acceptor.Announce(1, s).Take()
			acceptor.FromServer(w.Finish(w.AcceptScope))
			half.Over()
		}},
		"a lost request may have reopened it": {warnings: []string{"frame-after-finish 1 server"}, script: func(c *w.Capture, s *w.Socket) {
			s.FromServer(w.Finish(1))
			unseen(c, func() { s.Connect(1, "farm") })
			s.Connected(1)
		}},
		"a scope opened after a loss": {violations: []string{"connected-twice 2 server"}, script: func(c *w.Capture, s *w.Socket) {
			unseen(c, func() { s.Up(1, w.Request(1, logsCall)) })
			unseen(c, func() { s.Down(1, w.Finish(1)) })
			s.Connect(2, "farm")
			s.Connected(2)
			s.FromServer(w.Response(2, byteZero))
		}},
		"a credit ends the checking": {script: func(_ *w.Capture, s *w.Socket) {
			s.Down(1, w.Frame(codec.Credit, 1, 0, "\x01"))
			s.FromServer(w.Response(1, byteZero))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := play(t, func(capture *w.Capture) { c.script(capture, openTunnel(capture)) })
			r.expect(t, dissect.Violation, c.violations...)
			r.expect(t, dissect.Warning, c.warnings...)
		})
	}
}

func TestProviderMayDial(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Client = w.Listener
		s.Connect(1, "farm")
		s.FromServer(w.Response(1, ""))
	})
	if r.expect(t, dissect.Violation, "response-empty 1 server"); r.Connections[0].Client != dissect.Listener {
		t.Errorf("the client is the %s", r.Connections[0].Client)
	}
}

func TestOtherBinaryWebSocketIsLeftAlone(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		s := c.Dial(w.Connector, w.Provider).Upgrade(false)
		for i := range 300 {
			s.FromClient(fmt.Sprintf("%c-ping-%d", 4+i%3, i), "\x01")
			s.FromServer(fmt.Sprintf("%c-pong-%d", i%100, i))
		}
	})
	if len(r.Findings)+len(r.Connections) > 0 || r.Totals.WebSocketMessages != 900 {
		t.Errorf("%+v\n%s", r.Totals, r.messages())
	}
}

func TestLateStartInfersTheConnect(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		s := openTunnel(c)
		c.Segments = nil
		for range 5 {
			s.Down(1, w.Response(9, "line"))
		}
		s.FromServer(w.Finish(1), w.Finish(1))
	})
	r.expect(t, dissect.Violation, "frame-after-finish 1 server")
	if k := r.connects()[0]; !k.Inferred || k.Outcome != dissect.Closed || !slices.Contains(r.brief(dissect.Note), "midstream") {
		t.Errorf("%+v\n%s", k, r.messages())
	}
}

func TestCallsInFlight(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		s := openTunnel(c)
		s.Up(1, w.Request(1, "\x0f{}"))
		s.Up(1, w.Request(2, logsCall))
		s.Down(1, w.Response(1, w.Secret))
		s.Down(1, w.Finish(1))
		s.Reset(w.Listener)
	})
	calls := r.connects()[0].Calls
	if done := calls[0]; done.Endpoint != "standalone_tools::create" || !done.Finished || done.FromAcceptor.Frames != 2 || done.TimeToFirstResponse.Duration() != 2*w.Step {
		t.Errorf("the first call is %+v", done)
	}
	if cut := calls[1]; cut.Endpoint != "agents::logs" || cut.Finished || cut.TimeToFirstResponse != nil {
		t.Errorf("the second call is %+v", cut)
	}
}

func TestEndpointsAreNamedOnceTheLayoutIsKnown(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	s.FromClient(w.Request(1, "\x10"))
	s.FromServer(w.Response(1, "2.3.0"), w.Finish(1))
	for layout, want := range map[codec.Layout]string{codec.UnknownLayout: "", codec.L18: "version", codec.L23: "images::stat"} {
		if got := analyse(dissect.Options{Layout: layout}, c.Segments).Scopes[0]; got.Endpoint != want || *got.Tag != 16 {
			t.Errorf("layout %q names it %q, want %q", layout, got.Endpoint, want)
		}
	}
}

func TestLimitsAreNotedAndAccuseNobody(t *testing.T) {
	for name, c := range map[string]struct {
		options dissect.Options
		script  func(s *w.Socket)
	}{
		"scopes": {dissect.Options{MaxScopes: 10}, func(s *w.Socket) {
			for scope := range uint32(50) {
				s.Connect(2+scope, "farm")
			}
			for scope := range uint32(50) {
				s.Connected(2 + scope)
			}
		}},
		"message": {dissect.Options{MaxMessage: 4096}, func(s *w.Socket) {
			s.Connect(2, "farm")
			s.FromServer(w.Response(2, "\x01\""+strings.Repeat("x", 5000)+`"`))
		}},
		"buffered": {dissect.Options{MaxBuffered: 4096}, func(s *w.Socket) {
			s.Connect(2, "farm")
			s.FromServer(w.Response(2, "\x01\""+strings.Repeat("x", 5000)+`"`))
		}},
		"unpaired": {dissect.Options{MaxUnpaired: 2}, func(s *w.Socket) {
			for id := range uint32(5) {
				s.FromClient(w.Request(10+id, "\x16"))
				s.FromServer(w.Frame(codec.ChannelRequest, 10+id, 1, w.Announcement(id, "203.0.113.1")))
			}
		}},
		"depth": {dissect.Options{}, func(s *w.Socket) {
			s.Connect(2, "farm")
			s.FromServer(w.Response(2, "\x01"+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var capture w.Capture
			c.script(openTunnel(&capture))
			r := analyse(c.options, capture.Segments)
			r.checkInvariants(t)
			r.expect(t, dissect.Violation)
			r.expect(t, dissect.Note, "limit-reached")
		})
	}
}

func TestSteadyPathDoesNotAllocate(t *testing.T) {
	allocations := func(calls uint32) float64 {
		var c w.Capture
		s := openTunnel(&c)
		for inner := range calls {
			s.Up(1, w.Request(inner, logsCall))
			s.Down(1, w.Response(inner, "line"))
			s.Down(1, w.Finish(inner))
		}
		packets := w.Packets(c.Segments, 0)
		return testing.AllocsPerRun(1, func() { run(dissect.Events{}, dissect.Options{}, packets) })
	}
	if few, many := allocations(1000), allocations(11_000); many-few > 30 {
		t.Errorf("30,000 more frames take %.0f more allocations", many-few)
	}
}
