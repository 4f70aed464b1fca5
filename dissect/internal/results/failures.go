package results

import (
	"net/netip"

	"dvsniff/dissect/internal/model"
)

// maxCallers bounds the record of failures.
const maxCallers = 4096

// failures counts each caller's failed work on both kinds of socket. Where content cannot match the two, as after a
// misroute or an altered request, the greater count stands rather than their sum, so that none is counted twice.
type failures map[callerKey]*[2]uint32 // by model.Side

type callerKey struct {
	address netip.Addr
	kind    model.WorkKind
}

// add takes a failure in a tunnel. If the caller has had some on the other kind of socket, it says whether those
// account for this one.
func (f failures) add(w *model.Work) (accounted, compared bool) {
	side, key := w.End.Side, callerKey{w.End.Address, w.Kind}
	if side == model.Connector {
		key.address = w.Conn.Client
	}
	counts := f[key]
	if counts == nil {
		if len(f) == maxCallers || !key.address.IsValid() {
			return false, false
		}
		counts = new([2]uint32)
		f[key] = counts
	}
	counts[side]++
	return counts[side] <= counts[side^1], counts[side^1] > 0
}
