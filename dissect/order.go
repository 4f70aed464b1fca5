package dissect

import (
	"net/netip"

	"dvsniff/codec"
)

type tallyKey struct {
	mode      uint64
	connector netip.Addr
	daemon    string
}

// tally is what decides whether pairing by order was right for the connects of one connector to one daemon.
type tally struct {
	pairs      int
	unreliable bool
	// Of the latest pair.
	sockets  [2]uint64
	answered int64
}

// tallyOf returns nil when order is not followed, so that pairings by it are never trusted.
func (m *matcher) tallyOf(e *tunnelEnd) *tally {
	key := tallyKey{e.mode, e.connector, e.daemon}
	if e.accepted != nil {
		key.daemon = e.accepted.identity
	}
	t := m.tallies[key]
	if t == nil && m.patient && len(m.tallies) < maxTallies {
		t = &tally{}
		m.tallies[key] = t
	}
	return t
}

// countUnpaired records that one file has an end that the other lacks, which may have shifted the order.
func (m *matcher) countUnpaired(e *tunnelEnd) {
	if t := m.tallyOf(e); t != nil {
		t.unreliable = true
	}
}

// count records a pair. Order is proof only if the connects were made one after another, on two sockets that were
// both followed from their start without loss.
func (t *tally) count(connect, announcement *tunnelEnd) {
	sockets := [2]uint64{connect.outer.conn.tcp.ID, announcement.outer.conn.tcp.ID}
	intact := connect.lostAtAsk[codec.Client] == 0 && announcement.lostAtAsk[codec.Server] == 0
	if t.pairs++; !intact || t.pairs > 1 && (sockets != t.sockets || connect.asked.Time < t.answered) {
		t.unreliable = true
	}
	t.sockets, t.answered = sockets, connect.answer.Time
}

// judgeByOrder reports the differences of a pair made by order, now that the whole capture is known.
func (r *relay) judgeByOrder() {
	var matched, mismatched uint64
	for i := range r.legs {
		matched, mismatched = matched+r.legs[i].Matched, mismatched+r.legs[i].Mismatched
	}
	if r.tally.unreliable || matched < corroboration || matched <= mismatched {
		return
	}
	for _, f := range r.deferred {
		r.matcher.d.emit(f)
	}
}
