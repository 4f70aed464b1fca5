package simulate

import (
	"encoding/binary"
	"time"

	"dvsniff/codec"
	"dvsniff/internal/testkit/wiretest"
)

// acceptorEnd is an acceptor's view of a tunnel.
type acceptorEnd struct {
	state    endState
	channel  uint32 // of its own half
	answers  task
	answered int // frames
	handling int // calls that it has yet to start answering
	lastCall int // the highest that it has read
}

type acceptor struct {
	*daemon
	scope       uint32 // its accept scope, or 0 when it has none or has asked it to stop
	lastChannel uint32
	declines    []time.Duration // and hang-ups so early that they may count as one
}

func newAcceptor(d *daemon) *acceptor {
	a := &acceptor{daemon: d}
	d.onReady, d.onMessage = a.accept, a.receive
	return a
}

func (a *acceptor) accept() {
	a.scope, a.lastChannel = a.socket.request("daemons::accept", a.layout.accept, message{kind: acceptRequest}), 0
}

func (a *acceptor) stop() {
	if a.socket == nil || a.scope == 0 {
		return
	}
	a.disruptions = append(a.disruptions, a.now)
	for _, t := range a.socket.tunnels {
		if t.Acceptor == a.socket {
			t.endedBy(ByAcceptScope)
		}
	}
	a.lastChannel++
	a.socket.client.send(codec.ChannelRequest, a.scope, a.lastChannel, "\x01", message{kind: acceptStop})
	a.scope = 0
}

func (a *acceptor) receive(m *message) {
	t := m.tunnel
	switch m.kind {
	case acceptFinish:
		s := a.socket
		a.scope = 0
		a.after(a.between(200*time.Millisecond, time.Second), func() {
			if a.socket == s {
				a.accept()
			}
		})
	case announcement:
		t.connectWork().heldFrom = a.now
		if !a.suffers(Untaken, t) {
			a.after(t.decision+a.work(), func() { a.decide(t) })
		}
	case leaving:
		if !m.outsideScope {
			t.witness(m.inner)
		}
		if m.inner.tunnel == t {
			t.callWork[m.inner.call].heldFrom = a.now
			a.answer(t, m.inner.call)
		}
	case halfFinish:
		t.acceptor.answers.do(a.world, func() { a.finishHalf(t) })
	}
}

// serves tells whether the tunnel belongs to the accept scope that is still running.
func (a *acceptor) serves(t *tunnel) bool { return a.socket == t.Acceptor && a.scope == t.AcceptScope }

func (a *acceptor) decide(t *tunnel) {
	if !a.serves(t) {
		return
	}
	t.acceptor.state, t.connectWork().heldUntil = talking, a.now
	if t.ending == declined || a.suffers(Declining, t) || a.during(CallerDenied) && t.fromStruckCaller() {
		a.hangUp(t)
		return
	}
	if t.slip == answersEarly {
		a.blurt(t, wiretest.Response(0, "\x00{}"))
	}
	a.lastChannel++
	t.acceptor.channel = a.lastChannel
	a.socket.client.send(codec.ChannelRequest, a.scope, t.acceptor.channel, string(binary.BigEndian.AppendUint32([]byte{0}, t.ConnectionID)), message{kind: take, tunnel: t})
	if t.slip == acceptorJunk {
		a.blurt(t, junk)
	}
	if t.ending == acceptorQuits {
		a.after(pick(a.rng, 0, a.between(0, 20*time.Millisecond)), func() { a.hangUp(t) })
	}
}

func (a *acceptor) blurt(t *tunnel, bytes string) {
	a.socket.client.send(codec.ChannelResponse, a.scope, t.relay.channel, bytes, t.stray(ToConnector, bytes))
}

func (a *acceptor) answer(t *tunnel, call int) {
	switch {
	case a.suffers(Silent, t) || a.suffers(GivingUp, t):
		return
	case a.suffers(HangingUp, t):
		t.acceptor.answers.do(a.world, func() { a.hangUp(t) })
		return
	}
	v := a.verdict(t, t.endpoint(call))
	t.acceptor.handling++
	t.acceptor.lastCall = max(t.acceptor.lastCall, call)
	if wait := a.handlingTime(t, t.endpoint(call)); wait > 0 {
		a.after(wait, func() { a.respond(t, call, v) })
	} else {
		a.respond(t, call, v)
	}
}

func (a *acceptor) respond(t *tunnel, call int, v verdict) {
	for part := range t.parts(call, v) + 1 {
		t.acceptor.answers.do(a.world, func() {
			if t.acceptor.state != talking || !a.serves(t) {
				return
			}
			if part == 0 {
				t.callWork[call].heldUntil = a.now
			}
			frame := t.response(call, part, v, a.now)
			frame.index = t.acceptor.answered
			t.acceptor.answered++
			a.socket.client.send(codec.ChannelResponse, a.scope, t.relay.channel, frame.bytes, message{kind: entering, tunnel: t, inner: frame})
		})
	}
	if t.acceptor.handling--; t.acceptor.handling == 0 && t.acceptor.lastCall == t.calls-1 && t.ending == acceptorHangsUp {
		t.acceptor.answers.do(a.world, func() { a.hangUp(t) })
	}
}

// hangUp ends a tunnel of the acceptor's own accord.
func (a *acceptor) hangUp(t *tunnel) {
	if t.acceptor.state == talking && a.serves(t) {
		t.endedBy(ByAcceptor)
		if t.acceptor.answered == 0 {
			a.declines = append(a.declines, a.now)
		}
		a.finishHalf(t)
	}
}

func (a *acceptor) finishHalf(t *tunnel) {
	if t.acceptor.state == talking && a.serves(t) {
		t.acceptor.state = hungUp
		a.socket.client.send(codec.ChannelFinish, a.scope, t.relay.channel, "", message{kind: acceptorHangUp, tunnel: t})
	}
}
