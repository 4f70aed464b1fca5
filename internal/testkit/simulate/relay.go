package simulate

import (
	"fmt"
	"time"

	"dvsniff/codec"
)

// relayState is how far the provider has got with a connect scope.
type relayState uint8

const (
	unanswered relayState = iota
	connected
	finished
)

// halfState is the state of the channel that the acceptor opens.
type halfState uint8

const (
	halfUnopened halfState = iota
	halfOpen
	halfFinished
)

// relay is the provider's view of a tunnel.
type relay struct {
	state       relayState
	half        halfState
	scope       *acceptScope
	channel     uint32  // of the server's half
	tasks       [2]task // by Direction
	overtaken   bool    // by the acceptor's hang-up, before the byte 0 was sent
	missedStop  bool
	connectedAt time.Duration
}

func (p *provider) route(t *tunnel) {
	scope := p.accepting[t.Daemon]
	switch {
	case !t.Socket.server.open() || p.suffers(Unannounced, t):
	case p.during(ConnectsBare):
		t.relay.state = finished
		t.Socket.server.send(codec.Finish, t.Scope, 0, "", message{kind: connectFinish, tunnel: t})
	case t.Socket.daemon.astray:
		p.refuse(t, codec.KindMissing)
	case scope == nil:
		if a := p.absent[t.Daemon]; a != nil {
			a.missed = true
		}
		p.refuse(t, codec.KindMissing)
	case t.planting != nil:
		p.misbehaveOnConnect(t, scope)
	default:
		p.announce(t, scope)
	}
}

func (p *provider) refuse(t *tunnel, errorKind string) {
	t.relay.state, t.Refusal = finished, errorKind
	if t.Unfinished = p.during(ErrorUnfinished); t.Unfinished {
		t.Socket.server.send(codec.Response, t.Scope, 0, errorPayload(errorKind), message{reply: reply{outcome: Refused}})
		return
	}
	t.Socket.answerAndFinish(t.Scope, errorPayload(errorKind), Refused, message{kind: connectFinish, tunnel: t})
}

func (p *provider) announce(t *tunnel, scope *acceptScope) {
	t.relay.scope, t.Acceptor, t.AcceptScope, t.ConnectionID = scope, scope.socket, scope.number, scope.mintID()
	t.evidence.fromStart = t.requestedAt >= p.recorder.start && t.Socket.readable() && t.Acceptor.readable()
	scope.tunnels, scope.socket.tunnels = append(scope.tunnels, t), append(scope.socket.tunnels, t)
	p.after(p.work(), func() {
		scope.lastChannel++
		t.relay.channel = scope.lastChannel
		from := t.Socket.daemon
		offer := fmt.Sprintf(`{"connection_id":%d,"identity":"%s","address":"%s","mode":%s}`, t.ConnectionID, from.identity, p.Vantage.clientAddress(from.host), from.mode())
		p.toAcceptor(t, codec.ChannelRequest, t.relay.channel, offer, message{kind: announcement})
	})
}

// toAcceptor sends on the tunnel's accept scope. The reference does so even after that scope's finish.
func (p *provider) toAcceptor(t *tunnel, frameType codec.Type, channel uint32, payload string, note message) {
	if t.relay.scope.finished {
		if !p.Reference {
			return
		}
		t.Acceptor.SentAfterFinish = append(t.Acceptor.SentAfterFinish, t.AcceptScope)
	}
	note.tunnel = t
	t.Acceptor.server.send(frameType, t.AcceptScope, channel, payload, note)
}

func (p *provider) taken(t *tunnel) {
	t.relay.half = halfOpen
	t.relay.tasks[ToAcceptor].unblock(p.world)
	if p.suffers(Unanswered, t) {
		t.relay.tasks[ToConnector].blocked = true
	}
	t.relay.tasks[ToConnector].do(p.world, func() {
		switch {
		case t.relay.state == finished:
			p.finishHalfLater(t)
		case t.relay.state == unanswered && !t.relay.overtaken:
			p.connect(t)
		}
	})
}

