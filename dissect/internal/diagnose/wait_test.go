package diagnose

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
)

func TestWhoOwesAWait(t *testing.T) {
	for name, c := range map[string]struct {
		play func(s *scene, caller *Socket, farm *acceptor)
		want []string
	}{
		"idle tunnel": {func(s *scene, caller *Socket, farm *acceptor) { s.pair(s.tunnel(caller, farm)) }, nil},
		"unannounced": {func(s *scene, caller *Socket, _ *acceptor) { s.connect(caller, "farm") },
			[]string{"connect-unannounced provider farm 1"}},
		"one unannounced among served ones": {func(s *scene, caller *Socket, farm *acceptor) {
			s.connect(caller, "farm")
			s.tunnel(caller, farm)
			s.tunnel(caller, farm)
		}, []string{"connect-unannounced provider farm 1"}},
		"untaken, counted once": {func(s *scene, caller *Socket, farm *acceptor) {
			s.connect(caller, "farm")
			s.connect(caller, "farm")
			s.announce(farm)
			s.announce(farm)
		}, []string{"connect-untaken acceptor farm 2"}},
		"untaken, connector out of sight": {func(s *scene, _ *Socket, farm *acceptor) { s.announce(farm) },
			[]string{"connect-untaken acceptor farm 1"}},
		"each stage at once": {func(s *scene, caller *Socket, farm *acceptor) {
			for range 3 {
				s.connect(caller, "farm")
			}
			s.announce(farm)
			s.decide(s.announce(farm), true)
		}, []string{"connect-untaken acceptor farm 1", "connect-unanswered provider farm 1", "connect-unannounced provider farm 1"}},
		"decided out of order": {func(s *scene, caller *Socket, farm *acceptor) {
			s.connect(caller, "farm")
			first := s.announce(farm)
			s.connect(caller, "farm")
			s.decide(s.announce(farm), true)
			s.decide(first, true)
		}, []string{"connect-unanswered provider farm 2"}},
		"acceptor took most of the time": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, accepted := s.connect(caller, "farm"), s.announce(farm)
			s.pass(4800 * ms)
			s.decide(accepted, true)
			s.pass(second)
			s.answer(connect, model.Connected)
		}, []string{"connect-untaken acceptor farm 1"}},
		"acceptor out of sight": {func(s *scene, caller *Socket, _ *acceptor) { s.connect(caller, "db") },
			[]string{"connect-unanswered far-side db 1"}},
		"acceptor on another provider": {func(s *scene, caller *Socket, _ *acceptor) {
			caller.Conn.Provider = caller.Endpoints[clientSide]
			s.connect(caller, "farm")
		}, []string{"connect-unanswered far-side farm 1"}},
		"provider dialled the acceptor": {func(s *scene, caller *Socket, farm *acceptor) {
			farm.socket.Dialer, farm.Conn.Provider = providerSide, netip.AddrPortFrom(providerAddress.Addr(), 0)
			s.connect(caller, "farm")
		}, []string{"connect-unannounced provider farm 1"}},
		"announcement may be lost": {func(s *scene, caller *Socket, farm *acceptor) {
			s.connect(caller, "farm")
			s.lose(farm.socket)
		}, []string{"connect-unanswered far-side farm 1"}},
		"acceptor joined late": {func(s *scene, caller *Socket, _ *acceptor) {
			db := s.accept("")
			s.connect(caller, "db")
			s.announce(db)
		}, []string{"connect-untaken acceptor db 1"}},
		"call delivered": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.call(connect)
			s.call(accepted)
		}, []string{"call-unanswered acceptor farm 1"}},
		"call not delivered": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, _ := s.tunnel(caller, farm)
			s.call(connect)
		}, []string{"relay-stalled provider farm 1"}},
		"reply not delivered": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.pair(connect, accepted)
			s.call(connect)
			s.reply(s.call(accepted))
			s.stick(accepted)
		}, []string{"relay-stalled provider farm 1"}},
		"stream not delivered": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.pair(connect, accepted)
			s.stick(accepted)
		}, []string{"relay-stalled provider farm 1"}},
		"frame that may have left unseen": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.pair(connect, accepted)
			s.stick(accepted)
			s.lose(caller)
		}, nil},
		"second clock in one file": {func(s *scene, caller *Socket, farm *acceptor) {
			connect := s.connect(caller, "farm")
			s.answer(connect, model.Connected)
			entered := s.at()
			s.pass(30 * second)
			accepted := s.announce(farm)
			s.decide(accepted, true)
			s.pair(connect, accepted)
			s.deliver(connect, entered)
		}, nil},
		"call given up": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, _ := s.tunnel(caller, farm)
			s.call(connect)
			s.hangUp(connect)
		}, nil},
		"call with the acceptor out of sight": {func(s *scene, caller *Socket, _ *acceptor) {
			connect := s.connect(caller, "db")
			s.answer(connect, model.Connected)
			s.call(connect)
		}, []string{"call-unanswered far-side db 1"}},
		"older tunnel to a daemon that is stuck": {func(s *scene, caller *Socket, farm *acceptor) {
			old := s.joinConnect(caller)
			s.call(old)
			s.pass(second)
			connect, _ := s.tunnel(caller, farm)
			s.call(connect)
		}, []string{"relay-stalled provider farm 1", "call-unanswered far-side 1 < relay-stalled"}},
		"older tunnel whose call was delivered": {func(s *scene, caller *Socket, farm *acceptor) {
			old, replies, requests := s.joinConnect(caller), s.joinChannel(farm, toConnector), s.joinChannel(farm, toAcceptor)
			s.pair(old, replies)
			s.pair(old, requests)
			s.deliver(old, s.call(old).Asked)
		}, []string{"call-unanswered acceptor farm 1"}},
		"pairing taken back": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.pair(connect, accepted)
			s.hangUp(accepted)
			s.unpair(connect)
		}, nil},
		"prompt request": {func(s *scene, caller *Socket, _ *acceptor) { s.request(caller, 16) },
			[]string{"request-unanswered provider 1"}},
		"slow endpoint": {func(s *scene, caller *Socket, _ *acceptor) { s.request(caller, 0) }, nil},
		"hang-up not passed on": {func(s *scene, caller *Socket, farm *acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.call(connect)
			s.hangUp(accepted)
			s.pair(connect, accepted)
		}, []string{"finish-overdue provider farm 1"}},
		"accept scope ended": {func(s *scene, caller *Socket, farm *acceptor) {
			s.tunnel(caller, farm)
			finished, _ := s.tunnel(caller, farm)
			s.reset(farm)
			s.finish(finished)
		}, []string{"finish-overdue provider farm 1"}},
		"finish may have been lost earlier": {func(s *scene, caller *Socket, farm *acceptor) {
			s.tunnel(caller, farm)
			s.lose(caller)
			s.reset(farm)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.play(s, s.dial(99), s.accept("farm"))
			s.pass(20 * second)
			s.want(c.want...)
		})
	}
}

