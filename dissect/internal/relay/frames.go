package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

const (
	// maxLoose bounds the frames that one direction of an end keeps while it has no pair.
	maxLoose = 4096
	// openingFrames is how many frames an end keeps in any case.
	openingFrames = 32
	// maxChecks bounds the questions that wait on one end.
	maxChecks = 256
)

func (e *End) way(sender codec.Role) way {
	if Side(sender) == e.side {
		return entering
	}
	return leaving
}

// WantsDigests reports whether the end's next frames will be compared. In a capture that has not shown the other kind
// of socket, only the first ones are kept.
func (e *End) WantsDigests() bool {
	a := e.auditor
	logged := e.logs[codec.Client].count + e.logs[codec.Server].count
	young := logged < openingFrames || logged < maxLoose/4 && !a.clock.Passed(2*clock.Settle, e.born)
	return e.search != retired && (young || a.sawSide[e.side^1] || a.timeline.SeveralClocks())
}

// Log takes an inner frame. The digest covers all of it, and is 0 if part was not captured.
func (e *End) Log(sender codec.Role, f Frame, digest uint64, sight Sight) {
	a, w := e.auditor, e.way(sender)
	e.inheritLosses()
	if w == entering {
		e.heard = f.At.Time
	}
	switch {
	case !e.WantsDigests() || sight == Unsized:
		e.pushGap(sender, f.At.Time)
		return
	case sight == Optional && w == leaving:
		a.MayHaveLeft(sender, f, digest)
		e.pushGap(sender, f.At.Time)
		return
	}
	r := record{Frame: f, key: keyOf(sender, digest), logged: a.clock.Now()}
	if sight == Optional {
		r.standing = optional
	}
	a.sightings.add(&r, w, e)
	e.makeRoom(sender, f.At)
	e.push(sender, &r)
}

// MayHaveLeft takes a leaving frame that goes into no log. Without it, its twin in another tunnel would seem rare.
func (a *Auditor) MayHaveLeft(sender codec.Role, f Frame, digest uint64) {
	a.sightings.add(&record{Frame: f, key: keyOf(sender, digest)}, leaving, nil)
}

func keyOf(sender codec.Role, digest uint64) uint64 {
	if digest == 0 {
		return 0
	}
	return mix(digest, uint64(sender)) | 1
}

// inheritLosses marks the socket's losses in the logs. Doing so on use keeps a gap from costing time for every tunnel.
func (e *End) inheritLosses() {
	losses, since := e.Socket.Losses, e.synced
	if !losses.AnySince(since) {
		return
	}
	e.synced = losses.Mark()
	if p := e.pair; p != nil && e.side == Acceptor && since == e.opening {
		p.reconsider()
	}
	if losses.Since(since, codec.Client) {
		e.pushGap(codec.Role(e.side), losses.WholeFrom(codec.Client))
	}
	if losses.Since(since, codec.Server) {
		e.pushGap(codec.Role(e.side).Peer(), losses.WholeFrom(codec.Server))
	}
}

// Lose says that any number of a party's inner frames may have gone by unseen on this socket, up to its latest frame.
func (e *End) Lose(sender codec.Role) {
	outer := codec.Client
	if e.way(sender) == leaving {
		outer = codec.Server
	}
	e.pushGap(sender, e.Socket.Losses.LastFrame(outer))
}

func (e *End) pushGap(sender codec.Role, until int64) {
	e.push(sender, &record{Frame: Frame{At: reassembly.Position{Time: until}}, standing: gap})
}

func (e *End) push(sender codec.Role, r *record) {
	if e.search == retired || e.start == oneChannel && sender != e.channel {
		return
	}
	l := &e.logs[sender]
	if all := l.All(); r.standing == gap && len(all) > 0 && all[len(all)-1].standing == gap {
		all[len(all)-1].At.Time = max(all[len(all)-1].At.Time, r.At.Time)
		return
	}
	l.push(r, &e.auditor.spareLogs)
	e.auditor.frames++
	e.auditor.countLog(l)
	if l.leg != nil {
		l.leg.compare(patiently)
		return
	}
	e.auditor.loose.add(r.key, e.way(sender), e)
	if e.auditor.sawSide[e.side^1] {
		e.reviewIn(clock.Settle)
	}
}

// makeRoom turns the older half of a long log into a gap.
func (e *End) makeRoom(sender codec.Role, at reassembly.Position) {
	a, l := e.auditor, &e.logs[sender]
	overall := e.overLimit(l)
	if !overall && (l.leg != nil || l.Len() < maxLoose) {
		return
	}
	if l.leg == nil && a.pairByContent(e) {
		return
	}
	for range l.Len() / 2 {
		e.unindex(sender, l.head())
		l.pop(0)
		a.frames--
	}
	a.trim(l)
	oldest := l.head()
	e.unindex(sender, oldest)
	oldest.standing, oldest.key = gap, 0
	if l.leg != nil || overall && a.sawSide[e.side^1] {
		a.observer.LimitReached(FrameLimit, e, at)
	}
}

func (e *End) unindex(sender codec.Role, r *record) {
	if e.logs[sender].leg == nil {
		e.auditor.loose.remove(r.key, e.way(sender), e)
	}
}

