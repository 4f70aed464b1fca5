package dissect_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func TestConnectedIsToldOnceEvenWithTrailingBytes(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	s.Connect(1, "farm")
	s.FromServer(w.Response(1, "\x00more"), w.Response(1, "\x00"), w.Finish(1), w.Response(1, "\x00"))
	told := 0
	run(dissect.Events{ConnectAnswered: func(dissect.ConnectAnswer) { told++ }}, dissect.Options{}, w.Packets(c.Segments, 0))
	if told != 1 {
		t.Errorf("it was told %d times", told)
	}
}

func TestAProviderIsCalledOneOnEveryScope(t *testing.T) {
	r := play(t, func(c *w.Capture) { openTunnel(c).FromServer(w.Finish(9)) })
	r.expect(t, dissect.Violation, "unknown-scope 9 server")
	if f, last := r.Findings[0], r.Frames[len(r.Frames)-1]; f.Context[0].From != dissect.Provider || last.From != dissect.Provider || strings.Contains(f.Message, "server") {
		t.Errorf("%q is from the %s, and is listed as from the %s", f.Message, f.Context[0].From, last.From)
	}
}

func TestASecondClockIsNotTakenForRelayDelay(t *testing.T) {
	for skew, timed := range map[time.Duration]bool{0: true, time.Second: false, -time.Second: false} {
		var c w.Capture
		r := w.OpenRelay(c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm"), 1, "farm")
		r.Up(w.Request(1, "\x05"+strings.Repeat("question", 10)))
		r.Down(w.Response(1, strings.Repeat("answer", 10)), w.Finish(1))
		r.Close()
		far := onSocket(c.Segments, w.Acceptor)
		for i := range far {
			far[i].Time += int64(skew)
		}
		merged := append(onSocket(c.Segments, w.Connector), far...)
		slices.SortStableFunc(merged, func(a, b w.Segment) int { return cmp.Compare(a.Time, b.Time) })
		var scopes []*dissect.Scope
		delays := 0
		totals := run(dissect.Events{Scope: collect(&scopes), Relayed: func(dissect.RelayDelay) { delays++ }}, dissect.Options{}, w.Packets(merged, 0))
		listed := slices.ContainsFunc(scopes, func(s *dissect.Scope) bool {
			return s.Relay != nil && (s.Relay.ToAcceptor.Delay != nil || s.Relay.ToConnector.Delay != nil)
		})
		if totals.Relays != 1 || listed != timed || (delays > 0) != timed {
			t.Errorf("with a skew of %v there are %d relays and %d delays; listed: %t", skew, totals.Relays, delays, listed)
		}
	}
}

func TestAnOlderConnectIsNamedOnceItsAcceptorIs(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		talk := func(r *w.Relay, word string) {
			for call := range uint32(3) {
				r.Up(w.Request(call, "\x05"+strings.Repeat(word, 10)))
				r.Down(w.Response(call, strings.Repeat(word, 12)), w.Finish(call))
			}
		}
		older := w.OpenRelay(connector, acceptor, 1, "farm")
		c.Segments = nil
		talk(older, "older")
		talk(w.OpenRelay(connector, acceptor, 2, "farm"), "newer")
	})
	if connects := r.connects(); len(connects) != 2 || connects[0].Daemon != "farm" {
		t.Errorf("of %d connects, the first is %+v", len(connects), connects[0])
	}
}

func TestADirectionThatIsNeverPairedIsUnverified(t *testing.T) {
	r := play(t, func(c *w.Capture) {
		connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
		tunnels := []*w.Relay{w.OpenRelay(connector, acceptor, 1, "farm"), w.OpenRelay(connector, acceptor, 2, "farm")}
		c.Segments = nil
		for call := range uint32(6) {
			for i, tunnel := range tunnels {
				tunnel.Up(w.Request(call, "\x05{}"))
				tunnel.Down(w.Response(call, strings.Repeat("answer", 10+i)), w.Finish(call))
			}
		}
	})
	for _, s := range r.connects() {
		if s.Relay == nil || s.Relay.ToAcceptor.Matched+s.Relay.ToAcceptor.Unverified < 4 {
			t.Errorf("of the connector's 6 frames on scope %d, the audit has %+v", s.Scope, s.Relay)
		}
	}
	if r.Totals.Relays != 2 {
		t.Errorf("there are %d relays", r.Totals.Relays)
	}
}
