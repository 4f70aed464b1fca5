package diagnose

import (
	"net/netip"
	"testing"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

func TestAConnectorThatDoesNotReadIsBlamedAlone(t *testing.T) {
	s := newScene(t)
	farm, reader, bystander := s.accept("farm"), s.dial(1), s.dial(2)
	s.tunnel(reader, farm)
	s.connect(bystander, "farm")
	s.announce(farm)
	s.trouble(8*second, reassembly.ZeroWindow, socketEnd{farm.socket, providerSide}, socketEnd{reader, clientSide})
	s.want("peer-not-reading connector 1",
		"connect-untaken acceptor farm 1 < peer-not-reading", "peer-not-reading provider 1 < peer-not-reading")
	if chain := s.Problems()[0].Victims; len(chain) != 2 || chain[0].Party != Provider || chain[1].Kind != ConnectUntaken {
		t.Errorf("the chain is %+v", chain)
	}
}

func TestAStrangersFullSocketExplainsNothing(t *testing.T) {
	s := newScene(t)
	s.accept("farm")
	db := s.accept("db")
	s.connect(s.dial(1), "farm")
	s.trouble(8*second, reassembly.ZeroWindow, socketEnd{db.socket, clientSide})
	s.want("connect-unannounced provider farm 1", "peer-not-reading acceptor db 1")
}

func TestASlowReaderIsAProblemOnlyThroughItsVictims(t *testing.T) {
	for _, victim := range []bool{false, true} {
		s := newScene(t)
		farm := s.accept("farm")
		if victim {
			s.connect(s.dial(1), "farm")
		}
		for range 7 {
			s.trouble(second, reassembly.ZeroWindow, socketEnd{farm.socket, clientSide})
			s.Health(farm.socket, reassembly.Sign{Kind: reassembly.WindowOpened, At: s.at()})
			s.pass(10 * ms)
		}
		if victim {
			s.want("peer-not-reading acceptor farm 1", "connect-unannounced provider farm 1 < peer-not-reading")
		} else {
			s.want()
		}
	}
}

func TestALowWindowExplainsASlowRelay(t *testing.T) {
	s := newScene(t)
	reader := s.dial(1)
	connect, accepted := s.tunnel(reader, s.accept("farm"))
	s.pair(connect, accepted)
	entered := s.at()
	for range 30 {
		s.Health(reader, reassembly.Sign{Kind: reassembly.WindowLow, At: s.at()})
		s.pass(200 * ms)
	}
	s.want()
	s.deliver(accepted, entered)
	s.want("peer-not-reading connector 1", "relay-stalled provider farm 1 < peer-not-reading")
	if blocked := Blocked(s.sockets[accepted.Conn], reader, entered.Time, s.time); blocked.Truncate(ms) != 6*second {
		t.Errorf("the frame was blocked for %v", blocked)
	}
}

func TestASilentPeerExplainsWhatItOwed(t *testing.T) {
	s := newScene(t)
	farm := s.accept("farm")
	s.announce(farm)
	s.pass(6 * second)
	s.trouble(8*second, reassembly.Unacknowledged, socketEnd{farm.socket, clientSide})
	s.want("peer-unreachable acceptor farm 1", "connect-untaken acceptor farm 1 < peer-unreachable")
}

func TestTroubleWhoseEndWasNotCapturedIsNoProblem(t *testing.T) {
	for kind, relief := range map[reassembly.SignKind]reassembly.SignKind{reassembly.Unacknowledged: reassembly.Replied, reassembly.ZeroWindow: reassembly.WindowOpened} {
		s := newScene(t)
		farm := s.accept("farm")
		s.trouble(700*ms, kind, socketEnd{farm.socket, clientSide})
		s.pass(20 * second)
		s.Health(farm.socket, reassembly.Sign{Kind: relief, At: s.at()})
		s.want()
	}
}

func TestOnlyDivergeSocketsAreWatched(t *testing.T) {
	s := newScene(t)
	s.ports = []uint16{443}
	for _, listener := range []string{"192.0.2.9:22", "192.0.2.9:443"} {
		socket := s.open([2]netip.AddrPort{netip.MustParseAddrPort("192.0.2.8:5"), netip.MustParseAddrPort(listener)})
		s.trouble(8*second, reassembly.ZeroWindow, socketEnd{socket, clientSide})
	}
	s.want("peer-not-reading dialer 1")
}

func (s *scene) failDials(listener netip.AddrPort, n int) {
	for range n {
		at := s.at()
		s.DialFailed(Dial{ID: at.Packet, Listener: listener, Way: Reset, Since: at, At: at})
		s.pass(second)
	}
}

func TestListenerDown(t *testing.T) {
	s := newScene(t)
	s.failDials(netip.MustParseAddrPort("192.0.2.1:80"), 10)
	s.failDials(providerAddress, 2)
	s.dial(1)
	s.want()
	s.failDials(providerAddress, 3)
	s.dial(1)
	s.want("listener-down provider 3")
	if p := s.Problems()[0]; p.Ongoing || p.Worst != 3*second {
		t.Errorf("got %+v", p)
	}
}

func TestAListenerThatIsRecognisedOnlyAfterItsOutage(t *testing.T) {
	s := newScene(t)
	odd := netip.MustParseAddrPort("192.0.2.1:8080")
	s.failDials(odd, 6)
	socket := s.open([2]netip.AddrPort{1: odd})
	s.Answered(odd, s.at())
	s.want()
	socket.Protocol = ToProvider
	s.Serves(socket, odd)
	s.want("listener-down provider 6")
}

func TestHeldIsAProblemOnlyAfterTheEarlierSocketEnded(t *testing.T) {
	for _, name := range []string{"farm", ""} {
		s := newScene(t)
		farm := s.accept(name)
		s.Held(s.dial(4), 1, Trail{}, s.at())
		s.pass(50 * ms)
		s.reset(farm)
		s.pass(second)
		s.want()
		s.Held(s.dial(4), 1, Trail{}, s.at())
		s.pass(second)
		if name == "" {
			s.want("identity-held provider 1")
			continue
		}
		s.connect(s.dial(1), "farm")
		s.pass(6 * second)
		s.want("identity-held provider farm 1", "connect-unanswered provider farm 1 < identity-held")
	}
}

func TestAHeldIdentityBehindNATIsKnownByItsWaitingConnects(t *testing.T) {
	s := newScene(t)
	farm := s.accept("")
	farm.Name = model.NameOf("farm")
	s.reset(farm)
	again := s.dial(4)
	again.Endpoints[clientSide] = netip.MustParseAddrPort("172.17.0.1:5")
	s.Held(again, 1, Trail{}, s.at())
	s.connect(s.dial(1), "farm")
	s.pass(2 * second)
	s.want()
	s.Held(again, 1, Trail{}, s.at())
	s.pass(second)
	s.want("identity-held provider farm 1")
}

func TestFlapping(t *testing.T) {
	for pause, want := range map[time.Duration][]string{20 * second: {"acceptor-flapping acceptor farm 4"}, 6 * time.Minute: nil} {
		s := newScene(t)
		farm := s.accept("farm")
		for range 4 {
			s.pass(pause)
			s.chat(farm.socket)
			s.pass(2 * second)
			s.reset(farm)
			s.pass(second)
			farm = s.accept("farm")
		}
		s.want(want...)
		if d := s.Daemons()[0]; !d.Up || d.Returns != 4 || d.Away.Round(ms) != 4*second {
			t.Errorf("got %+v", d)
		}
	}
}

func TestAnIdleTimeoutExplainsFlapping(t *testing.T) {
	s := newScene(t)
	farm := s.accept("farm")
	for range 3 {
		s.pass(60 * second)
		s.reset(farm)
		farm = s.accept("farm")
	}
	s.want("idle-cut 3", "acceptor-flapping acceptor farm 3 < idle-cut")
}

func TestIdleCut(t *testing.T) {
	for name, c := range map[string]struct {
		end   Ending
		frame bool
		want  []string
	}{
		"closing message":         {Ending{Cause: reassembly.Closed, By: providerSide, Scopes: ScopesOpen}, false, []string{"idle-cut 1"}},
		"frame that is bounced":   {Ending{Cause: reassembly.Reset, By: clientSide, Scopes: ScopesOpen}, true, []string{"idle-cut 1"}},
		"last frame, and goodbye": {Ending{Cause: reassembly.Closed, By: providerSide, Scopes: ScopesOpen}, true, nil},
		"nothing open":            {Ending{Cause: reassembly.Closed, By: providerSide}, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			socket := s.dial(1)
			s.pass(31 * second)
			s.chat(socket)
			if c.frame {
				c.end.LastFrame = s.time
			}
			c.end.At = s.at()
			s.Closed(socket, c.end)
			s.want(c.want...)
		})
	}
}

