package simulate

import (
	"time"

	"dvsniff/codec"
)

type provider struct {
	*world
	listener  listenerState
	accepting map[string]*acceptScope // by identity
	absent    map[string]*absence     // the same
}

// acceptScope is the provider's view of one.
type acceptScope struct {
	socket              *Socket
	number              uint32
	lastID, lastChannel uint32
	freeIDs             []uint32 // both their halves have finished
	tunnels             []*tunnel
	finished            bool
}

func (s *acceptScope) mintID() uint32 {
	if len(s.freeIDs) > 0 {
		id := s.freeIDs[0]
		s.freeIDs = s.freeIDs[1:]
		return id
	}
	s.lastID++
	return s.lastID
}

func newProvider(w *world) *provider {
	return &provider{world: w, accepting: map[string]*acceptScope{}, absent: map[string]*absence{}}
}

func (p *provider) listen(end *tcpEnd) listenerState {
	if p.listener == takesDials {
		p.serve(end)
	}
	return p.listener
}

func (p *provider) serve(end *tcpEnd) {
	s := end.link.socket
	s.server = end
	end.onMessage = func(m *message) { p.receive(s, m) }
	end.onEnd = func() { p.socketEnded(s) }
}

func (p *provider) receive(s *Socket, m *message) {
	s.count(s.side)
	s.observe(atProvider, m)
	switch t := m.tunnel; m.kind {
	case upgrade:
		s.server.write(message{kind: upgraded, wire: m.answer})
	case upgraded:
		s.server.sendAuth("provider")
	case auth:
		if s.daemon.badKey {
			s.server.close()
		}
	case versionRequest:
		if !p.during(RequestUnanswered) {
			p.after(p.work(), func() { s.answerAndFinish(m.scope, "2.3.0", OK, message{}) })
		}
	case statRequest:
		p.after(p.work(), func() { p.answerStat(s, m.scope) })
	case acceptRequest:
		p.accept(s, m.scope)
	case acceptStop:
		p.stop(s)
	case connectRequest:
		t.relay.tasks[ToAcceptor].blocked = true // until the acceptor opens its half
		p.after(p.work(), func() { p.route(t) })
	case take:
		p.taken(t)
	case entering:
		p.forward(t, m.inner)
	case connectorHangUp:
		p.connectorHungUp(t)
	case acceptorHangUp:
		p.acceptorHungUp(t)
	}
}

func (s *Socket) answerAndFinish(scope uint32, payload string, outcome Outcome, finish message) {
	s.server.send(codec.Response, scope, 0, payload, message{reply: reply{outcome: outcome}})
	s.server.send(codec.Finish, scope, 0, "", finish)
}

func (p *provider) accept(s *Socket, number uint32) {
	if p.accepting[s.Identity] != nil {
		p.excuse("identity-held", Provider, s.Identity)
		s.answerAndFinish(number, errorPayload("held"), Refused, message{kind: acceptFinish})
		return
	}
	scope := &acceptScope{socket: s, number: number}
	p.accepting[s.Identity] = scope
	p.endAbsence(s.Identity, p.now)
	confirm := func() {
		if !scope.finished {
			s.server.send(codec.Response, number, 0, "\x00"+`{"identity":"`+s.Identity+`"}`, success)
		}
	}
	if p.Reference {
		p.after(p.work(), confirm) // An announcement can overtake it.
	} else {
		confirm()
	}
}

// unregister ends the socket's accept scope, and returns it if there was one.
func (p *provider) unregister(s *Socket) *acceptScope {
	scope := p.accepting[s.Identity]
	if scope == nil || scope.socket != s {
		return nil
	}
	delete(p.accepting, s.Identity)
	p.absent[s.Identity] = &absence{since: p.now}
	s.daemon.disruptions = append(s.daemon.disruptions, p.now)
	for _, t := range scope.tunnels {
		t.endedBy(ByAcceptScope)
	}
	return scope
}

func (p *provider) stop(s *Socket) {
	scope := p.unregister(s)
	if scope == nil {
		return
	}
	for _, t := range scope.tunnels {
		switch {
		case !p.Reference:
			p.finish(t)
			p.finishHalf(t)
		case t.relay.state == connected && p.now-t.relay.connectedAt < 100*time.Microsecond:
			t.relay.missedStop = true // The reference misses a stop that comes just after its byte 0.
		default:
			p.finish(t)
			p.finishHalfLater(t)
		}
	}
	scope.finished = true
	s.server.send(codec.Finish, scope.number, 0, "", message{kind: acceptFinish})
}

func (p *provider) socketEnded(s *Socket) {
	s.ending()
	s.endWork(atProvider)
	if p.during(IdentityHeld) {
		return
	}
	p.unregister(s)
	for _, t := range s.tunnels {
		if t.Socket == s {
			p.finishHalfLater(t)
		} else {
			p.finish(t)
		}
	}
}
