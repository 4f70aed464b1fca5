package dissect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// standing is a tunnel that was opened before the capture began.
type standing struct {
	*w.Relay
	c                   *w.Capture
	connector, acceptor *w.Socket
	calls               uint32
}

func newStanding(c *w.Capture) *standing {
	s := &standing{c: c, acceptor: c.Open(w.Acceptor).Accept("farm"), connector: c.Open(w.Connector)}
	s.Relay = w.OpenRelay(s.connector, s.acceptor, 2, "farm")
	c.Segments = nil
	return s
}

// every makes so many calls, one a second, each with content of its own.
func (s *standing) every(calls int, play func(request, reply string)) {
	for range calls {
		s.calls++
		play(w.Request(s.calls, fmt.Sprintf("\x05{\"job\":\"%016d\"}", s.calls)), w.Response(s.calls, fmt.Sprintf("\x00{\"done\":\"%016d\"}", s.calls)))
		s.c.Wait(time.Second)
	}
}

func (s *standing) serve(request, reply string)   { s.Up(request); s.Down(reply) }
func (s *standing) hang(request, _ string)        { s.Up(request) }
func (s *standing) swallow(request, reply string) { s.Up(request); s.Answer(reply) }
func (s *standing) keep(request, _ string)        { s.connector.Up(s.Scope, request) }

func TestATunnelThatIsOlderThanTheCapture(t *testing.T) {
	const (
		hung    = "call-unanswered acceptor: the daemon at 198.51.100.9 was given"
		stalled = "relay-stalled provider: the provider is not passing on frames to or from the daemon at 198.51.100.9"
	)
	for name, c := range map[string]struct {
		play func(s *standing)
		only string // the one socket that is captured
		want string
	}{
		"healthy":                   {play: func(s *standing) { s.every(12, s.serve) }},
		"hung from the start":       {play: func(s *standing) { s.every(12, s.hang) }, want: hung},
		"hung later":                {play: func(s *standing) { s.every(6, s.serve); s.every(1, s.hang) }, want: hung},
		"hung, seen at the daemon":  {play: func(s *standing) { s.every(6, s.serve); s.every(1, s.hang) }, only: w.Acceptor, want: hung},
		"hung, seen at the caller":  {play: func(s *standing) { s.every(6, s.serve); s.every(1, s.hang) }, only: w.Connector, want: "call-unanswered far-side"},
		"replies always swallowed":  {play: func(s *standing) { s.every(12, s.swallow) }, want: stalled},
		"replies swallowed later":   {play: func(s *standing) { s.every(6, s.serve); s.every(1, s.swallow) }, want: stalled},
		"calls not passed on later": {play: func(s *standing) { s.every(6, s.serve); s.every(1, s.keep) }, want: stalled},
		"hung, with pings": {play: func(s *standing) {
			s.every(12, func(request, reply string) {
				s.hang(request, reply)
				s.acceptor.Write(w.Dialer, w.AppendWebSocket(nil, w.Dialer, 0x89, 7, nil))
			})
		}, want: hung},
		"hung up by the caller": {play: func(s *standing) {
			s.every(6, s.serve)
			s.every(1, s.hang)
			s.connector.HangUp(s.Scope)
			s.Over()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			problems := follow(dissect.Events{}, dissect.Options{}, func(capture *w.Capture) {
				c.play(newStanding(capture))
				if c.only != "" {
					capture.Segments = onSocket(capture.Segments, c.only)
				}
				later(capture, 10*time.Second)
			}).end().Problems()
			var got []string
			for _, p := range problems {
				got = append(got, fmt.Sprintf("%s %s: %s", p.Kind, p.OwedBy, p.Message))
			}
			if len(got) != min(len(c.want), 1) || len(got) == 1 && !strings.HasPrefix(got[0], c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestCallsAloneAreDivergeOnlyOnTwoSocketsOfOneListener(t *testing.T) {
	for name, c := range map[string]struct {
		keep func(w.Segment) bool
		want uint64
	}{
		"both sockets": {func(w.Segment) bool { return true }, 2},
		"one socket":   {func(s w.Segment) bool { return s.Src.String() == w.Connector || s.Dst.String() == w.Connector }, 0},
	} {
		r := follow(dissect.Events{}, dissect.Options{}, func(capture *w.Capture) {
			s := newStanding(capture)
			s.every(6, s.hang)
			capture.Segments = slices.DeleteFunc(capture.Segments, func(s w.Segment) bool { return !c.keep(s) })
		}).end()
		if got := r.Dissector.Totals().DivergeConnections; got != c.want {
			t.Errorf("%s: %d Diverge connections, want %d", name, got, c.want)
		}
	}
	echoed := follow(dissect.Events{}, dissect.Options{}, func(capture *w.Capture) {
		s := newStanding(capture)
		s.every(6, func(request, _ string) {
			frame := w.Frame(codec.ChannelResponse, 2, 1, request)
			s.connector.FromClient(frame)
			s.connector.FromServer(frame)
		})
	}).end()
	if got := echoed.Dissector.Totals().DivergeConnections; got != 0 {
		t.Errorf("an echo gave %d Diverge connections", got)
	}
}
