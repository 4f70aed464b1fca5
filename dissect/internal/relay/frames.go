package relay

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

const (
	// maxUnpairedFrames bounds the frames that one direction of an end keeps while it has no pair. Past it,
	// the older half counts as lost.
	maxUnpairedFrames = 4096
	// openingFrames is how many frames an end keeps in any case, and shortLog how many when memory is spent.
	openingFrames = 32
	shortLog      = 4
)

// What an end and its pair take, for their owners to count. The Auditor counts the logs.
var (
	EndCost  = budget.SizeOf[end]() + budget.SizeOf[group]()
	PairCost = budget.SizeOf[pair]() + 2*budget.SizeOf[compare.Recent]()

	recordCost = budget.SizeOf[compare.Record]()
)

// WantsDigests reports whether an open end's next frames will be compared.
func (a *Auditor) WantsDigests(m *model.TunnelEnd) bool {
	e := a.end(m)
	return e != nil && e.keepsFrames()
}

// keepsFrames keeps only the first ones in a capture that has not shown the other kind of socket.
func (e *end) keepsFrames() bool {
	if e.retired || e.otherSideInSight() {
		return !e.retired
	}
	logged := e.frameCount()
	return logged < openingFrames || logged < maxUnpairedFrames/4 && !e.auditor.timeline.Passed(2*settleTime, e.born)
}

func (e *end) otherSideInSight() bool {
	return e.auditor.sawSide[e.Side^1] || e.auditor.timeline.SeveralClocks()
}

// Relayed logs an inner frame. It implements model.TunnelEvents, like the next two.
func (a *Auditor) Relayed(m *model.TunnelEnd, f *model.Frame) {
	e, w := a.end(m), leaving
	e.inheritLosses()
	if e.Enters(f.Sender) {
		e.heard, w = f.At.Time, entering
	}
	if !e.keepsFrames() || f.Sight == model.Unsized {
		e.addGap(f.Sender, f.At.Time)
		return
	}
	var r compare.Record
	if r.Set(f, a.timeline.Now()); f.Sight == model.Optional && w == leaving {
		a.index.add(&r, leaving, nil)
		e.addGap(f.Sender, f.At.Time)
		return
	}
	if entry := a.index.add(&r, w, e); entry != nil && e.direction(f.Sender) == nil {
		e.follow(entry)
	}
	if e.logs[f.Sender].Len() >= shortLog {
		e.makeRoom(f.Sender, f.At)
	}
	e.add(f.Sender, &r)
}

// Strayed counts a frame, since its duplicate in a known tunnel would otherwise seem rare.
func (a *Auditor) Strayed(by codec.Role, f *model.Frame) {
	var r compare.Record
	r.Set(f, a.timeline.Now())
	a.index.add(&r, [...]way{codec.Client: entering, codec.Server: leaving}[by], nil)
}

// FramesLost marks a gap up to the socket's latest frame.
func (a *Auditor) FramesLost(m *model.TunnelEnd, sender codec.Role) {
	a.end(m).addGap(sender, m.Conn.Losses.LastFrame(outerSender(m, sender)))
}

// outerSender returns who sends an inner party's frames on an end's socket.
func outerSender(e *model.TunnelEnd, sender codec.Role) codec.Role {
	if e.Enters(sender) {
		return codec.Client
	}
	return codec.Server
}

// inheritLosses marks the socket's losses in the logs. Doing so on use keeps a gap from costing time for every tunnel.
func (e *end) inheritLosses() {
	if e.Conn.Losses.AnySince(e.synced) {
		e.markLosses()
	}
}

func (e *end) markLosses() {
	losses, since := e.Conn.Losses, e.synced
	e.synced = losses.Mark()
	for _, sender := range [...]codec.Role{codec.Client, codec.Server} {
		if outer := outerSender(e.TunnelEnd, sender); losses.Since(since, outer) {
			e.addGap(sender, losses.WholeFrom(outer))
		}
	}
}

func (e *end) addGap(sender codec.Role, until int64) {
	switch {
	case e.retired || !e.Carries(sender):
	case e.logs[sender].ExtendGap(until):
		e.logChanged(sender)
	default:
		e.add(sender, new(compare.Gap(until)))
	}
}

