package dissect

import (
	"container/list"

	"dvsniff/codec"
)

const (
	// relayGrace is how many times settleTime a relay waits for the acceptor's end after the connect has ended.
	relayGrace = 8
	// maxDeferred bounds the findings of one pair made by order, and maxDeferringRelays the pairs that have any.
	maxDeferred        = 100
	maxDeferringRelays = 1000
)

// relay is a tunnel that was seen on both its sockets.
type relay struct {
	matcher             *matcher
	connector, acceptor *tunnelEnd
	pairing             Pairing
	legs                [2]leg // by inner sender
	element             *list.Element
	skewed              bool // the two sockets' times cannot be compared
	tally               *tally
	deferred            []*Finding
}

func newRelay(m *matcher, connector, acceptor *tunnelEnd, pairing Pairing) *relay {
	r := &relay{matcher: m, connector: connector, acceptor: acceptor, pairing: pairing, skewed: pairing == ByOrder}
	r.legs[codec.Client] = leg{relay: r, sender: codec.Client, entry: connector, exit: acceptor}
	r.legs[codec.Server] = leg{relay: r, sender: codec.Server, entry: acceptor, exit: connector}
	connector.relay, acceptor.relay, r.element = r, r, m.relays.PushBack(r)
	if pairing == ByOrder {
		if r.tally = m.tallyOf(connector); r.tally != nil {
			r.tally.count(connector, acceptor)
		} else {
			r.pairing = Ambiguous
		}
	}
	return r
}

func (r *relay) start() {
	for i := range r.legs {
		r.legs[i].compare(false)
	}
	r.endEnded()
}

func (r *relay) other(e *tunnelEnd) *tunnelEnd {
	if e == r.connector {
		return r.acceptor
	}
	return r.connector
}

// endEnded finishes the relay when both ends are over. The provider may never end the acceptor's, so on one clock
// that is awaited only briefly.
func (r *relay) endEnded() {
	switch {
	case r.connector.over && r.acceptor.over:
		r.finish()
	case r.connector.over && !r.skewed:
		r.finishAfter(relayGrace)
	}
}

func (r *relay) finishAfter(ticks int) {
	if ticks == 0 || r.element == nil {
		r.finish()
		return
	}
	r.matcher.d.schedule.later(func() { r.finishAfter(ticks - 1) })
}

func (r *relay) finish() {
	if r.element == nil {
		return
	}
	for i := range r.legs {
		r.legs[i].finish()
	}
	r.matcher.relays.Remove(r.element)
	r.element = nil
	r.connector.stopLogging()
	r.acceptor.stopLogging()
	r.connector.release()
}

func (r *relay) record() *Relay {
	x := r.acceptor.accepted
	return &Relay{
		Connection: x.conn.tcp.ID, Scope: x.number, ConnectionID: x.id, Pairing: r.pairing,
		ToAcceptor: r.legs[codec.Client].record(), ToConnector: r.legs[codec.Server].record(),
	}
}
