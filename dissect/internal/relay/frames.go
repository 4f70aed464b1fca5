package relay

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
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
	PairCost = budget.SizeOf[pair]()

	recordCost = budget.SizeOf[compare.Record]()
)

// WantsDigests reports whether an open end's next frames will be compared.
func (a *Auditor) WantsDigests(m *model.TunnelEnd) bool {
	e := a.end(m)
	return e != nil && e.keepsFrames()
}

// keepsFrames keeps only the first ones in a capture that has not shown the other kind of socket.
func (e *end) keepsFrames() bool {
	logged := e.frameCount()
	young := logged < openingFrames || logged < maxUnpairedFrames/4 && !e.auditor.timeline.Passed(2*settleTime, e.born)
	return !e.retired && (young || e.otherSideInSight())
}

func (e *end) otherSideInSight() bool {
	return e.auditor.sawSide[e.Side^1] || e.auditor.timeline.SeveralClocks()
}

// Relayed logs an inner frame. It implements model.TunnelEvents, like the next two.
func (a *Auditor) Relayed(m *model.TunnelEnd, f *model.Frame) {
	r := compare.RecordOf(f, a.timeline.Now())
	e, w := a.end(m), leaving
	e.inheritLosses()
	if e.Enters(f.Sender) {
		e.heard, w = f.At.Time, entering
	}
	switch {
	case !e.keepsFrames() || f.Sight == model.Unsized:
		e.addGap(f.Sender, f.At.Time)
	case f.Sight == model.Optional && w == leaving:
		a.index.add(&r, leaving, nil)
		e.addGap(f.Sender, f.At.Time)
	default:
		if entry := a.index.add(&r, w, e); entry != nil && e.direction(f.Sender) == nil {
			e.follow(entry)
		}
		e.makeRoom(f.Sender, f.At)
		e.write(f.Sender, func(l *frameLog) { l.Add(&r) })
	}
}

// Strayed counts a frame, since its duplicate in a known tunnel would otherwise seem rare.
func (a *Auditor) Strayed(by codec.Role, f *model.Frame) {
	r := compare.RecordOf(f, a.timeline.Now())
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
	losses, since := e.Conn.Losses, e.synced
	if !losses.AnySince(since) {
		return
	}
	e.synced = losses.Mark()
	for _, sender := range [...]codec.Role{codec.Client, codec.Server} {
		if outer := outerSender(e.TunnelEnd, sender); losses.Since(since, outer) {
			e.addGap(sender, losses.WholeFrom(outer))
		}
	}
}

func (e *end) addGap(sender codec.Role, until int64) {
	if !e.retired && e.Carries(sender) {
		e.write(sender, func(l *frameLog) { l.AddGap(until) })
	}
}

// write changes a log, and has it compared, or searched for a peer.
func (e *end) write(sender codec.Role, change func(*frameLog)) {
	a, l := e.auditor, &e.logs[sender]
	a.spareLogs.Provide(&l.Queue)
	before := l.Len()
	change(l)
	a.frames += l.Len() - before
	a.countLog(l)
	if d := e.direction(sender); d != nil {
		d.run()
	} else if a.sawSide[e.Side^1] {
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

// makeRoom halves a log that is too long, for its own sake or for that of all.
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
	if l.Len() < shortLog {
		return false
	}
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

// entryCaptured says whether every frame that entered at this end before a packet is in its log, or marked as a gap.
func (e *end) entryCaptured(before timeline.Stamp) timeline.Answer {
	t := e.auditor.timeline
	slack, related := t.Slack(e.At(e.Asked), before)
	until := before.Time + slack
	switch {
	case e.HungUp, e.sealed() && e.strays == e.Conn.Strays:
		return timeline.Yes
	case !related:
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