// add appends a record to a log.
func (e *end) add(sender codec.Role, r *compare.Record) {
	a, l := e.auditor, &e.logs[sender]
	if l.Cap() == 0 {
		a.spareLogs.Provide(&l.Queue)
	}
	l.Add(r)
	if a.frames++; l.Cap() != l.room {
		a.countLog(l)
	}
	e.logChanged(sender)
}

// logChanged has a log compared, or searched for a peer.
func (e *end) logChanged(sender codec.Role) {
	if d := e.direction(sender); d != nil {
		d.run()
	} else if e.auditor.sawSide[e.Side^1] {
		e.reviewIn(settleTime)
	}
}

// direction returns nil while nothing compares a party's frames at this end.
func (e *end) direction(sender codec.Role) *direction {
	if e.pair == nil || e.pair.directions[sender].entry == nil {
		return nil
	}
	return &e.pair.directions[sender]
}

// makeRoom takes a log of shortLog frames or more, and halves it if it is too long, for its own sake or for that of all.
func (e *end) makeRoom(sender codec.Role, at reassembly.Position) {
	a, l := e.auditor, &e.logs[sender]
	overall := e.overLimit(l)
	if !overall && (l.Len() < maxUnpairedFrames || e.direction(sender) != nil) {
		return
	}
	if e.direction(sender) == nil {
		if e.identify(); e.direction(sender) != nil {
			return
		}
	}
	a.frames -= l.Len() / 2
	l.Halve()
	a.trim(l)
	if e.direction(sender) != nil || overall && a.sawSide[e.Side^1] {
		a.observer.LimitReached(FrameLimit, e.TunnelEnd, at)
	}
}

// overLimit reports whether a log has to make room for the sake of all. In a capture that has not shown the other kind
// of socket it will hardly be compared, so it goes a step earlier.
func (e *end) overLimit(l *frameLog) bool {
	a := e.auditor
	memory, idle := a.options.Memory, !e.otherSideInSight()
	if l.Len() >= openingFrames {
		return a.frames >= a.options.MaxFrames || memory.Full() || idle && !memory.Roomy()
	}
	return memory.Spent() || idle && memory.Full()
}

// countLog brings the ledger up to date with a log's storage. Most of that is usually empty, so it counts as a list.
func (a *Auditor) countLog(l *frameLog) {
	a.options.Memory.AddList((l.Cap() - l.room) * recordCost)
	l.room = l.Cap()
}

// trim frees a log's unused storage if memory is short.
func (a *Auditor) trim(l *frameLog) {
	if l.room > shortLog && !a.options.Memory.Roomy() {
		l.Shrink()
		a.countLog(l)
	}
}

func (e *end) dropLog(l *frameLog) {
	e.auditor.frames -= l.Len()
	e.auditor.spareLogs.Empty(&l.Queue)
	e.auditor.countLog(l)
}

// givenUp reports whether a loss or a limit has closed the end, so that its tunnel may go on.
func (e *end) givenUp() bool {
	return e.Over && e.Outcome == scope.Unknown && e.Cause != model.AcceptScopeFinished
}

// entryCaptured says whether every frame that entered at this end before a packet is in its log, or marked as a gap.
func (e *end) entryCaptured(before timeline.Stamp) timeline.Answer {
	t := e.auditor.timeline
	slack, related := t.Slack(e.At(e.Asked), before)
	until := before.Time + slack
	switch {
	case e.HungUp, e.sealed() && e.strays == e.Conn.Strays:
		return timeline.Yes
	case !related, e.givenUp():
		return timeline.No
	case e.Over && e.knownUntil > until:
		return timeline.Yes
	// Frames that cross the end of a scope are in no log, though the provider may still forward them.
	case e.Over && e.strays != e.Conn.Strays, e.Conn.Losses.Since(e.synced, codec.Client):
		return timeline.No
	}
	captured := t.Captured(&e.Conn.Socket, codec.Client, min(max(e.heard+1, e.Asked.Time), until), until)
	if captured == timeline.Unknown && e.Over && t.Lossy(&e.Conn.Socket, before.Time) {
		return timeline.No
	}
	return captured
}
