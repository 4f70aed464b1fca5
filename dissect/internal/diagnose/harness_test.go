package diagnose

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/internal/budget"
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

// scene writes the model as a capture would. It is its Engine's Host and Pairings.
type scene struct {
	*Engine
	t           testing.TB
	time        int64
	input       int
	packet      uint64
	slots       model.Slots
	sockets     map[*model.Conn]*Socket
	peers       map[*model.TunnelEnd][2]*model.TunnelEnd
	undelivered map[*model.TunnelEnd]reassembly.Position
	told        []string
}

func newScene(t testing.TB) *scene {
	s := &scene{
		t: t, time: start, sockets: map[*model.Conn]*Socket{},
		peers: map[*model.TunnelEnd][2]*model.TunnelEnd{}, undelivered: map[*model.TunnelEnd]reassembly.Position{},
	}
	s.Engine = New(s, Config{Timeline: new(timeline.Timeline), Pairings: s, Memory: budget.NewLedger(budget.Default), Stall: stall})
	s.advance()
	return s
}

func (s *scene) Socket(c *model.Conn) *Socket            { return s.sockets[c] }
func (s *scene) TunnelSocket(e *model.TunnelEnd) *Socket { return s.sockets[e.Conn] }
func (s *scene) AnswersAtOnce(w *model.Work) bool        { return w.Tag.Byte == 16 }
func (s *scene) RequestTrail(*model.Work) Trail          { return Trail{} }
func (s *scene) Unfinished(*model.TunnelEnd)             {}
func (s *scene) Trail(*model.TunnelEnd) Trail            { return Trail{} }
func (s *scene) Changed(Change)                          {}
func (s *scene) Began(p Problem)                         { s.tell("began", p) }
func (s *scene) Ended(p Problem)                         { s.tell("ended", p) }

func (s *scene) Peer(e *model.TunnelEnd, sender codec.Role) *model.TunnelEnd {
	return s.peers[e][sender]
}

func (s *scene) Undelivered(e *model.TunnelEnd) (reassembly.Position, bool) {
	at, ok := s.undelivered[e]
	return at, ok
}

func (*scene) Overtaken(*model.TunnelEnd, int64) bool { return false }
func (*scene) MayLackTail(*model.TunnelEnd) bool      { return false }
func (*scene) MayBeMisrouted(*model.TunnelEnd) bool   { return false }

func (s *scene) tell(what string, p Problem) {
	s.told = append(s.told, fmt.Sprintf("%s %s at %v", what, p.Kind, time.Duration(s.time-start).Truncate(second)))
}

func (s *scene) advance() {
	s.timeline.Reached(reassembly.Position{Input: s.input, Packet: s.packet, Time: s.time})
	s.timeline.Advance(time.Duration(s.time - start))
	s.Announce()
}

// pass lets time go by on a quiet link.
func (s *scene) pass(span time.Duration) {
	for end := s.time + int64(span); s.time < end; s.advance() {
		s.time = min(end, s.time+int64(10*ms))
	}
}

func (s *scene) at() reassembly.Position {
	s.packet++
	return reassembly.Position{Input: s.input, Packet: s.packet, Time: s.time}
}

// send carries one frame, which the function tells of.
func (s *scene) send(socket *Socket, from reassembly.Side, tell func(at reassembly.Position)) {
	s.time += int64(10 * time.Microsecond)
	at := s.at()
	s.timeline.Data(&socket.Conn.Socket, from, at)
	socket.Conn.Losses.Frame(codec.Role(from), at.Time)
	tell(at)
	s.Heard(socket, from, at)
}

func (s *scene) chat(socket *Socket) { s.send(socket, providerSide, func(reassembly.Position) {}) }

// lose has frames of the provider's go missing.
func (s *scene) lose(socket *Socket) { socket.Conn.Losses.Add(codec.Server) }

func (s *scene) open(endpoints [2]netip.AddrPort) *Socket {
	c := &model.Conn{Client: endpoints[clientSide].Addr(), Provider: endpoints[providerSide]}
	c.Losses = new(timeline.Losses)
	socket := &Socket{Conn: c, Endpoints: endpoints, Server: providerSide}
	s.sockets[c] = socket
	at := s.at()
	s.timeline.Heard(&c.Socket, at)
	socket.Opened(at)
	return socket
}

func (s *scene) dial(credential uint64) *Socket {
	dialer := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.20"), uint16(40000+len(s.sockets)))
	s.Answered(providerAddress, s.at())
	socket := s.open([2]netip.AddrPort{dialer, providerAddress})
	socket.Protocol, socket.Credential = ToProvider, credential
	s.Serves(socket, providerAddress)
	return socket
}

// accept opens an accept scope. One without a name was joined late.
func (s *scene) accept(name string) *acceptor {
	socket := s.dial(uint64(len(name)))
	m := &model.AcceptScope{Conn: socket.Conn, Shown: model.ByRelayedFrames}
	s.send(socket, providerSide, func(at reassembly.Position) {
		if m.Opened = at; name != "" {
			m.Name, m.Shown = model.NameOf(name), model.ByItsAnswer
			s.AcceptScopeNamed(m)
		}
	})
	return s.acceptor(m, m.Opened)
}

func (s *scene) reset(a *acceptor) {
	at := s.at()
	a.Conn.End, a.Ended = &model.ConnEnd{Cause: reassembly.Reset, By: codec.Client, At: at}, at
	s.Closed(a.socket, Ending{Cause: reassembly.Reset, By: clientSide, At: at, LastFrame: a.socket.heard.Time, Scopes: ScopesOpen})
	s.AcceptScopeEnded(a.AcceptScope)
}

