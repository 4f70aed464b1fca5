package diagnose

import "dvsniff/dissect/internal/linked"

// hold is a wait on an acceptor that has lasted half the stall time, and so explains a connector's.
type hold struct {
	key      holdKey
	end      *End
	began    int64
	wait     *Wait // nil once it has ended
	ended    int64
	keyed    linked.Link[hold]
	expiring linked.Link[hold]
	// claimant stands for it, if the connector's wait was judged first.
	claimant *instance
}

// holdKey is what a connector's wait and the acceptor's have in common.
type holdKey struct {
	call bool
	what uint64 // the mode of a connect, or the number and tag of a call
}

func (w *Wait) holdKey() holdKey {
	if w.Kind == ForAnswer || w.Kind == ForDecision {
		return holdKey{what: w.End.mode}
	}
	return holdKey{call: true, what: uint64(w.Number)<<8 | uint64(w.Tag)}
}

type holds struct {
	byKey map[holdKey]*linked.List[hold]
	all   linked.List[hold]
}

func (hs *holds) add(w *Wait) {
	h := &hold{key: w.holdKey(), end: w.End, began: w.At.Time, wait: w}
	same := hs.byKey[h.key]
	if same == nil {
		same = new(linked.List[hold])
		hs.byKey[h.key] = same
	}
	same.Push(&h.keyed, h)
	hs.all.Push(&h.expiring, h)
	w.hold = h
}

func (hs *holds) remove(h *hold) {
	same := h.keyed.List()
	h.keyed.Leave()
	h.expiring.Leave()
	if same.Len() == 0 {
		delete(hs.byKey, h.key)
	}
}

func (hs *holds) expire(before int64) {
	for h := hs.all.First(); h != nil && h.began < before; h = hs.all.First() {
		hs.remove(h)
	}
}

// claim takes the hold that explains a connector's wait. Its second result is false if there were too many to search.
func (hs *holds) claim(w *Wait) (*hold, bool) {
	same := hs.byKey[w.holdKey()]
	if same == nil {
		return nil, true
	}
	scanned := 0
	for h := range same.Oldest {
		scanned++
		if scanned > 16*maxScan {
			return nil, false
		}
		if (h.wait != nil || h.ended > w.At.Time) && w.End.mayJoin(h.end) {
			hs.remove(h)
			return h, true
		}
	}
	return nil, true
}
