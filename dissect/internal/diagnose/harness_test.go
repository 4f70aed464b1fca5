package diagnose

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/reassembly"
)

const (
	ms     = time.Millisecond
	second = time.Second
	stall  = 5 * second
	start  = int64(1e18)
	mode   = 7

	clientSide, providerSide = reassembly.First, reassembly.Second
)

var providerAddress = netip.MustParseAddrPort("192.0.2.1:14979")

// scene drives an Engine as a capture would, and is its Host.
type scene struct {
	*Engine
	t           *testing.T
	time        int64
	packet      uint64
	sockets     int
	undelivered map[*End]reassembly.Position
	told        []string
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, time: start, undelivered: map[*End]reassembly.Position{}}
	s.Engine = New(s, Config{Stall: stall})
	s.Advance(start)
	return s
}

func (s *scene) Describe(w *Wait, _ Likeness) any { return w.Kind }
func (s *scene) Prompt(w *Wait) bool              { return w.Tag == 16 }
func (s *scene) Changed(Change)                   {}
func (s *scene) Began(p Problem)                  { s.tell("began", p) }
func (s *scene) Ended(p Problem)                  { s.tell("ended", p) }

func (s *scene) Undelivered(end *End) (reassembly.Position, bool) {
	at, ok := s.undelivered[end]
	return at, ok
}

func (s *scene) tell(what string, p Problem) {
	s.told = append(s.told, fmt.Sprintf("%s %s at %v", what, p.Kind, time.Duration(s.time-start).Truncate(second)))
}

// pass lets time go by on a quiet link.
func (s *scene) pass(span time.Duration) {
	for end := s.time + int64(span); s.time < end; s.Advance(s.time) {
		s.time = min(end, s.time+int64(10*ms))
	}
}

func (s *scene) at() reassembly.Position {
	s.packet++
	return reassembly.Position{Packet: s.packet, Time: s.time}
}

// send carries one frame, which the function tells of.
func (s *scene) send(socket *Socket, from reassembly.Side, tell func(at reassembly.Position)) {
	s.time += int64(10 * time.Microsecond)
	at := s.at()
	tell(at)
	s.Heard(socket, from, at)
}

func (s *scene) chat(socket *Socket) { s.send(socket, providerSide, func(reassembly.Position) {}) }

func (s *scene) dial(credential uint64) *Socket {
	s.sockets++
	dialer := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.20"), uint16(40000+s.sockets))
	socket := &Socket{Endpoints: [2]netip.AddrPort{dialer, providerAddress}, Server: providerSide, Protocol: ToProvider, Credential: credential}
	s.Answered(providerAddress, s.at())
	s.Opened(socket, s.at())
	s.Serves(socket, providerAddress)
	return socket
}

// accept opens an accept scope. One without a name was joined late.
func (s *scene) accept(name string) *Acceptor {
	a, socket := new(Acceptor), s.dial(uint64(len(name)))
	s.send(socket, providerSide, func(at reassembly.Position) {
		s.Accepting(a, socket, at)
		if name != "" {
			s.Name(a, name, true)
		}
	})
	return a
}

func (s *scene) reset(a *Acceptor) {
	at := s.at()
	s.Closed(a.socket, Ending{Cause: reassembly.Reset, By: clientSide, At: at, LastFrame: a.socket.heard.Time, Scopes: ScopesOpen})
	s.Stopped(a, AcceptorParty, at)
}

func (s *scene) connect(socket *Socket, daemon string) *End {
	end := new(End)
	s.send(socket, clientSide, func(at reassembly.Position) { s.Connect(end, socket, daemon, mode, at) })
	return end
}

func (s *scene) announce(a *Acceptor) *End {
	end := new(End)
	s.send(a.socket, providerSide, func(at reassembly.Position) { s.Announce(end, a, mode, at) })
	return end
}

func (s *scene) decide(end *End, taken bool) {
	s.send(end.socket, clientSide, func(at reassembly.Position) { s.Decide(end, taken, at) })
}

func (s *scene) answer(end *End, answer Answer) {
	s.send(end.socket, providerSide, func(at reassembly.Position) { s.Answer(end, answer, at) })
}

// tunnel opens one, without pairing its ends.
func (s *scene) tunnel(socket *Socket, a *Acceptor) (connect, accepted *End) {
	connect, accepted = s.connect(socket, a.daemon.name), s.announce(a)
	s.decide(accepted, true)
	s.answer(connect, Connected)
	return connect, accepted
}

func (s *scene) call(end *End) (w *Wait) {
	s.send(end.socket, clientSide, func(at reassembly.Position) { w = s.Call(end, 1, 5, at) })
	return w
}

// trouble gives the signs of a kernel that backs off, for a span of time.
func (s *scene) trouble(span time.Duration, kind reassembly.SignKind, ends ...socketEnd) {
	since := s.at()
	for pause := 200 * ms; span > 0; pause *= 2 {
		for _, end := range ends {
			s.Health(end.socket, reassembly.Sign{Kind: kind, Side: end.side, Since: since, At: s.at()})
		}
		s.pass(min(pause, span))
		span -= pause
	}
}

type socketEnd struct {
	socket *Socket
	side   reassembly.Side
}

// want checks the problems, each as "kind party daemon count", with "< kind" for its cause.
func (s *scene) want(want ...string) {
	s.t.Helper()
	s.Flush()
	var got []string
	for _, p := range s.Problems() {
		text := strings.Join(strings.Fields(fmt.Sprint(p.Kind, " ", p.Party, " ", p.Daemon, " ", p.Count)), " ")
		if p.CausedBy != 0 {
			text += " < " + string(s.all[p.CausedBy-1].kind)
		}
		got = append(got, text)
		if len(p.Examples) == 0 {
			s.t.Errorf("%s has no example", text)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the problems are %q, want %q", got, want)
	}
}
