package diagnose

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// watchRelay has the relay asked, half the stall time after a packet, whether a frame that entered at an end is stuck.
// The wait is on no socket until then.
func (e *Engine) watchRelay(x *end, from reassembly.Position) {
	if x.open() {
		e.startWait(&x.relay, debt{awaited: forRelay, from: from, end: x}, nil)
	}
}

// dropStoppedRelay makes room for a new wait, if a loss or the audit has put an end to the last.
func (e *Engine) dropStoppedRelay(x *end) {
	if w := x.relay; w != nil && w.long != nil && w.long.stopped != 0 {
		e.stopWaiting(&x.relay, w.long.stopped)
	}
}

// checkRelay moves an end's wait on to its oldest frame that is still in the provider.
func (e *Engine) checkRelay(x *end) {
	entered, stuck := e.pairings.Undelivered(x.TunnelEnd)
	if stuck && e.now()-entered.Time >= e.stall/2 && e.awaitRelay(x, entered) {
		e.review(&x.relay.long.symptom)
		return
	}
	e.stopWaiting(&x.relay, 0)
	if stuck && e.now()-entered.Time < e.stall/2 {
		e.watchRelay(x, entered)
	}
}

// awaitRelay makes a long wait of an end's wait, for a frame whose way out is in sight. It returns false if it is not.
func (e *Engine) awaitRelay(x *end, entered reassembly.Position) bool {
	exit := e.exitOf(x)
	if exit == nil || !exit.open() {
		return false
	}
	w := x.relay
	w.young.link.Leave()
	w.from, w.on, w.losses = entered, exit.socket, exit.Conn.Losses.Mark()
	// On a second clock, or if it was sent twice, it may have left in a loss that seems to come before it.
	w.wholeFrom = min(entered.Time, max(exit.carried.Time+1, entered.Time-model.Patience))
	e.lengthen(w)
	return true
}

// exitOf returns where the frames that enter at an end leave the provider, if that is certain and on the same clock.
func (e *Engine) exitOf(x *end) *end {
	if exit := e.peer(x, codec.Role(x.Side)); exit != nil && e.inStep(x, exit) {
		return exit
	}
	return nil
}

// Passed notes that a frame which entered the provider at one end has left it at the other.
func (e *Engine) Passed(entry, exit *model.TunnelEnd, entered, left reassembly.Position) {
	x, delay := e.endOf(entry), left.Time-entered.Time
	if x == nil {
		return
	}
	if delay >= e.stall/2 {
		x.slowUntil = left.Time
	} else if far := e.endOf(exit); !x.timely && far != nil && delay > -e.stall/2 {
		x.timely, far.timely = true, true
	}
	if e.dropStoppedRelay(x); delay >= e.stall && x.relay == nil {
		e.watchRelay(x, reassembly.Position{Time: e.now()})
	}
	if w := x.relay; w != nil && w.long == nil && delay >= e.stall {
		e.awaitRelay(x, entered)
	}
	if w := x.relay; w != nil && w.long != nil && entered.Time >= w.from.Time {
		e.stopWaiting(&x.relay, left.Time)
		e.watchRelay(x, reassembly.Position{Time: e.now()})
	}
}

// givenUp reports whether the relay no longer expects the frame that a wait is for.
func (e *Engine) givenUp(w *longWait) bool {
	entered, stuck := e.pairings.Undelivered(w.end.TunnelEnd)
	return !stuck || entered != w.from
}

func (e *Engine) blameRelay(w *longWait) verdict {
	connect := e.connectOf(w.end)
	if connect == nil {
		return verdict{}
	}
	return verdict{kind: RelayStalled, far: e.acceptorOf(connect), sameAs: connect.countOnce(w)}
}

// heldUp reports whether, during a wait, the provider has held a frame from an end for half the stall time. The end may
// be nil.
func (e *Engine) heldUp(x *end, w *longWait) bool {
	if x == nil || x.slowUntil > w.from.Time {
		return x != nil
	}
	if e.endOf(x.TunnelEnd) == nil {
		return false
	}
	entered, stuck := e.pairings.Undelivered(x.TunnelEnd)
	return stuck && entered.Time <= w.due()+settle-e.stall/2
}

// repliesHeldUp is heldUp for the frames that are on their way to a connect that waits. If nothing has left since the last
// of them entered, that one is stuck, even where the audit has lost its place.
func (e *Engine) repliesHeldUp(w *longWait) bool {
	connect, x := w.end, e.peer(w.end, toConnector)
	return e.heldUp(x, w) || x != nil && scope.Seen(x.entered) && x.entered.Time <= e.now()-e.stall/2 &&
		e.timeline.Before(connect.At(connect.carried), x.At(x.entered)) == timeline.Yes
}

// countOnce returns the wait that already counts for what is stuck in a connect's tunnel at a wait's time, or nil.
func (connect *end) countOnce(w *longWait) *longWait {
	for _, first := range [...]*longWait{w.verdict.sameAs, connect.stalled} {
		if first != nil && first != w && first.counts() && first.party == Provider && !w.counts() && (first.until == 0 || first.until >= w.due()) {
			return first
		}
	}
	if !w.counts() {
		connect.stalled = w
	}
	return nil
}

// inStep reports whether a tunnel shows its two sockets to be on one clock. Even one file may hold two, if it was merged.
func (e *Engine) inStep(connect, accepted *end) bool {
	if connect.Side != model.Connector {
		connect, accepted = accepted, connect
	}
	slack, announced := e.stall/10, accepted.Asked.Time
	nested := connect.Announced() && accepted.Announced() && announced >= connect.Asked.Time-slack &&
		(!scope.Seen(connect.Answered) || announced <= connect.Answered.Time+slack)
	return nested && e.timeline.Concurrent(connect.At(connect.Asked), accepted.At(accepted.Asked)) ||
		connect.timely && e.sameClock(connect.socket, accepted.socket)
}
