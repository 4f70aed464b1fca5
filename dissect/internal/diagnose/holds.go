package diagnose

import (
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
)

// These bound the search for a free hold, and for one that can be made free.
const (
	maxHoldScan = 16 * maxScan
	maxVacated  = 16
)

// throughProxy is how long a proxy on the provider's host may take to pass a frame on.
const throughProxy = int64(2 * time.Millisecond)

// holdIndex has the waits on acceptors that have lasted half the stall time. Each can explain one connector's wait, and
// the two then count once. Which of several alike it really is does not matter to a count.
type holdIndex map[holdKey]*linked.List[longWait]

// holdKey is what a connector's wait and the acceptor's have in common.
type holdKey struct {
	end   *end // the acceptor's, or nil for any
	call  bool
	taken bool   // among those of any end, the ones that explain a wait
	what  uint64 // the mode of a connect, or the number and tag of a call
}

// The links of a longWait in the index.
const (
	amongAll = iota // the free ones, or the taken
	onItsEnd
)

func (w *longWait) holdKey(on *end) holdKey {
	if w.isCall() {
		return holdKey{end: on, call: true, what: uint64(w.number)<<8 | uint64(w.tag.Byte)}
	}
	return holdKey{end: on, what: w.end.Mode}
}

func (w *longWait) takenKey() holdKey {
	key := w.holdKey(nil)
	key.taken = true
	return key
}

func (x holdIndex) add(w *longWait) {
	x.push(w, amongAll, w.holdKey(nil))
	x.push(w, onItsEnd, w.holdKey(w.end))
}

func (x holdIndex) remove(w *longWait) {
	x.leave(w, amongAll)
	x.leave(w, onItsEnd)
}

func (x holdIndex) push(w *longWait, link int, key holdKey) {
	x.leave(w, link)
	if x[key] == nil {
		x[key] = new(linked.List[longWait])
	}
	x[key].Push(&w.index[link], w)
}

func (x holdIndex) leave(w *longWait, link int) {
	list := w.index[link].List()
	if w.index[link].Leave(); list == nil || list.Len() > 0 {
		return
	}
	for _, key := range [...]holdKey{w.holdKey(nil), w.takenKey(), w.holdKey(w.end)} {
		if x[key] == list {
			delete(x, key)
		}
	}
}

// take lets an acceptor's wait explain a connector's.
func (x holdIndex) take(h, w *longWait) {
	x.push(h, amongAll, h.takenKey())
	w.twin, h.twin = h, w
}

// findOtherLeg looks for a socket to another listener that was given the same work at the same moment. The legs of a
// proxy are known to be one socket only by the client's frames, and a client that is cut off sends none.
func (e *Engine) findOtherLeg(w *longWait) {
	list := e.holds[w.holdKey(nil)]
	if list == nil || w.on.otherLeg != nil {
		return
	}
	for h := range list.Newest(maxVacated) {
		apart := max(h.from.Time-w.from.Time, w.from.Time-h.from.Time)
		if apart < throughProxy && !model.SameProvider(h.on.Conn, w.on.Conn) && !h.end.Daemon().Differs(w.end.Daemon()) {
			w.on.otherLeg, h.on.otherLeg = h.on, w.on
			return
		}
	}
}

// currentTwin returns the wait on the other socket that is counted as one with this, or nil.
func (w *longWait) currentTwin() *longWait {
	if t := w.twin; t != nil && (t.twin == w || t.stage == retired) {
		return t
	}
	return nil
}

// holdBehind returns the acceptor's wait that explains a connector's, or nil. The second result is false if there were
// too many to search.
func (e *Engine) holdBehind(w *longWait) (hold *longWait, searched bool) {
	if h := w.currentTwin(); h != nil && (h.stage == retired || e.explains(h, w)) {
		return h, true
	} else if h != nil {
		h.twin = nil
		e.holds.push(h, amongAll, h.holdKey(nil))
	}
	if hold, searched = e.freeHold(w, maxHoldScan); hold == nil && searched {
		hold = e.vacateHold(w)
	}
	if hold != nil {
		e.holds.take(hold, w)
	}
	return hold, searched
}

// freeHold looks at so many holds for one that explains a connector's wait, and no other.
func (e *Engine) freeHold(w *longWait, limit int) (hold *longWait, searched bool) {
	list, scanned := e.holds[w.holdKey(e.peer(w.end, toAcceptor))], 0
	if list == nil {
		return nil, true
	}
	for h := range list.Oldest {
		switch scanned++; {
		case scanned > limit:
			return nil, false
		case e.explains(h, w):
			return h, true
		case h.due() < e.now()-2*e.stall:
			e.holds.leave(h, amongAll) // Its connector's wait would have been due by now.
		case h.from.Time > w.due():
			return nil, true
		}
	}
	return nil, true
}

// vacateHold takes a hold from a wait that looks alike, and that another would explain as well.
func (e *Engine) vacateHold(w *longWait) *longWait {
	taken := e.holds[w.takenKey()]
	if taken == nil || e.peer(w.end, toAcceptor) != nil {
		return nil
	}
	for h := range taken.Newest(maxVacated) {
		if rival := h.currentTwin(); rival != nil && rival.stage != retired && e.explains(h, w) {
			if other, _ := e.freeHold(rival, maxVacated); other != nil && other != h {
				e.holds.take(other, rival)
				return h
			}
		}
	}
	return nil
}

// explains reports whether an acceptor's wait took half of a connector's stall time, in what may be the same tunnel.
func (e *Engine) explains(h, w *longWait) bool {
	if h.stopped > 0 && h.stopped <= w.from.Time || h.from.Time > w.due()+settle-e.stall/2 {
		return false
	}
	if peer, connect := e.peer(w.end, toAcceptor), e.connectOf(h.end); peer != nil || connect != nil {
		return peer == h.end
	}
	asked, accepts := w.end.daemon(), h.end.daemon()
	return (asked == nil || accepts == nil || asked == accepts) && model.MayBePeers(e.timeline, w.end.TunnelEnd, h.end.TunnelEnd)
}

// blameHold blames the acceptor, if it has held a wait like this one. It returns false if it has not.
func (e *Engine) blameHold(w *longWait, held, outOfSight Kind) (verdict, bool) {
	h, searched := e.holdBehind(w)
	switch {
	case !searched:
		return verdict{kind: outOfSight, party: FarSide}, true
	case h == nil:
		return verdict{}, false
	case h.stage == retired:
		return w.verdict, true
	case !h.proven && h.captured(min(h.due(), w.due())) == timeline.No:
		return verdict{kind: outOfSight, party: FarSide, far: h.end.acceptor}, true
	}
	return verdict{kind: held, far: h.end.acceptor}, true
}