func TestRefusalsInARow(t *testing.T) {
	s := newScene(t)
	farm, caller := s.accept("farm"), s.dial(1)
	decline := func(n int) {
		for range n {
			connect := s.connect(caller, "farm")
			s.decide(s.announce(farm), false)
			s.answer(connect, model.Denied)
		}
	}
	taken := func(n int) {
		for range n {
			s.tunnel(caller, farm)
		}
	}
	taken(200)
	decline(9)
	taken(1)
	decline(9)
	s.lose(caller)
	decline(9)
	s.want()
	decline(3)
	for range 10 {
		s.answer(s.connect(caller, "nobody"), model.Missing)
	}
	s.want("connects-refused acceptor farm 30", "connects-refused nobody 10")
}

func TestRejectedLogins(t *testing.T) {
	s := newScene(t)
	for _, from := range []string{"192.0.2.7", "192.0.2.8", "192.0.2.7", "192.0.2.8"} {
		s.Rejected(s.dial(1), netip.MustParseAddr(from), s.at(), 0)
	}
	s.want()
	s.Rejected(s.dial(1), netip.MustParseAddr("192.0.2.7"), s.at(), 0)
	s.want("logins-rejected 3")
}

func TestMemoryIsBounded(t *testing.T) {
	s := newScene(t)
	caller := s.dial(1)
	for i := range 3 * maxDaemons {
		address := netip.AddrPortFrom(providerAddress.Addr(), uint16(i))
		connect, at := s.connect(caller, address.String()), s.at()
		s.DialFailed(Dial{ID: at.Packet, Listener: address, Way: Reset, Since: at, At: at})
		s.time += int64(6 * second)
		s.advance()
		s.answer(connect, model.Missing)
		s.finish(connect)
	}
	if len(s.cells) > maxCells || len(s.slices) > len(slicings)*maxCells || s.unclaimed.Len() > maxUnclaimed {
		t.Errorf("%d cells, %d slices and %d failures are kept", len(s.cells), len(s.slices), s.unclaimed.Len())
	}
	if len(s.daemons) > maxDaemons || len(s.all) > maxProblems+2 || len(s.listeners) > maxListeners+1 || s.symptoms.Len() > 16 {
		t.Errorf("%d daemons, %d problems, %d listeners and %d waits are kept", len(s.daemons), len(s.all), len(s.listeners), s.symptoms.Len())
	}
}

func TestSlowRejectionsCountIfAlikeOrMany(t *testing.T) {
	reject := func(s *scene, waits ...time.Duration) {
		for _, wait := range waits {
			s.Rejected(s.dial(1), netip.MustParseAddr("192.0.2.7"), s.at(), wait)
		}
	}
	alike, uneven := newScene(t), newScene(t)
	reject(alike, 3*time.Second, 3100*time.Millisecond, 2900*time.Millisecond)
	alike.want("logins-rejected 3")
	reject(uneven, 3*time.Second, time.Second, 60*time.Millisecond, time.Second)
	uneven.want()
	reject(uneven, 2*time.Second)
	uneven.want("logins-rejected 5")
}
