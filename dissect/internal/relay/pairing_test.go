package relay_test

import (
	"net/netip"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

func TestTheOnlyAnnouncementIsCertain(t *testing.T) {
	s := newStage(t, relay.Options{})
	tunnels := append(s.burst(1, 1), s.burst(2, 1)...)
	s.finish()
	s.expectPairing(relay.Certain, tunnels...)
}

func TestTheOnlyCandidateNeedsNoFrameInCommon(t *testing.T) {
	s := newStage(t, relay.Options{})
	tunnel := s.burst(1, 1)[0]
	s.relay(tunnel, down, "A", "B")
	s.finish()
	s.expectPairing(relay.Certain, tunnel)
	s.expect("altered 1")
}

func TestContentDecidesHoweverLateItComes(t *testing.T) {
	s := newStage(t, relay.Options{})
	tunnels := s.burst(1, 300)
	for _, tunnel := range tunnels {
		s.relay(tunnel, up, "a", "a")
	}
	s.wait(time.Hour)
	s.expectPairing(relay.Ambiguous, tunnels...)
	for _, tunnel := range tunnels[1:] {
		s.relay(tunnel, down, "B", "B")
	}
	s.finish()
	s.expectPairing(relay.Certain, tunnels...) // The first is left over.
	s.expect()
}

func TestAnotherDaemonsAnnouncementIsNoCandidate(t *testing.T) {
	s := newStage(t, relay.Options{})
	farm, archive := s.accept, s.accepting(s.socket(3), "archive")
	own := tunnel{connect: s.ask(1)}
	s.accept = archive
	s.answer(s.announce(2), model.Connected)
	s.accept = farm
	own.accepted = s.announce(1)
	s.answer(own.accepted, model.Connected)
	s.answer(own.connect, model.Connected)
	s.finish()
	s.expectPairing(relay.Certain, own)
	s.expect()
}

// The first connect fits both announcements, and is closer to the only one that the second fits.
func TestAConnectGivesWayToOneThatHasNoOtherCandidate(t *testing.T) {
	s := newStage(t, relay.Options{})
	tunnels := s.burst(1, 2)
	s.relay(tunnels[0], down, "abcd", "a")
	s.relay(tunnels[1], down, "ax", "ax")
	s.finish()
	s.expect()
	for _, tunnel := range tunnels {
		if r := s.report(tunnel.connect); r.Peer.ID != tunnel.accepted.ID {
			t.Errorf("scope %d has %+v", tunnel.connect.Scope, r.Peer)
		}
	}
}

// The daemon that is asked for is not in the capture, and another one carries the same frames.
func TestEqualFramesAtAnotherDaemon(t *testing.T) {
	for name, c := range map[string]struct {
		caller model.Caller
		want   []string
	}{
		"a misroute":     {model.Caller{Identity: "laptop", Address: host}, []string{"misrouted"}},
		"a gateway":      {model.Caller{Identity: "forwarder", Address: host.Next()}, nil},
		"a mutual check": {model.Caller{Identity: "archive", Address: host}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, relay.Options{})
			s.daemon, s.caller = "archive", c.caller
			tunnel := s.burst(1, 1)[0]
			s.relay(tunnel, up, "AB", "AB")
			s.relay(tunnel, down, "CD", "CD")
			s.finish()
			s.expect(c.want...)
		})
	}
}

func TestLookalikesAreAuditedAsAGroup(t *testing.T) {
	for _, sender := range []codec.Role{up, down} {
		for left, want := range map[string][]string{"abc": nil, "ab": nil, "axc": {"one of 5"}, "ac": {"one of 5"}, "abbc": {"one of 5"}} {
			s := newStage(t, relay.Options{})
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
				s.expect(want...)
			}
		}
	}
}

func TestTunnelsOlderThanTheCapture(t *testing.T) {
	s := newStage(t, relay.Options{})
	s.accept = s.unnamed(s.socket(3))
	var tunnels []tunnel
	for number := range uint32(3) {
		tunnels = append(tunnels, s.standing(number, down))
	}
	s.relay(tunnels[0], down, "AB", "zzAB") // The first two entered before the capture began.
	s.relay(tunnels[1], down, "ABCD", "ABD")
	s.relay(tunnels[2], down, "a", "a")
	s.finish()
	s.expectPairing(relay.Certain, tunnels[:2]...)
	s.expectPairing(relay.Unpaired, tunnels[2])
	s.expect("skipped 1")
}

func TestACertainPairingNamesALateAcceptor(t *testing.T) {
	s := newStage(t, relay.Options{})
	s.accept = s.unnamed(s.socket(3))
	s.relay(s.burst(1, 1)[0], up, "A", "A")
	s.finish()
	if !s.accept.Learned() || s.accept.Name.Text != "farm" {
		t.Errorf("%+v", s.accept.Name)
	}
}

