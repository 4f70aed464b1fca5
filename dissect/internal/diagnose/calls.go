package diagnose

import (
	"slices"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
)

// blameCall finds where a call waits. If the acceptor's socket is whole and does not hold it, the provider does.
func (e *Engine) blameCall(w *longWait) verdict {
	connect := w.end
	if gone := e.finishDue(connect); scope.Seen(gone) && gone.Time <= w.due() {
		return verdict{} // The acceptor has gone, so it is the finish that is due.
	}
	a := e.acceptorOf(connect)
	if a != nil && a.EndedBy(w.due()) && a.socket.lostSince(a.Stopped.Time, true) {
		return verdict{kind: CallUnanswered, party: FarSide, far: a} // The finish that its stop asked for may be lost.
	}
	if v, held := e.blameHold(w, CallUnanswered, CallUnanswered); held && !e.faultExplains(w) {
		return v
	}
	peer, from := e.anyPeer(connect), connect.Asked.Time
	if peer != nil {
		from = w.from.Time
	}
	if a == nil || !w.shows(a, from) || peer != nil && !e.inStep(connect, peer) || peer == nil && e.mayBeMerged(connect, a) {
		return verdict{kind: CallUnanswered, party: FarSide, far: a}
	}
	if w.verdict.kind != "" && (a.state != accepting || peer != nil && peer.Over) {
		return w.verdict // The relay no longer says what is stuck in it.
	}
	stuck := e.heldUp(connect, w) || e.repliesHeldUp(w)
	switch {
	case peer == nil && (w.verdict.kind == FinishOverdue || e.mayHaveHungUp(a, w, stuck)):
		// It may be this tunnel that the acceptor hung up.
		return verdict{kind: FinishOverdue, far: a, up: true, sameAs: connect.countOnce(w)}
	case stuck:
	case peer != nil && peer.Start == model.OneChannel:
		return e.blameLateCall(w, a)
	}
	return verdict{kind: RelayStalled, far: a, sameAs: connect.countOnce(w)}
}

// faultExplains reports whether the provider seems to have lost a call. What the acceptor does in a lookalike tunnel then
// says nothing about it.
func (e *Engine) faultExplains(w *longWait) bool {
	return e.pairings.Overtaken(w.end.TunnelEnd, w.from.Time) || e.pairings.MayBeMisrouted(w.end.TunnelEnd)
}

// mayHaveHungUp reports whether an acceptor has hung up a tunnel without a pair, which may be that of a call, and the
// provider has not finished any connect for it. A stuck frame explains the call better than a later hang-up.
func (e *Engine) mayHaveHungUp(a *acceptor, w *longWait, stuck bool) bool {
	// Hang-ups may have been matched with the wrong finishes. That is the likelier story where others are being withheld.
	if owed := a.owedFinish; owed.counts() && owed.kind == FinishOverdue && owed.goesOn() && a.hungUp >= w.end.Asked.Time {
		return true
	}
	if e.faultExplains(w) {
		return false
	}
	until := w.from.Time + e.stall/2
	if stuck {
		until = w.from.Time
	}
	i, _ := slices.BinarySearch(a.hangUps, w.end.Asked.Time)
	return i < len(a.hangUps) && a.hangUps[i] <= until+settle && !e.timeline.LostBetween(&w.on.Conn.Socket, w.end.Asked.Time, e.now())
}

// blameLateCall is for a tunnel that is older than the capture, where the relay has no stuck frame to show. A reply on
// the acceptor's socket may be another such tunnel's, so that it proves nothing by itself.
func (e *Engine) blameLateCall(w *longWait, a *acceptor) verdict {
	switch requests, replies := e.peer(w.end, toAcceptor), e.peer(w.end, toConnector); {
	case requests == nil && max(a.givenUnpaired, e.strayLeft) < w.from.Time:
		// Whatever the acceptor has been given since was for other tunnels.
		return verdict{kind: RelayStalled, far: a, sameAs: w.end.countOnce(w)}
	case requests == nil:
	case w.from.Time < requests.Asked.Time && w.from.Time <= e.strayLeft && requests.AnsweredBy == nil:
		// It may have left among the doubtful frames that came before its channel was found.
	case requests.carried.Time < w.from.Time || e.pairings.Overtaken(w.end.TunnelEnd, w.from.Time):
		return verdict{kind: RelayStalled, far: a, sameAs: w.end.countOnce(w)}
	case replies != nil && replies.entered.Time < w.from.Time:
		// An acceptor that answers other calls may never have been given this one.
		return verdict{kind: CallUnanswered, far: a}
	case replies == nil && requests.AnsweredBy != nil:
		return verdict{kind: RelayStalled, far: a, sameAs: w.end.countOnce(w)}
	}
	return verdict{kind: CallUnanswered, party: FarSide, far: a}
}
