package dissect

import (
	"container/list"
	"fmt"
	"slices"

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

// mismatch is one difference between what entered the provider and what left it. Either record may be nil.
type mismatch struct {
	text          string
	entered, left *relayedRecord
	related       *mark
	excuse        string
}

func (l *leg) report(m mismatch) {
	r := l.relay
	l.Mismatched++
	if r.pairing == Ambiguous || r.pairing == ByOrder && len(r.deferred) == maxDeferred {
		return
	}
	offending := m.left
	if offending == nil {
		offending = m.entered
	}
	var related []mark
	var steps []Step
	outer, from, to := r.connector.outer, innerParty(l.sender), innerParty(l.sender.Peer())
	if m.entered != nil {
		steps = append(steps, l.step(m.entered, from, Provider))
	}
	if m.left != nil {
		steps = append(steps, l.step(m.left, Provider, to))
		if m.entered != nil {
			related = append(related, mark{m.entered.at, fmt.Sprintf("where it entered the provider, on connection %d", l.entry.outer.conn.tcp.ID)})
		}
	}
	steps[len(steps)-1].Offending = true
	if m.related != nil {
		related = append(related, *m.related)
	}
	f := outer.conn.scopeFinding(RelayMismatch, offending.at, outer, outer.number,
		fmt.Sprintf("in the tunnel on scope %d, a frame from the %s %s", outer.number, from, m.text), related...)
	f.Blame, f.PeerConnection, f.Context = Server, r.acceptor.outer.conn.tcp.ID, slices.Concat(l.context(), steps)
	f.excuse(m.excuse)
	switch {
	case r.pairing == Certain:
		outer.emit(f)
	case len(r.deferred) > 0:
		r.deferred = append(r.deferred, f)
	case len(r.matcher.byOrder) < maxDeferringRelays:
		r.deferred, r.matcher.byOrder = []*Finding{f}, append(r.matcher.byOrder, r)
	}
}

// context shows how the tunnel began, and the last frame that the provider forwarded faithfully.
func (l *leg) context() []Step {
	r := l.relay
	connector, acceptor := &r.connector.outer.trail, &r.acceptor.accepted.steps
	steps := []Step{
		r.connector.outer.conn.stepRecord(connector, &connector.opening[0]),
		r.acceptor.outer.conn.stepRecord(acceptor, &acceptor.opening[0]),
	}
	if l.Matched > 0 {
		last := &l.recent[(l.Matched-1)%recentMatches]
		entered := l.step(&last.entered, innerParty(l.sender), Provider)
		left := entered
		left.Input, left.Packet, left.Time = r.matcher.d.inputName(last.leftAt), last.leftAt.Packet, Time(last.leftAt.Time)
		left.From, left.To = Provider, innerParty(l.sender.Peer())
		entered.Omitted = l.Matched - 1
		steps = append(steps, entered, left)
	}
	return steps
}

func (l *leg) step(r *relayedRecord, from, to Party) Step {
	what := "relayed bytes"
	if f, err := codec.DecodeFrame(r.header[:min(r.size, codec.HeaderSize)]); err == nil {
		what = fmt.Sprintf("inner %s, inner scope %d", words(f.Type), f.Scope)
	}
	return Step{
		Input: l.relay.matcher.d.inputName(r.at), Packet: r.at.Packet, Time: Time(r.at.Time),
		From: from, To: to, What: fmt.Sprintf("%s, %d bytes", what, r.size),
	}
}
