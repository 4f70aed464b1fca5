package results

import (
	"net/netip"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
)

// maxCallers bounds the record of failures.
const maxCallers = 4096

// failures counts each caller's failed work on both kinds of socket. Where content cannot match the two, as after a
// misroute or an altered request, the greater count stands rather than their sum, so that none is counted twice.
type failures map[callerKey]*callerFailures

type callerFailures struct {
	counts [2]uint32 // by model.Side
	latest time.Duration
}

type callerKey struct {
	address netip.Addr
	kind    model.WorkKind
}

// add takes a failure in a tunnel. If the caller has had some on the other kind of socket, it says whether those
// account for this one.
func (f failures) add(w *model.Work, t *timeline.Timeline) (accounted, compared bool) {
	side, key := w.End.Side, callerKey{w.End.Address, w.Kind}
	if side == model.Connector {
		key.address = w.Conn.Client
	}
	c := f[key]
	if c == nil {
		if len(f) == maxCallers || !key.address.IsValid() {
			return false, false
		}
		c = new(callerFailures)
		f[key] = c
	}
	if t.Passed(timeline.MaxOffset, c.latest) { // No second clock would show the earlier ones now.
		c.counts = [2]uint32{}
	}
	c.counts[side]++
	accounted = c.counts[side] <= c.counts[side^1]
	if !accounted {
		c.latest = t.Now()
	}
	return accounted, c.counts[side^1] > 0
}
