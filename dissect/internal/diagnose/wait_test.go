package diagnose

import (
	"slices"
	"testing"

	"dvsniff/reassembly"
)

func TestWhoOwesAWait(t *testing.T) {
	for name, c := range map[string]struct {
		play func(s *scene, caller *Socket, farm *Acceptor)
		want []string
	}{
		"idle tunnel": {func(s *scene, caller *Socket, farm *Acceptor) { s.Pair(s.tunnel(caller, farm)) }, nil},
		"unannounced": {func(s *scene, caller *Socket, _ *Acceptor) { s.connect(caller, "farm") },
			[]string{"connect-unannounced provider farm 1"}},
		"one unannounced among served ones": {func(s *scene, caller *Socket, farm *Acceptor) {
			s.connect(caller, "farm")
			s.tunnel(caller, farm)
			s.tunnel(caller, farm)
		}, []string{"connect-unannounced provider farm 1"}},
		"untaken, counted once": {func(s *scene, caller *Socket, farm *Acceptor) {
			s.connect(caller, "farm")
			s.connect(caller, "farm")
			s.announce(farm)
			s.announce(farm)
		}, []string{"connect-untaken acceptor farm 2"}},
		"untaken, connector out of sight": {func(s *scene, _ *Socket, farm *Acceptor) { s.announce(farm) },
			[]string{"connect-untaken acceptor farm 1"}},
		"each stage at once": {func(s *scene, caller *Socket, farm *Acceptor) {
			for range 3 {
				s.connect(caller, "farm")
			}
			s.announce(farm)
			s.decide(s.announce(farm), true)
		}, []string{"connect-untaken acceptor farm 1", "connect-unanswered provider farm 1", "connect-unannounced provider farm 1"}},
		"decided out of order": {func(s *scene, caller *Socket, farm *Acceptor) {
			s.connect(caller, "farm")
			first := s.announce(farm)
			s.connect(caller, "farm")
			s.decide(s.announce(farm), true)
			s.decide(first, true)
		}, []string{"connect-unanswered provider farm 2"}},
		"acceptor took most of the time": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, accepted := s.connect(caller, "farm"), s.announce(farm)
			s.pass(4800 * ms)
			s.decide(accepted, true)
			s.pass(second)
			s.answer(connect, Connected)
		}, []string{"connect-untaken acceptor farm 1"}},
		"acceptor out of sight": {func(s *scene, caller *Socket, _ *Acceptor) { s.connect(caller, "db") },
			[]string{"connect-unanswered far-side db 1"}},
		"acceptor on another provider": {func(s *scene, caller *Socket, _ *Acceptor) {
			caller.Endpoints[providerSide] = caller.Endpoints[clientSide]
			s.connect(caller, "farm")
		}, []string{"connect-unanswered far-side farm 1"}},
		"provider dialled the acceptor": {func(s *scene, caller *Socket, farm *Acceptor) {
			farm.socket.Dialer = providerSide
			s.connect(caller, "farm")
		}, []string{"connect-unannounced provider farm 1"}},
		"announcement may be lost": {func(s *scene, caller *Socket, farm *Acceptor) {
			s.connect(caller, "farm")
			s.Lost(farm.socket, providerSide)
		}, []string{"connect-unanswered far-side farm 1"}},
		"acceptor joined late": {func(s *scene, caller *Socket, _ *Acceptor) {
			db := s.accept("")
			s.connect(caller, "db")
			s.announce(db)
		}, []string{"connect-untaken acceptor db 1"}},
		"call delivered": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.call(connect)
			s.call(accepted)
		}, []string{"call-unanswered acceptor farm 1"}},
		"call not delivered": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, _ := s.tunnel(caller, farm)
			s.call(connect)
		}, []string{"relay-stalled provider farm 1"}},
		"reply not delivered": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.Pair(connect, accepted)
			s.call(connect)
			s.Done(s.call(accepted), s.time)
			s.undelivered[accepted] = s.at()
			s.Entered(accepted, s.at())
		}, []string{"relay-stalled provider farm 1"}},
		"stream not delivered": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.Pair(connect, accepted)
			s.undelivered[accepted] = s.at()
			s.Entered(accepted, s.at())
		}, []string{"relay-stalled provider farm 1"}},
		"frame that may have left unseen": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.Pair(connect, accepted)
			s.undelivered[accepted] = s.at()
			s.Entered(accepted, s.at())
			s.Lost(caller, providerSide)
		}, nil},
		"second clock in one file": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect := s.connect(caller, "farm")
			s.answer(connect, Connected)
			entered := s.at()
			s.pass(30 * second)
			accepted := s.announce(farm)
			s.decide(accepted, true)
			s.Pair(connect, accepted)
			s.Passed(connect, entered, s.at())
		}, nil},
		"call given up": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, _ := s.tunnel(caller, farm)
			s.call(connect)
			s.HangUp(connect, s.at())
		}, nil},
		"call with the acceptor out of sight": {func(s *scene, caller *Socket, _ *Acceptor) {
			connect := s.connect(caller, "db")
			s.answer(connect, Connected)
			s.call(connect)
		}, []string{"call-unanswered far-side db 1"}},
		"older tunnel to a daemon that is stuck": {func(s *scene, caller *Socket, farm *Acceptor) {
			old := new(End)
			s.JoinConnect(old, caller)
			s.call(old)
			s.pass(second)
			connect, _ := s.tunnel(caller, farm)
			s.call(connect)
		}, []string{"relay-stalled provider farm 1", "call-unanswered far-side 1 < relay-stalled"}},
		"older tunnel whose call was delivered": {func(s *scene, caller *Socket, farm *Acceptor) {
			old, requests, replies := new(End), new(End), new(End)
			s.JoinConnect(old, caller)
			s.JoinChannel(replies, farm, true)
			s.JoinChannel(requests, farm, false)
			s.Pair(old, replies)
			s.Pair(old, requests)
			s.Passed(old, s.call(old).At, s.at())
		}, []string{"call-unanswered acceptor farm 1"}},
		"pairing taken back": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.Pair(connect, accepted)
			s.HangUp(accepted, s.at())
			s.Unpair(connect)
		}, nil},
		"prompt request": {func(s *scene, caller *Socket, _ *Acceptor) { s.Request(caller, nil, 16, s.at()) },
			[]string{"request-unanswered provider 1"}},
		"slow endpoint": {func(s *scene, caller *Socket, _ *Acceptor) { s.Request(caller, nil, 0, s.at()) }, nil},
		"hang-up not passed on": {func(s *scene, caller *Socket, farm *Acceptor) {
			connect, accepted := s.tunnel(caller, farm)
			s.call(connect)
			s.HangUp(accepted, s.at())
			s.Pair(connect, accepted)
		}, []string{"finish-overdue provider farm 1"}},
		"accept scope ended": {func(s *scene, caller *Socket, farm *Acceptor) {
			s.tunnel(caller, farm)
			finished, _ := s.tunnel(caller, farm)
			s.reset(farm)
			s.Finish(finished, s.time)
		}, []string{"finish-overdue provider farm 1"}},
		"finish may have been lost earlier": {func(s *scene, caller *Socket, farm *Acceptor) {
			s.tunnel(caller, farm)
			s.Lost(caller, providerSide)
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
	if p := s.Problems()[0]; p.Ongoing || p.Worst.Truncate(ms) != stall+ms || p.Since != slow.Asked.Time || p.Until != slow.Decided.Time {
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
	s.Lost(caller, providerSide)
	s.want()
	if pending := s.Daemons()[0].Pending; pending != 0 {
		t.Errorf("%d connects are pending", pending)
	}
}

func TestAPairingThatFallsLateTakesItsOverdueFinishAlong(t *testing.T) {
	for name, end := range map[string]func(*scene, *End){
		"open":          func(*scene, *End) {},
		"finished":      func(s *scene, connect *End) { s.Finish(connect, s.time) },
		"capture ended": func(s *scene, connect *End) { s.Forget(connect, true) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			connect, accepted := s.tunnel(s.dial(1), s.accept("farm"))
			s.Pair(connect, accepted)
			s.HangUp(accepted, s.at())
			s.pass(10 * second)
			end(s, connect)
			s.want("finish-overdue provider farm 1")
			s.Unpair(connect)
			s.want()
			if problems := connect.Problems(); len(problems) > 0 {
				t.Errorf("the connect still lists problems %v", problems)
			}
		})
	}
}

func TestAWaitOutlivesTheCauseThatWasTakenBack(t *testing.T) {
	s := newScene(t)
	connect, accepted := s.tunnel(s.dial(1), s.accept("farm"))
	s.Pair(connect, accepted)
	s.HangUp(accepted, s.at())
	s.pass(10 * second)
	old := new(End)
	s.JoinConnect(old, s.dial(2))
	s.call(old)
	s.pass(10 * second)
	s.want("finish-overdue provider farm 1", "call-unanswered far-side 1 < finish-overdue")
	s.Unpair(connect)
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
	s.Lost(caller, providerSide)
	s.want("connect-unanswered far-side db 1")
}

func TestSilenceProvesNothingInALossyCapture(t *testing.T) {
	s := newScene(t)
	caller := s.dial(1)
	s.Dropped(s.dial(2), s.at(), true)
	s.connect(caller, "db")
	s.pass(10 * second)
	s.want()
	s.chat(caller)
	s.want("connect-unanswered far-side db 1")
}

func TestAWaitStopsWithItsInput(t *testing.T) {
	s := newScene(t)
	s.connect(s.dial(1), "db")
	s.Reached(reassembly.Position{Input: 1, Packet: 1, Time: s.time})
	s.pass(60 * second)
	s.want()
}

func TestAWaitGoesOnInAnotherInputThatHasItsSocket(t *testing.T) {
	s := newScene(t)
	caller := s.dial(1)
	s.connect(caller, "db")
	caller.SeenIn(1)
	s.pass(60 * second)
	s.Reached(reassembly.Position{Input: 1, Packet: 1, Time: s.time})
	s.want("connect-unanswered far-side db 1")
}

func TestNoWaitSpansTwoClocks(t *testing.T) {
	s := newScene(t)
	s.SetClocks([]int{0, 1})
	caller := s.dial(1)
	w := s.Request(caller, nil, 16, s.at())
	s.pass(90 * second)
	s.Hearing(caller, reassembly.Position{Input: 1, Packet: 1, Time: s.time})
	s.Done(w, s.time)
	s.want()
}

func TestAHealthyCallAllocatesNothing(t *testing.T) {
	s := newScene(t)
	connect, accepted := s.tunnel(s.dial(1), s.accept("farm"))
	s.Pair(connect, accepted)
	if n := testing.AllocsPerRun(1000, func() {
		at := s.at()
		near, far := s.Call(connect, 1, 5, at), s.Call(accepted, 1, 5, at)
		s.Entered(connect, at)
		s.Passed(connect, at, at)
		s.Done(far, s.time)
		s.Done(near, s.time)
		s.pass(10 * ms)
	}); n != 0 {
		t.Errorf("a call allocates %v times", n)
	}
}
