package simulate

import (
	"cmp"
	"time"

	"dvsniff/codec"
	"dvsniff/internal/testkit/wiretest"
)

// endState is how far a daemon has got with a tunnel.
type endState uint8

const (
	waiting endState = iota
	talking
	hungUp
)

// connectorEnd is a connector's view of a tunnel.
type connectorEnd struct {
	state        endState
	sawFinish    bool
	called, done int
}

type connector struct{ *daemon }

const framesChannelNumber = 1

func newConnector(d *daemon) *connector {
	c := &connector{d}
	d.onReady, d.onMessage = func() {}, c.receive
	return c
}

// mode is the connector's credential as a provider encodes it.
func (d *daemon) mode() string {
	return `{"unbrokered":{"credential":"` + wiretest.Secret + "-account-" + cmp.Or(d.account, d.identity) + `"}}`
}

func (c *connector) asksMore() bool { return !c.OnlyStanding || c.now < c.recorder.start }

func (c *connector) connect(daemon string, p plan) {
	if c.socket == nil || !c.asksMore() {
		return
	}
	t := &tunnel{Connect: &Connect{Socket: c.socket, Daemon: daemon}, plan: p, number: len(c.tunnels), requestedAt: c.now}
	c.tunnels, c.socket.tunnels = append(c.tunnels, t), append(c.socket.tunnels, t)
	c.result.Connects = append(c.result.Connects, t.Connect)
	c.chooseVictim(t)
	mode := c.mode()
	if c.Reference && c.Seed%2 == 0 {
		mode = "{ " + mode[1:] // The announcement spells it differently.
	}
	t.Scope = c.socket.request("", c.layout.connect+`{"daemon":"`+daemon+`","mode":`+mode+`}`, message{kind: connectRequest, tunnel: t})
}

func (c *connector) receive(m *message) {
	t := m.tunnel
	switch m.kind {
	case framesChannel:
		t.connector.state = talking
		switch t.slip {
		case connectorJunk:
			t.Socket.client.send(codec.ChannelResponse, t.Scope, framesChannelNumber, junk, t.stray(ToAcceptor, junk))
		case opensAChannel:
			t.Socket.client.send(codec.ChannelRequest, t.Scope, 1, "\x00", message{})
		}
		c.after(c.work(), func() { c.call(t) })
		if t.ending == connectorQuits {
			c.after(c.between(0, 20*time.Millisecond), func() { c.hangUp(t) })
		}
	case leaving:
		t.witness(m.inner)
		if m.inner.tunnel == t && m.inner.finish {
			c.callDone(t)
		}
	case connectFinish:
		t.connector.sawFinish = true
		if c.chance(0.2) {
			c.hangUp(t) // It crosses the finish, which is legal.
		}
		t.connector.state = hungUp
	}
}

func (c *connector) call(t *tunnel) {
	if t.connector.state != talking || t.connector.called == t.calls {
		return
	}
	request := t.request(t.connector.called, c.now)
	work := t.Socket.newWork(Calls, t)
	work.Endpoint = t.endpoint(t.connector.called).name
	t.connector.called++
	t.callWork = append(t.callWork, work)
	t.Socket.client.send(codec.ChannelResponse, t.Scope, framesChannelNumber, request.bytes, message{kind: entering, tunnel: t, inner: request, asks: work})
	if c.Outage == GivingUp {
		c.after(giveUpAfter, func() {
			if work.at[atCaller].outcome == Pending {
				c.hangUp(t)
			}
		})
	}
	if t.pipelined {
		c.after(t.pause+c.work(), func() { c.call(t) })
	}
}

func (c *connector) callDone(t *tunnel) {
	t.connector.done++
	switch {
	case t.connector.done == t.calls && t.ending == connectorHangsUp:
		c.after(c.work(), func() { c.hangUp(t) })
	case !t.pipelined:
		c.after(t.pause+c.work(), func() { c.call(t) })
	}
}

func (c *connector) hangUp(t *tunnel) {
	if t.connector.state == talking && t.Socket.client.open() {
		t.connector.state = hungUp
		t.endedBy(ByConnector)
		t.Socket.client.send(codec.ChannelFinish, t.Scope, framesChannelNumber, "", message{kind: connectorHangUp, tunnel: t})
	}
}
