package diagnose

import (
	"slices"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// finishDue returns the frame since which the provider owes a connect its finish: the acceptor's hang-up, or the end of
// its accept scope. It is zero if there is none.
func (e *Engine) finishDue(connect *end) reassembly.Position {
	switch peer, a := e.anyPeer(connect), e.acceptorOf(connect); {
	case a == nil || peer != nil && !e.inStep(connect, peer):
	case peer != nil && scope.Seen(peer.hungUp):
		return peer.hungUp
	case a.state == ended:
		return a.Ended
	}
	return reassembly.Position{}
}

// awaitFinish brings an open connect's wait for its finish into line with finishDue.
func (e *Engine) awaitFinish(connect *end) {
	if !connect.open() || connect.askingLink.Listed() {
		return
	}
	connect.link.Leave()
	if a := e.acceptorOf(connect); a != nil && a.state == accepting {
		a.connects.Push(&connect.link, connect)
	}
	due := e.finishDue(connect)
	if w := connect.wait; w != nil && w.from != due {
		e.stopWaiting(&connect.wait, w.from.Time)
	}
	if connect.wait == nil && scope.Seen(due) {
		// The finish may have come, unseen, before it was due.
		e.startWait(&connect.wait, debt{awaited: forFinish, from: due, on: connect.socket, end: connect, wholeFrom: connect.carried.Time}, nil)
	}
}

// useHangUp lets a connect's end account for the latest hang-up that may have caused it. Those that are left over show
// that the provider owes finishes.
func (e *Engine) useHangUp(connect *end, time int64) {
	a, from := e.acceptorOf(connect), connect.Asked.Time
	if a == nil && connect.asks != nil {
		a = connect.asks.acceptors.First()
	}
	if a == nil || connect.Answer == model.Missing {
		return
	}
	if peer := e.anyPeer(connect); peer != nil {
		from, time = peer.hungUp.Time, peer.hungUp.Time
	} else if connect.left != 0 {
		from = connect.left - settle // The two may have hung up at once.
	}
	if i, _ := slices.BinarySearch(a.hangUps, time+1); i > 0 && a.hangUps[i-1] >= from {
		a.hangUps, connect.hangUpUsed = slices.Delete(a.hangUps, i-1, i), true
	}
}

func (e *Engine) blameFinish(w *longWait) verdict {
	if e.pairings.MayBeMisrouted(w.end.TunnelEnd) {
		return verdict{} // The daemon that has it may not have hung up.
	}
	a := e.acceptorOf(w.end)
	v := verdict{kind: FinishOverdue, far: a, up: a != nil && a.Ended != w.from}
	if v.up && e.repliesHeldUp(w) {
		v.kind, v.sameAs = RelayStalled, w.end.countOnce(w) // The finish waits behind frames.
	} else if v.up {
		a.owedFinish = &w.symptom
	}
	return v
}

// stillOwed reports whether the pairing that made a frame due, if one did, still holds.
func (e *Engine) stillOwed(w *longWait) bool {
	switch w.awaited {
	case forFinish:
		return e.finishDue(w.end) == w.from
	case forRelay:
		exit := e.exitOf(w.end)
		return exit != nil && exit.socket == w.on
	}
	return true
}
