package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/clock"
)

const (
	settleTime = clock.Settle
	// peerCloseTimeout is how long an end that is over waits for the other to catch up. The provider may never end that one.
	peerCloseTimeout = time.Second
	// narrowingTime is how long after its request a connect looks again whether others have left its set.
	narrowingTime = 4 * time.Second
	// maxLingering bounds the ends that wait for a second clock within one input. Past it, the oldest is not audited.
	maxLingering = 512
)

// end is what the Auditor keeps of a model.TunnelEnd.
type end struct {
	*model.TunnelEnd // nil once it is both settled and retired
	auditor          *Auditor
	name             Peer // kept for the frame index, which may name the end for longer

	logs     [2]frameLog   // by inner sender
	synced   timeline.Mark // the socket's losses, when they were last marked in the logs
	heard    int64         // when the latest frame entered here, or the request
	checks   []entryCheck
	pair     *pair
	group    *group // nil if its mode is not known
	set      candidateSummary
	assigned *end  // before it has a pair: the end that it has in one assignment without a difference
	guessed  int   // announcements that have left its set on a guess
	follows  *end  // where the latest frames that left here had entered
	followed uint8 // how many in a row, up to leastFollowed

	// An end is settled once it has been reported, and retired once it takes no part in pairing. Either may come first.
	settled, retired bool
	lingers          bool // it is over, and waits only for a second clock

	counted      counted
	skewed       bool  // a rare frame did not take the time that a provider takes
	forsaken     bool  // it may be the announcement of a connect that got no answer
	retiredRival doubt // the greatest about a retired pair whose announcement this connect may own

	// These are of its socket when the end closed.
	strays     uint32
	knownUntil int64

	born, answeredAt, overSince time.Duration
	reviewAt                    time.Duration // 0 if no review is due
	link                        linked.Link[end]
}

// counted is what one connect adds to the Totals.
type counted struct{ Relays, Certain, Audited uint8 }

// frameLog is a log with its place in the search for a peer, and in the ledger.
type frameLog struct {
	compare.Log
	searched int // records that have been looked up in the frame index
	room     int
}

// connects reports whether the end is a connect that takes part in pairing.
func (e *end) connects() bool { return !e.retired && e.Side == model.Connector }

// whole reports whether the end has every frame of its tunnel.
func (e *end) whole() bool { return e.logs[codec.Client].Unbroken() && e.logs[codec.Server].Unbroken() }

// inLossyCapture reports whether packets of any socket were lost during the end's life, other than by a late start.
func (e *end) inLossyCapture() bool { return e.auditor.timeline.Lossy(&e.Conn.Socket, e.Asked.Time) }

func (e *end) frameCount() int { return e.logs[codec.Client].Count() + e.logs[codec.Server].Count() }

// sealed reports whether nothing more can enter the provider here.
func (e *end) sealed() bool { return e.HungUp || e.Over && e.Conn.Drained[codec.Client] }

// waited reports whether a span has passed since a moment. If not, the end is reviewed when it has.
func (e *end) waited(span, since time.Duration) bool {
	t := e.auditor.timeline
	if e.auditor.phase != reading || t.Passed(span, since) {
		return true
	}
	e.reviewIn(since + span - t.Now())
	return false
}

// reviewIn has the end reviewed after a span, unless it will be sooner.
func (e *end) reviewIn(span time.Duration) {
	t := e.auditor.timeline
	if due := t.Now() + max(span, 1); e.reviewAt == 0 || due < e.reviewAt {
		e.reviewAt = due
		t.At(due, e)
	}
}

// reviewLater has the end reviewed at ever longer intervals since a moment.
func (e *end) reviewLater(since time.Duration) {
	e.reviewIn(max(settleTime, e.auditor.timeline.Now()-since))
}

// Lapsed implements clock.Lapsing. An end that was given up may have set its timer for a second clock, minutes ahead.
func (e *end) Lapsed() bool { return e.retired }

// Fire implements clock.Timer. It does whatever has become due for the end.
func (e *end) Fire() {
	if e.reviewAt == 0 || e.auditor.timeline.Now() < e.reviewAt || e.retired {
		return
	}
	e.reviewAt = 0
	e.identify()
	e.assign()
	e.resolve()
	if e.runChecks(); e.pair != nil {
		e.pair.review()
	} else if e.Side == model.Connector {
		e.reviewConnect()
	} else {
		e.reviewAccepted()
	}
}