func TestAWaitCountsFromTheStallTimeOn(t *testing.T) {
	s := newScene(t)
	farm := s.accept("farm")
	quick := s.announce(farm)
	s.pass(stall - ms)
	s.decide(quick, true)
	s.want()
	slow := s.announce(farm)
	s.pass(stall + ms)
	s.decide(slow, true)
	s.want("connect-untaken acceptor farm 1")
	if p := s.Problems()[0]; p.Ongoing || p.Worst.Truncate(ms) != stall+ms || p.Since != slow.Asked.Time || p.Until != slow.Answered.Time {
		t.Errorf("got %+v", p)
	}
}

func TestBeginningAndEndAreAnnouncedOnAQuietLink(t *testing.T) {
	s := newScene(t)
	farm := s.accept("farm")
	first, next := s.announce(farm), s.announce(farm)
	s.pass(8 * second)
	s.decide(first, true)
	s.pass(2 * second)
	s.decide(next, false)
	s.pass(20 * second)
	if want := []string{"began connect-untaken at 5s", "ended connect-untaken at 11s"}; !slices.Equal(s.told, want) {
		t.Errorf("got %q, want %q", s.told, want)
	}
}

func TestALossThatShowsLateTakesTheProblemBack(t *testing.T) {
	s := newScene(t)
	caller := s.dial(1)
	s.connect(caller, "db")
	s.pass(10 * second)
	s.want("connect-unanswered far-side db 1")
	s.lose(caller)
	s.want()
	if pending := s.Daemons()[0].Pending; pending != 0 {
		t.Errorf("%d connects are pending", pending)
	}
}