func (s *scene) openEnd(socket *Socket, from reassembly.Side, e *model.TunnelEnd) *model.TunnelEnd {
	s.send(socket, from, func(at reassembly.Position) {
		e.Slot, e.Conn, e.Asked = s.slots.Take(), socket.Conn, at
		s.EndOpened(e)
	})
	return e
}

func (s *scene) connect(socket *Socket, daemon string) *model.TunnelEnd {
	return s.openEnd(socket, clientSide, &model.TunnelEnd{Asks: model.NameOf(daemon), Mode: mode})
}

func (s *scene) announce(a *acceptor) *model.TunnelEnd {
	return s.openEnd(a.socket, providerSide, &model.TunnelEnd{Side: model.Acceptor, Accept: a.AcceptScope, Mode: mode})
}

func (s *scene) joinConnect(socket *Socket) *model.TunnelEnd {
	return s.openEnd(socket, clientSide, &model.TunnelEnd{Start: model.JoinedLate, Answer: model.Connected})
}

func (s *scene) joinChannel(a *acceptor, direction codec.Role) *model.TunnelEnd {
	return s.openEnd(a.socket, providerSide, &model.TunnelEnd{
		Side: model.Acceptor, Start: model.OneChannel, Channel: direction, Accept: a.AcceptScope, Answer: model.Connected,
	})
}

func (s *scene) decide(e *model.TunnelEnd, taken bool) {
	s.send(s.sockets[e.Conn], clientSide, func(at reassembly.Position) {
		if !taken {
			s.EndEnding(e, model.AcceptorDeclined, at)
			return
		}
		e.Answer, e.Answered = model.Connected, at
		s.EndAnswered(e)
	})
}

func (s *scene) answer(e *model.TunnelEnd, answer model.Answer) {
	s.send(s.sockets[e.Conn], providerSide, func(at reassembly.Position) {
		e.Answer, e.Answered = answer, at
		s.EndAnswered(e)
		standing, _ := e.Standing()
		s.Counted(&model.Work{Conn: e.Conn, End: e, Asked: e.Asked, Answered: at, Ended: at, Standing: standing})
		if answer == model.Connected {
			s.EndStreaming(e, at)
		}
	})
	if answer != model.Connected {
		s.finish(e)
	}
}

// tunnel opens one, without pairing its ends.
func (s *scene) tunnel(socket *Socket, a *acceptor) (connect, accepted *model.TunnelEnd) {
	connect, accepted = s.connect(socket, a.daemon.name), s.announce(a)
	s.decide(accepted, true)
	s.answer(connect, model.Connected)
	return connect, accepted
}

func (s *scene) pair(connect, accepted *model.TunnelEnd) {
	near, far := s.peers[connect], s.peers[accepted]
	for _, direction := range []codec.Role{toAcceptor, toConnector} {
		if accepted.Carries(direction) {
			near[direction], far[direction] = accepted, connect
		}
	}
	s.peers[connect], s.peers[accepted] = near, far
	s.Paired(connect)
}

func (s *scene) unpair(connect *model.TunnelEnd) {
	delete(s.peers, s.peers[connect][toAcceptor])
	delete(s.peers, connect)
	s.Paired(connect)
}

func (s *scene) hangUp(e *model.TunnelEnd) {
	s.EndEnding(e, [...]model.Cause{model.Connector: model.ConnectorHungUp, model.Acceptor: model.AcceptorHungUp}[e.Side], s.at())
}

func (s *scene) finish(e *model.TunnelEnd) {
	s.send(s.sockets[e.Conn], providerSide, func(at reassembly.Position) {
		e.Over, e.Outcome, e.Finished = true, scope.Closed, at
		s.EndClosed(e)
	})
}

func (s *scene) endCapture(e *model.TunnelEnd) {
	e.Conn.End, e.Over, e.Outcome = &model.ConnEnd{Cause: reassembly.CaptureEnded}, true, scope.Open
	s.EndClosed(e)
}

// stick has a frame enter the provider at an end, and not leave.
func (s *scene) stick(e *model.TunnelEnd) {
	at := s.at()
	s.undelivered[e] = at
	s.Relayed(e, &model.Frame{At: at, Sender: codec.Role(e.Side)})
}

// deliver has a frame leave the provider now.
func (s *scene) deliver(entry *model.TunnelEnd, entered reassembly.Position) {
	delete(s.undelivered, entry)
	exit := s.peers[entry][entry.Side]
	s.send(s.sockets[exit.Conn], providerSide, func(at reassembly.Position) {
		s.Passed(entry, exit, entered, at)
		s.Relayed(exit, &model.Frame{At: at, Sender: codec.Role(entry.Side)})
	})
}

func (s *scene) ask(socket *Socket, from reassembly.Side, w *model.Work) *model.Work {
	s.send(socket, from, func(at reassembly.Position) {
		w.Slot, w.Conn, w.Asked = s.slots.Take(), socket.Conn, at
		s.WorkAsked(w)
	})
	return w
}

func (s *scene) call(e *model.TunnelEnd) *model.Work {
	return s.ask(s.sockets[e.Conn], reassembly.Side(e.Side), &model.Work{End: e, Number: 1, Tag: scope.Tag{Byte: 5, Known: true}})
}

func (s *scene) request(socket *Socket, tag byte) *model.Work {
	return s.ask(socket, clientSide, &model.Work{Tag: scope.Tag{Byte: tag, Known: true}})
}

func (s *scene) reply(w *model.Work) {
	from := providerSide
	if w.End != nil {
		from = reassembly.Side(w.End.Side).Peer()
	}
	s.send(s.sockets[w.Conn], from, func(at reassembly.Position) {
		w.Answered = at
		s.WorkAnswered(w)
		s.WorkEnded(w)
	})
	s.slots.Free(w.Slot)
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
