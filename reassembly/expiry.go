package reassembly

import "time"

const (
	// reorderTimeout is how long acknowledged bytes may take to show up in the capture.
	reorderTimeout = 100 * time.Millisecond
	// retransmissionTimeout is the wait for a retransmission when there are no acknowledgements to go by.
	retransmissionTimeout = 3 * time.Second
	// expiriesPerWait bounds the expiries of one connection. Holes that become known close together share one.
	expiriesPerWait = 32
)

// awaited is what a connection waits for.
type awaited uint8

const (
	latePacket awaited = iota
	retransmission
)

var timeouts = [...]time.Duration{latePacket: reorderTimeout, retransmission: retransmissionTimeout}

// expiry gives up the holes that were known at one time. Each hole has its own, so that no run of them holds a
// connection back for longer than one would: the Handler compares connections on that promise.
type expiry struct {
	conn  *connection
	what  awaited
	since time.Duration
	due   [2]int64 // holes before these offsets
	// extended says that it has had its usual time, and now waits for a direction that may lag.
	extended bool
}

func (h *half) overdue(what awaited) int64 {
	if what == retransmission {
		return h.front()
	}
	return h.believable()
}

// wait has the holes that are known now given up once their time is over.
func (a *Assembler) wait(c *connection, what awaited) {
	e, span := c.expiries[what], timeouts[what]
	if e == nil || c.lastClock >= e.since+span/expiriesPerWait {
		e = &expiry{conn: c, what: what, since: a.clock.now}
		c.expiries[what] = e
		a.timers.push(heapEntry[*expiry]{key: int64(e.since + span), tie: c.ID, value: e})
	}
	e.due = [2]int64{c.halves[0].overdue(what), c.halves[1].overdue(what)}
}

func (a *Assembler) timeout(e *expiry) {
	c := e.conn
	if c.closed {
		return
	}
	if c.expiries[e.what] == e {
		c.expiries[e.what] = nil
	}
	if c.checks > 0 {
		a.concludeChecks(c, false)
	}
	if c.closed {
		return
	}
	for i := range c.halves {
		e.due[i] = min(e.due[i], c.halves[i].overdue(e.what)) // An unconfirmed ACK may have been dropped since.
	}
	due := a.allowForLag(e)
	c.settling = c.settling && due != e.due
	for i := range c.halves {
		if h := &c.halves[i]; h.hasUnconfirmedAck() && h.unconfirmed.ack <= due[i] {
			h.confirmAck()
		}
	}
	if c.resetAccepted() && a.clock.now >= c.reset.clock+reorderTimeout && !a.awaitsLag(c) {
		a.close(c, Reset)
		return
	}
	a.drain(c, due)
	a.review(c)
}
