package dissect_test

import (
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func openRelay(c *w.Capture) (*w.Relay, *w.Socket) {
	acceptor := c.Open(w.Acceptor).Accept("farm")
	r := w.OpenRelay(c.Open(w.Connector), acceptor, 1, "farm")
	r.Up(w.Request(1, logsCall))
	r.Down(w.Response(1, "first"))
	return r, acceptor
}

func TestWhoEndedIt(t *testing.T) {
	for _, c := range []struct {
		script  func(r *w.Relay, acceptor *w.Socket)
		outcome dissect.Outcome
		by      dissect.Ender
	}{
		{func(r *w.Relay, _ *w.Socket) { r.Close() }, dissect.Closed, dissect.ByConnector},
		{func(r *w.Relay, _ *w.Socket) { r.HangUp(); r.Connector.FromServer(w.Finish(1)) }, dissect.Closed, dissect.ByAcceptor},
		{func(r *w.Relay, a *w.Socket) { a.Reset(w.Dialer); r.Connector.FromServer(w.Finish(1)) }, dissect.Closed, dissect.ByAcceptScope},
		{func(r *w.Relay, _ *w.Socket) { r.Connector.FromServer(w.Finish(1)) }, dissect.Closed, dissect.ByProvider},
		{func(r *w.Relay, _ *w.Socket) { r.Connector.Close(w.Dialer) }, dissect.Cut, dissect.BySocketClose},
		{func(r *w.Relay, _ *w.Socket) { r.Connector.Reset(w.Listener) }, dissect.Cut, dissect.BySocketReset},
		{func(*w.Relay, *w.Socket) {}, dissect.Open, ""},
	} {
		r := play(t, func(capture *w.Capture) { c.script(openRelay(capture)) })
		if k := r.connects()[0]; k.Outcome != c.outcome || k.EndedBy != c.by || (len(r.Findings) > 0) != (c.by == dissect.ByProvider) {
			t.Errorf("%s by %q, want %s by %q: %s\n%s", k.Outcome, k.EndedBy, c.outcome, c.by, k.Ending, r.messages())
		}
	}
}

func TestRefusalsTellOfTheAcceptScope(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		acceptor, s := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		s.Connect(1, "other")
		s.Refuse(1, codec.KindMissing)
		s.Connect(2, "farm")
		s.Refuse(2, codec.KindMissing)
		s.Connect(3, "farm")
		acceptor.Announce(1, s).HangUp()
		s.Refuse(3, codec.KindDenied)
		acceptor.Close(w.Dialer)
		s.Connect(4, "farm")
		s.Refuse(4, codec.KindMissing)
	})
	for i, want := range []string{"no accept scope", "had an accept scope open", "declined", "had ended"} {
		if got := r.connects()[i].Ending; !strings.Contains(got, want) {
			t.Errorf("scope %d: %q, want %q", i+1, got, want)
		}
	}
}

func TestAMissingFinishIsPutDownToWhoeverEndedTheSocket(t *testing.T) {
	for closer, want := range map[reassembly.Side]dissect.Party{w.Dialer: dissect.Client, w.Listener: dissect.Server} {
		r := play(t, func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.FromServer(w.Response(1, "\x01"+`{"kind":"denied"}`))
			s.Close(closer)
		})
		if f := r.Findings; len(f) != 1 || f[0].Rule != dissect.ErrorWithoutFinish || f[0].Blame != want {
			t.Errorf("want one warning that blames the %s: %+v", want, f)
		}
	}
}

// Each case gives what leaves the provider after the frames a, b and c have entered it.
func TestAudit(t *testing.T) {
	for left, want := range map[string]string{"abc": "", "ab": "", "aBc": "altered", "abbc": "second time", "bac": "out of order", "ac": "skipped"} {
		var entered uint64
		r := play(t, func(c *w.Capture) {
			relay, _ := openRelay(c)
			frame := func(letter rune) string { return w.Response(1, strings.Repeat("x", 3000)+string(letter)) }
			for _, letter := range "abc" {
				relay.Answer(frame(letter))
			}
			entered = c.Count()
			for _, letter := range left {
				relay.Connector.Down(1, frame(letter))
			}
			relay.Close()
		})
		if want == "" {
			r.expect(t, dissect.Violation)
			continue
		}
		r.expect(t, dissect.Violation, "relay-mismatch 1 server")
		if f := r.Findings[0]; !strings.Contains(f.Message, want) || f.Connection != 2 || (f.Packet <= entered) != (want == "skipped") {
			t.Errorf("%s: %s", left, r.messages())
		}
	}
}

func TestDelayThatTheProviderAdded(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		relay, _ := openRelay(c)
		relay.Down(w.Response(1, "quick"))
		relay.Answer(w.Finish(1))
		c.Wait(time.Second - w.Step)
		relay.Connector.Down(1, w.Finish(1))
	})
	got := r.connects()[0].Relay
	if want := (dissect.Spread{Median: 0.2, P99: 1000, Worst: 1000}); got.Pairing != dissect.Certain || got.ToConnector.Matched != 3 || *got.ToConnector.Delay != want {
		t.Errorf("%+v with the delay %+v", got, got.ToConnector.Delay)
	}
}

func TestInnerFrameIsJudgedOnceWhereverItIsSeen(t *testing.T) {
	var c w.Capture
	relay, _ := openRelay(&c)
	relay.Up(w.Auth(w.Secret))
	relay.Close()
	for connection, segments := range map[uint64][]w.Segment{2: c.Segments, 1: onSocket(c.Segments, w.Acceptor)} {
		r := analyse(dissect.Options{}, segments)
		if r.expect(t, dissect.Violation, "inner-auth 1 connector"); r.Findings[0].Connection != connection {
			t.Errorf("want connection %d:\n%s", connection, r.messages())
		}
	}
}

// A young tunnel is not paired yet, and the two waits must not add up.
func TestSkippedFrameIsReportedWithin200msOfQuiet(t *testing.T) {
	for _, age := range []time.Duration{0, 30 * time.Millisecond, 110 * time.Millisecond, time.Second} {
		var c w.Capture
		relay, _ := openRelay(&c)
		c.Wait(age)
		relay.Answer(w.Response(1, "skipped"))
		relay.Down(w.Finish(1))

		var r result
		a := reassembly.NewAssembler(dissect.New(dissect.Events{Finding: collect(&r.Findings)}, dissect.Options{Live: true}), reassembly.Options{})
		for _, p := range w.Packets(c.Segments, 0) {
			a.Packet(&p)
		}
		for range 6 {
			a.Idle(25 * time.Millisecond)
		}
		r.expect(t, dissect.Violation, "relay-mismatch 1 server")
	}
}