func (p *provider) connect(t *tunnel) {
	t.relay.state, t.relay.connectedAt, t.Connected = connected, p.now, true
	t.Socket.server.send(codec.Response, t.Scope, 0, "\x00", success)
	if !p.suffers(NoFramesChannel, t) {
		t.Socket.server.send(codec.ChannelRequest, t.Scope, framesChannelNumber, "", message{kind: framesChannel, tunnel: t})
	}
}

func (p *provider) forward(t *tunnel, frame *innerFrame) {
	if frame.direction == ToConnector && t.relay.half == halfUnopened {
		return
	}
	if frame.direction == p.Direction && p.suffers(RelayStalled, t) {
		t.relay.tasks[frame.direction].blocked = true
	}
	if frame.direction == p.Direction && p.during(SlowRelay) {
		t.relay.tasks[frame.direction].delay(p.now + slowRelay)
	}
	t.relay.tasks[frame.direction].do(p.world, func() {
		if t.planting != nil {
			p.misbehaveOnFrame(t, frame)
		} else {
			p.pass(t, frame)
		}
	})
}

// carries tells whether frames can still leave in a direction.
func (r *relay) carries(d Direction) bool {
	if d == ToAcceptor {
		return r.half == halfOpen
	}
	return r.state == connected
}

// pass sends an inner frame on. A full socket stops the provider reading the one that the frame came from, and so
// holds up every tunnel on that.
func (p *provider) pass(t *tunnel, frame *innerFrame) {
	note := message{kind: leaving, tunnel: t, inner: frame}
	switch {
	case !t.relay.carries(frame.direction):
	case frame.direction == ToAcceptor:
		note.outsideScope = t.relay.scope.finished
		p.toAcceptor(t, codec.ChannelResponse, t.acceptor.channel, frame.bytes, note)
		t.Socket.server.waitFor(t.Acceptor.server)
	default:
		t.Socket.server.send(codec.Response, t.Scope, 0, "\x02"+frame.bytes, note)
		t.Acceptor.server.waitFor(t.Socket.server)
	}
}

// connectorHungUp finishes the connect at once, unless this is the reference, which waits for the acceptor.
func (p *provider) connectorHungUp(t *tunnel) {
	p.finishHalfLater(t)
	if !p.Reference && !p.suffers(Unfinished, t) {
		p.finish(t)
	}
}

func (p *provider) acceptorHungUp(t *tunnel) {
	t.relay.overtaken = p.Reference
	if t.relay.state == unanswered || !p.suffers(Unfinished, t) {
		p.finish(t)
	}
	if p.Reference && t.relay.half == halfFinished {
		p.toAcceptor(t, codec.ChannelFinish, t.acceptor.channel, "", message{}) // The reference finishes it twice.
	}
	t.relay.tasks[ToAcceptor].do(p.world, func() {
		p.finishHalf(t)
		if !p.Reference { // which only counts up
			t.relay.scope.freeIDs = append(t.relay.scope.freeIDs, t.ConnectionID)
		}
	})
}

// finish ends the connect scope, behind what is queued for it.
func (p *provider) finish(t *tunnel) {
	t.relay.tasks[ToConnector].do(p.world, func() {
		switch t.relay.state {
		case unanswered:
			p.refuse(t, codec.KindDenied)
		case connected:
			t.relay.state = finished
			t.Socket.server.send(codec.Finish, t.Scope, 0, "", message{kind: connectFinish, tunnel: t})
		}
	})
}

func (p *provider) finishHalfLater(t *tunnel) {
	t.relay.tasks[ToAcceptor].do(p.world, func() { p.finishHalf(t) })
}

func (p *provider) finishHalf(t *tunnel) {
	if t.relay.half == halfOpen {
		t.relay.half = halfFinished
		p.toAcceptor(t, codec.ChannelFinish, t.acceptor.channel, "", message{kind: halfFinish})
	}
}