func TestTimeAloneProvesNothing(t *testing.T) {
	t.Run("another provider", func(t *testing.T) {
		s := newStage(t, relay.Options{})
		s.connector.Provider = netip.MustParseAddrPort("192.0.2.2:14979")
		tunnel := s.burst(1, 1)[0]
		s.relay(tunnel, down, "Ac", "Bc")
		s.finish()
		s.expectPairing(relay.Unpaired, tunnel)
		s.expect()
	})
	t.Run("a second clock, one job behind", func(t *testing.T) {
		s := newStage(t, relay.Options{})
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
		s.expect()
		s.expectPairing(relay.Certain, tunnel{ends[1].connect, ends[2].accepted})
	})
}

func TestAnswersThatWereNotDue(t *testing.T) {
	refuse := func(s *stage, connect *model.TunnelEnd, answer model.Answer) {
		s.answer(connect, answer)
		s.close(connect, scope.Refused, s.packet(s.connector, codec.Server))
	}
	decline := func(s *stage, e *model.TunnelEnd) {
		s.leave(e, model.AcceptorDeclined)
		s.close(e, scope.Declined, reassembly.Position{})
	}
	for name, c := range map[string]struct {
		script func(s *stage)
		want   []string
	}{
		"missing": {func(s *stage) { refuse(s, s.ask(1), model.Missing) }, []string{"not missing"}},
		"missing after a stop": {func(s *stage) {
			s.accept.Stopped = s.packet(s.accept.Conn, codec.Client)
			refuse(s, s.ask(1), model.Missing)
		}, nil},
		"missing after a loss": {func(s *stage) {
			s.accept.Conn.Losses.Add(codec.Client)
			refuse(s, s.ask(1), model.Missing)
		}, nil},
		"denied and never announced": {func(s *stage) { refuse(s, s.ask(1), model.Denied) }, []string{"not denied"}},
		"denied and declined": {func(s *stage) {
			connect := s.ask(1)
			decline(s, s.announce(1))
			refuse(s, connect, model.Denied)
		}, nil},
		"connected before it was taken": {func(s *stage) {
			connect, accepted := s.ask(1), s.announce(1)
			s.answer(connect, model.Connected)
			s.wait(step) // The acceptor's wait has to be the longer one.
			s.answer(accepted, model.Connected)
		}, []string{"early"}},
		"connected before it was taken, with a mode that was not captured": {func(s *stage) {
			connect := s.open(&model.TunnelEnd{Conn: s.connector, Scope: 1, Asks: model.NameOf(s.daemon), Asked: s.packet(s.connector, codec.Client)})
			accepted := s.announce(1)
			s.answer(connect, model.Connected)
			s.wait(step)
			s.answer(accepted, model.Connected)
			s.relay(tunnel{connect, accepted}, down, "AB", "AB")
		}, []string{"early"}},
		"connected though it was declined": {func(s *stage) {
			connect := s.ask(1)
			decline(s, s.announce(1))
			s.answer(connect, model.Connected)
		}, []string{"early"}},
		"connected and never announced": {func(s *stage) {
			s.answer(s.ask(1), model.Connected)
			s.packet(s.accept.Conn, codec.Client) // This shows the socket to be whole.
		}, []string{"unannounced"}},
		"connected, and the acceptor's socket may have lost its last packets": {func(s *stage) { s.answer(s.ask(1), model.Connected) }, nil},
		"connected, and the announcement may be lost": {func(s *stage) {
			connect := s.ask(1)
			s.accept.Conn.Losses.Add(codec.Server)
			s.answer(connect, model.Connected)
		}, nil},
		"finished": {func(s *stage) { s.close(s.burst(1, 1)[0].connect, scope.Closed, s.packet(s.connector, codec.Server)) }, []string{"not hung up"}},
		"taken by another daemon": {func(s *stage) {
			s.accept = s.accepting(s.socket(3), "archive")
			s.relay(s.burst(1, 1)[0], down, "AB", "AB")
		}, []string{"misrouted"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, relay.Options{})
			c.script(s)
			s.finish()
			s.expect(c.want...)
		})
	}
}

func TestNothingIsKeptOfEndedTunnels(t *testing.T) {
	s := newStage(t, relay.Options{Live: true})
	for round := range uint32(50) {
		for i, tunnel := range s.burst(4*round, 4) {
			frames := [...]string{"Ab", "ab", "ab", ""}[i]
			s.relay(tunnel, up, frames, frames)
			s.leave(tunnel.connect, model.ConnectorHungUp)
			s.close(tunnel.accepted, scope.Closed, reassembly.Position{})
			s.close(tunnel.connect, scope.Closed, s.packet(s.connector, codec.Server))
		}
	}
	s.wait(time.Minute)
	if kept := s.Kept(); kept != 0 || s.Totals().Relays != 200 {
		t.Errorf("%d things are kept, and the totals are %+v", kept, s.Totals())
	}
}
