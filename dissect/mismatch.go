package dissect

import (
	"fmt"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

// mismatch is one difference between what entered the provider and what left it. The pointers may be nil, but for one
// of the first two.
type mismatch struct {
	entered, left *relayedRecord
	overtaker     *relayedRecord // a later frame, as it left
	twin          *match         // the same frame's first passage
	text, excuse  string
}

func (l *leg) report(m mismatch) {
	r := l.relay
	l.Mismatched++
	if r.pairing == Ambiguous || r.pairing == ByOrder && len(r.deferred) == maxDeferred {
		return
	}
	outer := r.connector.outer
	at, steps, related := l.retell(&m)
	f := outer.conn.scopeFinding(RelayMismatch, at, outer, outer.number,
		fmt.Sprintf("in the tunnel on scope %d, a frame from the %s %s", outer.number, innerParty(l.sender), m.text), related...)
	f.Blame, f.PeerConnection, f.Context = Server, r.acceptor.outer.conn.tcp.ID, steps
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

// retell returns the offending packet, and the steps from the tunnel's start to the frame's way through the provider.
func (l *leg) retell(m *mismatch) (at reassembly.Position, steps []Step, related []mark) {
	for _, start := range []struct {
		end   *tunnelEnd
		trail *trail
	}{{l.relay.connector, &l.relay.connector.outer.trail}, {l.relay.acceptor, &l.relay.acceptor.accepted.steps}} {
		steps = append(steps, start.end.outer.conn.stepRecord(start.trail, &start.trail.opening[0]))
	}
	from, to := innerParty(l.sender), innerParty(l.sender.Peer())
	add := func(r *relayedRecord, where reassembly.Position, from, to Party, which string) {
		what := "relayed bytes"
		if f, err := codec.DecodeFrame(r.header[:min(r.size, codec.HeaderSize)]); err == nil {
			what = fmt.Sprintf("inner %s, inner scope %d", words(f.Type), f.Scope)
		}
		steps = append(steps, Step{
			Input: l.relay.matcher.d.inputName(where), Packet: where.Packet, Time: Time(where.Time),
			From: from, To: to, What: fmt.Sprintf("%s, %d bytes%s", what, r.size, which),
		})
	}
	if m.entered != nil {
		at = m.entered.at
		add(m.entered, at, from, Provider, "")
		steps[len(steps)-1].Offending = m.left == nil
	}
	if m.twin != nil {
		add(m.entered, m.twin.leftAt, Provider, to, "")
		related = append(related, mark{m.twin.leftAt, "where it left the first time"})
	}
	if m.overtaker != nil {
		add(m.overtaker, m.overtaker.at, Provider, to, " (a later frame)")
		related = append(related, mark{m.overtaker.at, "where a later frame left"})
	}
	if m.left != nil {
		if m.entered != nil {
			related = append(related, mark{at, fmt.Sprintf("where it entered the provider, on connection %d", l.entry.outer.conn.tcp.ID)})
		}
		at = m.left.at
		add(m.left, at, Provider, to, "")
		steps[len(steps)-1].Offending = true
	}
	return at, steps, related
}
