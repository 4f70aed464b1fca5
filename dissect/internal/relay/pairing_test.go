package relay

import (
	"net/netip"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

func expectPairing(t *testing.T, want Pairing, tunnels ...tunnel) {
	t.Helper()
	for _, tunnel := range tunnels {
		if r := tunnel.connect.Report(); r.Pairing != want || want == Certain && r.Peer != tunnel.accepted.Name() {
			t.Errorf("scope %d has pairing %d with %+v, want %d", tunnel.connect.Scope, r.Pairing, r.Peer, want)
		}
	}
}

func TestTheOnlyAnnouncementIsCertain(t *testing.T) {
	s := newStage(Options{})
	tunnels := append(s.burst(1, 1), s.burst(2, 1)...)
	s.finish()
	expectPairing(t, Certain, tunnels...)
}

func TestContentDecidesHoweverLateItComes(t *testing.T) {
	s := newStage(Options{})
	tunnels := s.burst(1, 300)
	for _, tunnel := range tunnels {
		s.relay(tunnel, up, "a", "a")
	}
	s.wait(time.Hour)
	expectPairing(t, Unpaired, tunnels...)
	for _, tunnel := range tunnels[1:] {
		s.relay(tunnel, down, "B", "B")
	}
	s.finish()
	expectPairing(t, Certain, tunnels...) // The first is left over.
	s.expect(t)
}

func TestLookalikesAreAuditedAsAGroup(t *testing.T) {
	for _, sender := range []codec.Role{up, down} {
		for left, want := range map[string][]string{"abc": nil, "ab": nil, "axc": {"one of 5"}, "ac": {"one of 5"}, "abbc": {"one of 5"}} {
			s := newStage(Options{})
			tunnels := s.burst(1, 5)
			for _, tunnel := range tunnels[1:] {
				s.relay(tunnel, sender, "abc", "abc")
			}
			s.relay(tunnels[0], sender, "abc", left)
			s.finish()
			if s.Totals().Audited != 5 || want == nil && s.Totals().Certain != 0 {
				t.Errorf("%s: %+v", left, s.Totals())
			}
			// Where the fault sets a tunnel apart, the others' claims may leave just one announcement for it.
			if len(s.found) != len(want) {
				s.expect(t, want...)
			}
		}
	}
}

func TestTunnelsOlderThanTheCapture(t *testing.T) {
	s := newStage(Options{})
	s.accept = s.AcceptScope(newSocket(3), 1, s.packet(s.connector, codec.Client))
	var tunnels []tunnel
	for number := range uint32(3) {
		connect := s.keep(s.JoinConnect(nil, s.connector, number, s.packet(s.connector, codec.Server)))
		connect.Answered(Connected, reassembly.Position{})
		tunnels = append(tunnels, tunnel{connect, s.keep(s.accept.JoinChannel(nil, down, s.packet(s.accept.Socket, codec.Client)))})
	}
	s.relay(tunnels[0], down, "AB", "zzAB") // The first two entered before the capture began.
	s.relay(tunnels[1], down, "ABCD", "ABD")
	s.relay(tunnels[2], down, "a", "a")
	s.finish()
	expectPairing(t, Certain, tunnels[:2]...)
	expectPairing(t, Unpaired, tunnels[2])
	s.expect(t, "skipped 1")
}

func TestACertainPairingNamesALateAcceptor(t *testing.T) {
	s := newStage(Options{})
	s.accept = s.AcceptScope(newSocket(3), 1, s.packet(s.connector, codec.Client))
	s.relay(s.burst(1, 1)[0], up, "A", "A")
	s.finish()
	if !s.accept.Learned() || s.accept.Name.Text != "farm" {
		t.Errorf("%+v", s.accept.Name)
	}
}

func TestTimeAloneProvesNothing(t *testing.T) {
	t.Run("another provider", func(t *testing.T) {
		s := newStage(Options{})
		s.connector.Provider = netip.MustParseAddrPort("192.0.2.2:14979")
		tunnel := s.burst(1, 1)[0]
		s.relay(tunnel, down, "Ac", "Bc")
		s.finish()
		expectPairing(t, Unpaired, tunnel)
		s.expect(t)
	})
	t.Run("nothing in common", func(t *testing.T) {
		s := newStage(Options{})
		tunnel := s.burst(1, 1)[0]
		s.relay(tunnel, down, "A", "B")
		s.finish()
		expectPairing(t, Ambiguous, tunnel)
		s.expect(t, "altered 1?")
	})
	t.Run("a second clock, one job behind", func(t *testing.T) {
		s := newStage(Options{})
		var ends []tunnel
		for job := range uint32(4) {
			ends = append(ends, s.burst(job, 1)...)
			s.show(ends[job].connect, up, "a", nil)
			s.show(ends[job].accepted, up, "a", nil)
			s.wait(time.Second)
			s.show(ends[job].accepted, down, "AB", job)
			s.show(ends[job].connect, down, "AB", job+1)
		}
		s.finish()
		s.expect(t)
		expectPairing(t, Certain, tunnel{ends[1].connect, ends[2].accepted})
	})
}

func TestAnswersThatWereNotDue(t *testing.T) {
	refuse := func(s *stage, connect *End, answer Answer) {
		s.answer(connect, answer)
		connect.Close(scope.Refused, s.packet(s.connector, codec.Server))
	}
	decline := func(s *stage, e *End) {
		e.Begin(AcceptorDeclined, s.packet(e.Socket, codec.Client))
		e.Close(scope.Declined, reassembly.Position{})
	}
	for name, c := range map[string]struct {
		script func(s *stage)
		want   []string
	}{
		"missing": {func(s *stage) { refuse(s, s.ask(1), Missing) }, []string{"not missing"}},
		"missing after a stop": {func(s *stage) {
			s.accept.Stopped = s.packet(s.accept.Socket, codec.Client)
			refuse(s, s.ask(1), Missing)
		}, nil},
		"missing after a loss": {func(s *stage) {
			s.accept.Socket.Losses.Add(codec.Client)
			refuse(s, s.ask(1), Missing)
		}, nil},
		"two denied, one declined": {func(s *stage) {
			first, second := s.ask(1), s.ask(2)
			decline(s, s.announce(1))
			refuse(s, first, Denied)
			refuse(s, second, Denied)
		}, []string{"not denied"}},
		"denied and declined": {func(s *stage) {
			connect := s.ask(1)
			decline(s, s.announce(1))
			refuse(s, connect, Denied)
		}, nil},
		"connected before it was taken": {func(s *stage) {
			connect, accepted := s.ask(1), s.announce(1)
			s.answer(connect, Connected)
			s.answer(accepted, Connected)
		}, []string{"early"}},
		"finished": {func(s *stage) { s.burst(1, 1)[0].connect.Close(scope.Closed, s.packet(s.connector, codec.Server)) }, []string{"not hung up"}},
		"taken by another daemon": {func(s *stage) {
			s.accept = s.accepting(newSocket(3), "archive")
			s.relay(s.burst(1, 1)[0], down, "AB", "AB")
		}, []string{"misrouted"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(Options{})
			c.script(s)
			s.finish()
			s.expect(t, c.want...)
		})
	}
}

func TestNothingIsKeptOfEndedTunnels(t *testing.T) {
	s := newStage(Options{Live: true})
	for round := range uint32(50) {
		for i, tunnel := range s.burst(4*round, 4) {
			frames := [...]string{"Ab", "ab", "ab", ""}[i]
			s.relay(tunnel, up, frames, frames)
			tunnel.connect.Begin(ConnectorHungUp, s.packet(s.connector, codec.Client))
			tunnel.accepted.Close(scope.Closed, reassembly.Position{})
			tunnel.connect.Close(scope.Closed, s.packet(s.connector, codec.Server))
		}
	}
	s.wait(time.Minute)
	if kept := s.searching.Len() + s.placed.Len() + len(s.groups) + s.frames + s.loose.used + len(s.loose.ends); kept != 0 || s.Totals().Relays != 200 {
		t.Errorf("%d things are kept, and the totals are %+v", kept, s.Totals())
	}
}