func TestAPairingThatFallsLateTakesItsOverdueFinishAlong(t *testing.T) {
	for name, end := range map[string]func(*scene, *model.TunnelEnd){
		"open":          func(*scene, *model.TunnelEnd) {},
		"finished":      func(s *scene, connect *model.TunnelEnd) { s.finish(connect) },
		"capture ended": func(s *scene, connect *model.TunnelEnd) { s.endCapture(connect) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			connect, accepted := s.tunnel(s.dial(1), s.accept("farm"))
			s.pair(connect, accepted)
			s.hangUp(accepted)
			s.pass(10 * second)
			end(s, connect)
			s.want("finish-overdue provider farm 1")
			s.unpair(connect)
			s.want()
			for _, id := range s.sockets[connect.Conn].Problems(ScopeKey{Connect: connect}, nil) {
				t.Errorf("the connect still lists problem %d", id)
			}
		})
	}
}

func TestAWaitOutlivesTheCauseThatWasTakenBack(t *testing.T) {
	s := newScene(t)
	connect, accepted := s.tunnel(s.dial(1), s.accept("farm"))
	s.pair(connect, accepted)
	s.hangUp(accepted)
	s.pass(10 * second)
	old := s.joinConnect(s.dial(2))
	s.call(old)
	s.pass(10 * second)
	s.want("finish-overdue provider farm 1", "call-unanswered far-side 1 < finish-overdue")
	s.unpair(connect)
	s.want("call-unanswered far-side 1")
	if kinds := s.Problems()[0].Kinds; len(kinds) != 1 {
		t.Errorf("ignoring any of %v would hide it", kinds)
	}
}

func TestALossAfterAWaitWasProvenLeavesIt(t *testing.T) {
	s := newScene(t)
	caller := s.dial(1)
	s.connect(caller, "db")
	s.pass(10 * second)
	s.chat(caller)
	s.lose(caller)
	s.want("connect-unanswered far-side db 1")
}

func TestSilenceProvesNothingInALossyCapture(t *testing.T) {
	s := newScene(t)
	caller := s.dial(1)
	s.timeline.Gap(&s.dial(2).Conn.Socket, s.at(), true)
	s.connect(caller, "db")
	s.pass(10 * second)
	s.want()
	s.chat(caller)
	s.want("connect-unanswered far-side db 1")
}

func TestAWaitStopsWithItsInput(t *testing.T) {
	s := newScene(t)
	s.timeline.SetClocks(make([]timeline.InputClock, 2))
	s.connect(s.dial(1), "db")
	s.input = 1
	s.pass(60 * second)
	s.want()
}

func TestAWaitGoesOnInAnotherInputThatHasItsSocket(t *testing.T) {
	s := newScene(t)
	s.timeline.SetClocks(make([]timeline.InputClock, 2))
	s.input = 1
	s.advance()
	s.input = 0
	caller := s.dial(1)
	s.connect(caller, "db")
	s.timeline.SeenIn(&caller.Conn.Socket, 1)
	s.input = 1
	s.pass(60 * second)
	s.want("connect-unanswered far-side db 1")
}

func TestNoWaitSpansTwoClocks(t *testing.T) {
	s := newScene(t)
	s.timeline.SetClocks([]timeline.InputClock{{Group: 0}, {Group: 1}})
	caller := s.dial(1)
	w := s.request(caller, 16)
	s.pass(90 * second)
	s.input = 1
	s.reply(w)
	s.want()
}

func TestAHealthyCallAllocatesNothing(t *testing.T) {
	s := newScene(t)
	caller, farm := s.dial(1), s.accept("farm")
	connect, accepted := s.tunnel(caller, farm)
	s.pair(connect, accepted)
	near, far, frame := &model.Work{End: connect}, &model.Work{End: accepted}, new(model.Frame)
	if n := testing.AllocsPerRun(1000, func() {
		s.ask(caller, clientSide, near)
		frame.At = near.Asked
		s.Relayed(connect, frame)
		s.ask(farm.socket, providerSide, far)
		s.Passed(connect, accepted, near.Asked, far.Asked)
		s.reply(far)
		s.reply(near)
		s.pass(10 * ms)
	}); n != 0 {
		t.Errorf("a call allocates %v times", n)
	}
}

func TestACallOutlivesItsSymptom(t *testing.T) {
	s := newScene(t)
	connect := s.connect(s.dial(1), "db")
	s.answer(connect, model.Connected)
	call := s.call(connect)
	s.pass(6 * second)
	s.hangUp(connect)
	s.pass(time.Minute)
	s.reply(call)
	s.want("call-unanswered far-side db 1")
	if p := s.Problems()[0]; p.Ongoing || p.Worst.Truncate(second) != 6*second {
		t.Errorf("got %+v", p)
	}
}
