package diagnose

import (
	"cmp"
	"slices"

	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxDecisions bounds an acceptor's recent decisions. The oldest is forgotten.
const maxDecisions = 1 << 16

var decisionCost = 2 * budget.SizeOf[decision]() // The list doubles as it grows.

// decision is an announced connection that was taken or declined. Each accounts for one connect's answer, so those that
// are left over show that the provider owes some.
type decision struct {
	mode          uint64
	announced, at reassembly.Position
	meaning       endpoint.Meaning
}

func (e *Engine) awaitAnswer(x *end) {
	d := e.daemon(x.Asks.Text)
	x.asks = d
	d.connects++
	d.resting.Leave()
	d.pending.Push(&x.link, x)
	e.asking.Push(&x.askingLink, x)
	e.startWait(&x.wait, debt{awaited: forAnswer, from: x.Asked, on: x.socket, end: x}, nil)
}

func (e *Engine) stopAsking(x *end) {
	x.link.Leave()
	x.askingLink.Leave()
	if x.asks != nil {
		e.rest(x.asks)
	}
}

func (e *Engine) answered(x *end, at reassembly.Position) {
	e.stopWaiting(&x.wait, at.Time)
	e.stopAsking(x)
	x.carried = at
	if x.acceptor == nil && (x.Answer == model.Connected || x.Answer == model.Denied) {
		e.useDecision(x, at.Time)
	}
	e.awaitFinish(x)
	e.noteAnswer(x, at)
	e.timeConnect(x)
	switch {
	case x.Over:
	case x.Answer == model.Connected && !x.socket.lostSince(x.Asked.Time+1, true):
		e.startWait(&x.channel, debt{awaited: forChannel, from: at, on: x.socket, end: x}, nil)
	case x.Answer != model.Connected:
		e.startWait(&x.wait, debt{awaited: forLastFinish, from: at, on: x.socket, end: x}, nil)
	}
}

// InvalidAnswer notes that a connect got a frame which is no answer. That breaks a rule, so it is no problem as well.
func (e *Engine) InvalidAnswer(connect *model.TunnelEnd, at reassembly.Position) {
	if x := e.endOf(connect); x != nil && x.askingLink.Listed() {
		e.stopWaiting(&x.wait, at.Time)
		e.stopAsking(x)
	}
}

func (e *Engine) decided(x *end, at reassembly.Position) {
	e.stopWaiting(&x.wait, at.Time)
	a, meaning := x.acceptor, endpoint.Declined
	e.noteHeld(a, model.Connect, x.Asked.Time, at.Time)
	if x.Answer == model.Connected {
		meaning = endpoint.Took
	}
	old := 0
	for old < len(a.decisions) && (a.decisions[old].at.Time < at.Time-2*e.stall || len(a.decisions)-old >= maxDecisions) {
		old++
	}
	e.setDecisions(a, append(a.decisions[old:], decision{x.Mode, x.Asked, at, meaning}))
}

func (e *Engine) setDecisions(a *acceptor, decisions []decision) {
	e.memory.Add((len(decisions) - len(a.decisions)) * decisionCost)
	a.decisions = decisions
}

// useDecision uses up one that was made by a time and may be about a connect, and notes its acceptor on the connect.
func (e *Engine) useDecision(connect *end, by int64) {
	use := func(a *acceptor) bool {
		i := e.earliestDecision(connect, a, by)
		if i < 0 {
			return false
		}
		d := &a.decisions[i]
		connect.acceptor, connect.socket.provider = a, a.Conn.Provider
		connect.decided, connect.decision = d.at, d.meaning
		if i < len(a.decisions)/2 {
			copy(a.decisions[1:], a.decisions[:i])
			e.setDecisions(a, a.decisions[1:])
		} else {
			e.setDecisions(a, slices.Delete(a.decisions, i, i+1))
		}
		return true
	}
	if peer := e.anyPeer(connect); peer != nil {
		use(peer.acceptor)
		return
	}
	for a := range connect.asks.acceptors.Newest(maxAcceptorScan) {
		if use(a) {
			return
		}
	}
}

// earliestDecision returns the index of the one that was announced soonest after a connect was asked, or -1. That
// leaves the most for other connects.
func (e *Engine) earliestDecision(connect *end, a *acceptor, by int64) int {
	first, _ := slices.BinarySearchFunc(a.decisions, connect.Asked.Time-settle, func(d decision, t int64) int { return cmp.Compare(d.at.Time, t) })
	accepted := model.TunnelEnd{Conn: a.Conn, Side: model.Acceptor, Accept: a.AcceptScope}
	best := -1
	for i, limit := first, first+16*maxScan; i < min(len(a.decisions), limit) && a.decisions[i].at.Time <= by; i++ {
		d := &a.decisions[i]
		if d.announced.Time < connect.Asked.Time && !model.FollowsInFile(connect.Asked, d.announced) || best >= 0 && d.announced.Time >= a.decisions[best].announced.Time {
			continue
		}
		if accepted.Mode, accepted.Asked = d.mode, d.announced; model.MayBePeers(e.timeline, connect.TunnelEnd, &accepted) {
			best, limit = i, min(limit, i+maxScan)
		}
	}
	return best
}

// blameConnect finds where a connect waits, by what the acceptor's socket shows of connects like it.
func (e *Engine) blameConnect(w *longWait) verdict {
	if v, held := e.blameHold(w, ConnectUntaken, ConnectUnanswered); held {
		return v
	}
	connect, due := w.end, w.due()
	if connect.acceptor == nil {
		e.useDecision(connect, due)
	}
	peer := e.anyPeer(connect)
	if peer == nil && connect.acceptor != nil || peer != nil && scope.Seen(peer.Answered) && peer.Answered.Time <= due {
		return verdict{kind: ConnectUnanswered, far: e.acceptorOf(connect), up: true}
	}
	a := e.inSight(connect, due)
	if a == nil {
		a = w.verdict.far // It may be forgotten by now.
	}
	switch {
	case a == nil || a.state == lostFromSight || !w.shows(a, w.from.Time) || max(a.opened.Time, a.WatchedFrom) > w.from.Time:
		return verdict{kind: ConnectUnanswered, party: FarSide, far: a}
	case a.state == ended && a.Ended.Time <= due:
		return verdict{kind: ConnectUnanswered, far: a}
	}
	return verdict{kind: ConnectUnannounced, far: a}
}

// inSight returns the accept scope, open or ended, to which the provider of a connect would have announced it by a
// time, or nil.
func (e *Engine) inSight(connect *end, by int64) *acceptor {
	if a := e.acceptorOf(connect); a != nil {
		return a
	}
	s, d := connect.socket, connect.asks
	serves := func(a *acceptor) bool {
		return a != nil && a.opened.Time <= by && e.sameClock(s, a.socket) && (model.SameProvider(s.Conn, a.Conn) || a.Conn.Provider == s.provider)
	}
	var oldest *acceptor
	for a := range d.acceptors.Newest(maxAcceptorScan) {
		if serves(a) && e.Horizon(a.socket) >= connect.Asked.Time {
			oldest = a
		}
	}
	if oldest == nil && serves(d.last) {
		return d.last
	}
	return oldest
}