// reviewConnect settles and retires a connect without a pair, as soon as nothing more can come.
func (e *end) reviewConnect() {
	a := e.auditor
	switch {
	case !e.Over:
		if e.set.size > 1 && !a.timeline.Passed(narrowingTime, e.born) {
			e.reviewLater(e.born)
		}
	case !e.waited(e.timeForPeer(), e.overSince):
	case e.set.state == unexplained:
	case e.assigned == nil && e.linger():
	case e.assigned == nil:
		e.retire()
	case e.set.state == assignedSurely || e.waited(3*peerCloseTimeout, e.overSince):
		// The rest of its burst has had time to show that it is this one that fits nothing.
		if e.settle(); e.contested() || a.anyConnect(e.assigned, func(c *end) bool { return !c.settled && (c.assigned == nil || c.fits(e.assigned)) }) || !e.assigned.Over && !e.waited(timeline.MaxOffset, e.overSince) {
			e.reviewLater(e.overSince)
		} else {
			e.retire()
		}
	}
}

// reviewAccepted does the same for the acceptor's end. One that is assigned to a connect is retired with it.
func (e *end) reviewAccepted() {
	if c := e.assigned; c != nil && (!c.fits(e) || c.settled && e.Over) {
		c.reviewIn(0)
	}
	switch {
	case !e.Over || !e.waited(e.timeForPeer(), e.overSince):
	case e.assigned != nil:
		e.settle()
	case e.auditor.mayBeWanted(e):
		if !e.auditor.anyConnect(e, (*end).lacksAnnouncement) {
			e.settle()
		}
		e.reviewLater(e.overSince)
	case !e.linger():
		e.retire()
	}
}

func (e *end) timeForPeer() time.Duration {
	if e.auditor.sawSide[e.Side^1] {
		return peerCloseTimeout
	}
	return settleTime
}

// linger reports whether an end is kept because a second clock could yet bring its other end, or explain its refusal.
// Most such ends have no other end in the capture, so only the latest are kept, unless the inputs' clocks are known to differ.
func (e *end) linger() bool {
	a := e.auditor
	worthKeeping := e.Answer == model.Connected && (e.frameCount() > 0 || e.Side == model.Acceptor && a.sawSide[model.Connector]) ||
		e.Side == model.Connector && e.refusalAwaitsTraffic() ||
		e.Side == model.Acceptor && !a.sawSide[model.Connector] && a.timeline.SeveralClocks() // Its caller knows its result better.
	if !a.mayWaitForSkew() || !worthKeeping || e.waited(timeline.MaxOffset, e.overSince) {
		return false
	}
	if !e.lingers && !a.timeline.SeveralClocks() {
		if a.lingering.Push(e); a.lingering.Len() > maxLingering {
			if oldest := a.lingering.Pop(); oldest.pair == nil && oldest.assigned == nil {
				oldest.retire()
			}
		}
	}
	e.lingers = true
	return true
}

// settle lets an end that is over be reported.
func (e *end) settle() {
	if e.settled || !e.Over {
		return
	}
	a, slot := e.auditor, e.Slot
	if e.Side == model.Connector {
		e.count()
		e.checkTiming()
	}
	e.finishChecks()
	e.settled = true
	a.observer.Settled(e.TunnelEnd)
	*a.ends.At(slot) = nil
	e.letGo()
}

// retire ends the end's part in pairing, and frees its logs.
func (e *end) retire() {
	if e.retired {
		return
	}
	e.settle()
	e.finishChecks()
	e.name = e.describe()
	e.retired = true
	e.link.Leave()
	e.auditor.withdraw(e)
	for sender := range e.logs {
		e.dropLog(&e.logs[sender])
	}
	if other := e.assigned; other != nil {
		other.retire()
	}
	e.assigned, e.pair, e.follows = nil, nil, nil
	e.letGo()
}

// letGo frees the model's end, which keeps its whole scope in memory.
func (e *end) letGo() {
	if e.settled && e.retired {
		e.TunnelEnd = nil
	}
}

// count brings the totals up to date with what is known of a connect.
func (e *end) count() {
	var now counted
	if pairing := e.pairing(); pairing != Unpaired && e.Answer == model.Connected {
		now.Relays = 1
		if pairing == Certain {
			now.Certain = 1
		}
		if e.pair != nil && e.pair.audited() || e.pair == nil && e.set.holdsOwn() {
			now.Audited = 1
		}
	}
	t := &e.auditor.totals
	t.Relays += uint64(now.Relays) - uint64(e.counted.Relays)
	t.Certain += uint64(now.Certain) - uint64(e.counted.Certain)
	t.Audited += uint64(now.Audited) - uint64(e.counted.Audited)
	e.counted = now
}