// attach hands a log to a leg, or with nil lets its frames loose again.
func (e *End) attach(sender codec.Role, to *leg) {
	l := &e.logs[sender]
	e.auditor.frames, l.kept = e.auditor.frames+l.kept, 0
	for i := range l.All() {
		if key := l.All()[i].key; to == nil {
			e.auditor.loose.add(key, e.way(sender), e)
		} else {
			e.auditor.loose.remove(key, e.way(sender), e)
		}
	}
	l.leg = to
}

func (e *End) dropLog(sender codec.Role) {
	l := &e.logs[sender]
	for i := range l.All() {
		e.unindex(sender, &l.All()[i])
	}
	e.auditor.frames -= l.Len()
	e.auditor.spareLogs.Empty(&l.records)
	l.kept = 0
	e.auditor.countLog(l)
	if l.leg != nil {
		e.auditor.spareRecents.Empty(&l.leg.recent)
	}
	l.leg = nil
}

// entryKnownUntil reports whether every frame that entered at this end before a packet is in its log, or marked as lost.
func (e *End) entryKnownUntil(at reassembly.Position) bool {
	slack, related := e.auditor.slack(e.asked, at)
	until := e.knownUntil
	if e.life == open || e.silentSinceFinish() {
		until = e.Socket.clientKnownUntil()
	}
	return e.sealed || related && until > at.Time+slack
}

// silentSinceFinish reports whether the connector's socket shows that no frame crossed a connect's finish.
func (e *End) silentSinceFinish() bool {
	return e.side == Connector && e.outcome == scope.Closed && e.strays == e.Socket.Strays && !e.Socket.Losses.Since(e.synced, codec.Client)
}

// Undelivered returns the oldest frame that entered the provider at this end and, though the socket where it has to
// leave is in the capture, has not left. Losses on that socket are the caller's to weigh.
func (e *End) Undelivered() (Frame, bool) {
	l := &e.logs[e.side]
	if l.leg != nil {
		return l.leg.undelivered()
	}
	if e.search != seeking || !l.unbroken() || !e.auditor.amongCandidates(e) {
		return Frame{}, false
	}
	for i := range l.All() {
		r := &l.All()[i]
		if h := e.auditor.loose.holders(r.key); r.standing == due && h[leaving].copies < h[entering].copies {
			return r.Frame, true
		}
	}
	return Frame{}, false
}

// entryCheck is a question about a frame that left the provider.
type entryCheck struct {
	key    uint64
	asked  time.Duration
	answer func(seenEntering bool)
}

// PeerInSight reports whether the capture may have the socket where the frames that leave here entered.
func (e *End) PeerInSight() bool {
	return e.search == paired || e.search != retired && (e.auditor.sawSide[e.side^1] || e.auditor.timeline.SeveralClocks())
}

// CheckEntry finds out, in due course, whether the frame that has just left the provider here was also followed where it
// entered. The answer comes before Owner.Settled.
func (e *End) CheckEntry(sender codec.Role, answer func(seenEntering bool)) {
	check := entryCheck{asked: e.auditor.clock.Now(), answer: answer}
	if l := &e.logs[sender]; l.Len() > 0 {
		check.key = l.All()[l.Len()-1].key
	}
	expected := e.side == Connector || e.PeerInSight() || e.auditor.patient()
	if e.search != seeking && !e.awaitsLateEntry() || !expected || len(e.checks) == maxChecks {
		answer(e.seenEntering(check.key))
		return
	}
	e.checks = append(e.checks, check)
	e.reviewIn(clock.Settle)
}

// awaitsLateEntry reports whether a frame has left here that its entry, where no rule is applied, has yet to account for.
func (e *End) awaitsLateEntry() bool {
	l := e.logs[e.side^1].leg
	return l != nil && l.entry.start != fromItsRequest && l.left().Len() > 0
}

func (e *End) seenEntering(key uint64) bool {
	if e.pair != nil {
		l := &e.pair.legs[e.side^1]
		entry := l.entry
		s := e.auditor.sightings.find(key)
		crossed := s != nil && s.copies[entering] == 1 && s.source != entry
		return entry != nil && (entry.start == fromItsRequest || crossed || l.disturbed())
	}
	return e.claim != nil || key != 0 && e.auditor.loose.holders(key)[entering].copies > 0
}

func (e *End) runChecks() {
	if len(e.checks) == 0 {
		return
	}
	wait := 2 * clock.Settle // A connect may be answered just after the frame, and is paired only then.
	switch {
	case e.auditor.patient():
		wait = reach
	case e.search != seeking:
	case !e.PeerInSight():
		wait = clock.Settle
	}
	if last := e.checks[len(e.checks)-1].asked; (e.search == seeking || e.awaitsLateEntry()) && !e.auditor.passed(wait, last) {
		e.reviewIn(last + wait - e.auditor.clock.Now())
		return
	}
	e.finishChecks()
}

func (e *End) finishChecks() {
	checks := e.checks
	e.checks = nil
	for _, c := range checks {
		c.answer(e.seenEntering(c.key))
	}
}
