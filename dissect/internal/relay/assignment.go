package relay

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
)

const (
	// maxReassigned bounds the announcements that are reassigned to make room for one connect.
	maxReassigned = 256
	// maxMeasured bounds the frames that are looked at to find the tunnel of a group that went wrong.
	maxMeasured = 1 << 18
)

// assign keeps up one assignment of announcements to connects in which no tunnel has a difference. It proves that there is
// such an assignment, and says nothing about which tunnel is which, unless a connect has one candidate.
func (e *end) assign() {
	if !e.connects() || e.pair != nil || !e.wantsAnnouncement() || !e.waited(settleTime, e.answeredAt) {
		return
	}
	narrowing := e.Over && !e.settled || !e.auditor.timeline.Passed(narrowingTime, e.born)
	if e.set.state == explained || e.assigned != nil && !narrowing && e.fits(e.assigned) {
		e.pairIfSure()
		return
	}
	was := e.peer()
	e.unassign()
	var search search
	found := search.assign(e)
	e.set = search.first
	switch {
	case !found && search.exhaustive():
		e.set.state, e.group.contested = unexplained, e
	case !found:
		e.set.state = unverified
	case e.set.closed && search.onlyLikely && e.guessed == 0 && (e.Answer == model.Connected || !e.auditor.anyConnect(e.assigned, e.rivals)):
		e.set.state = assignedSurely
	default:
		e.set.state = assignedAmong
	}
	e.tellPeer(was)
	e.pairIfSure()
}

// rivals reports whether another connect fits the announcement that this one is assigned.
func (e *end) rivals(other *end) bool { return other != e && other.fits(e.assigned) }

func (e *end) unassign() {
	if other := e.assigned; other != nil {
		other.assigned, e.assigned = nil, nil
	}
}

// displace takes a connect's announcement from it, and has it look for another.
func (e *end) displace() {
	was := e.peer()
	e.unassign()
	e.set.state = unverified
	e.tellPeer(was)
	e.reviewIn(settleTime)
}

// tellPeer follows a change to a connect's assignment.
func (e *end) tellPeer(was *end) {
	if now := e.peer(); now != was && !e.settled {
		if was != nil {
			e.auditor.observer.Unpaired(e.TunnelEnd, was.TunnelEnd)
		}
		if now != nil {
			e.auditor.observer.Paired(e.TunnelEnd, now.TunnelEnd)
		}
	}
	if !e.settled {
		e.count()
	}
}

// pairIfSure starts to compare a connect with its only candidate. That uses their logs up, so it waits until content is
// unlikely to say otherwise, as it would on a second clock.
func (e *end) pairIfSure() {
	if e.set.state != assignedSurely || e.settled {
		return
	}
	a, announcement := e.auditor, e.assigned
	agreed := min(e.frameCount(), announcement.frameCount())
	switch {
	case e.set.size == 1 && !a.mayWaitForSkew():
	case agreed >= openingFrames:
	case e.Over && e.waited(peerCloseTimeout, e.overSince):
	case e.set.size == 1 && agreed > 1 && e.waited(narrowingTime, e.born):
	default:
		return
	}
	astray := e.fitsAnotherDaemon()
	if astray && !e.Over {
		return
	}
	// A rival gives way only on the guess that this connect went where it should.
	e.takeOnAGuess(announcement, func(rival *end) bool {
		return (astray || rival.Answer == model.Denied) && rival.assigned == nil && rival.fits(announcement)
	})
	a.join(e, announcement, byExclusion, 1)
}

// takeOnAGuess notes, on each other connect that may own an announcement and passes a test, that it loses that on a guess.
func (e *end) takeOnAGuess(announcement *end, loses func(rival *end) bool) {
	e.auditor.anyConnect(announcement, func(rival *end) bool {
		if rival != e && loses(rival) {
			rival.guessed++
		}
		return false
	})
}

// search looks for an augmenting path.
type search struct {
	visited []*end
	// first is the set of the connect at which the search began, and onlyLikely says that it got its only likely candidate.
	first      candidateSummary
	onlyLikely bool
	open       bool // a connect on the way has an unseen candidate
}

// exhaustive reports whether a search that failed has tried every assignment that there could be.
func (s *search) exhaustive() bool { return !s.open && len(s.visited) < maxReassigned }

func (s *search) assign(connect *end) bool {
	candidates, summary := connect.candidates()
	isFirst := len(s.visited) == 0
	s.open = s.open || !summary.closed
	var best *end
	var taken []*end
	bestRank, likely := 0, 0
	for i, e := range candidates {
		holder := e.assigned
		if i < summary.likely && (holder == nil || holder.set.state != assignedSurely || holder.Answer != model.Connected) {
			likely++
		}
		switch {
		case holder == connect || !connect.fits(e):
		case holder != nil && holder.fits(e):
			taken = append(taken, e)
		default:
			rank := imbalance(connect, e)
			if i >= summary.likely {
				rank += 1 << 30
			}
			if best == nil || rank < bestRank {
				best, bestRank = e, rank
			}
		}
	}
	if isFirst {
		s.first, s.onlyLikely = summary, likely == 1 && best != nil && bestRank < 1<<30
	}
	if best != nil && best.assigned != nil {
		best.assigned.displace()
	}
	for i := 0; best == nil && i < len(taken); i++ {
		if s.vacate(taken[i]) {
			best = taken[i]
		}
	}
	// If any connect on the way has to go without, it is a denial that is in doubt.
	if best == nil && isFirst && connect.Answer == model.Connected {
		if i := slices.IndexFunc(s.visited, (*end).takenButDenied); i >= 0 {
			s.visited[i].assigned.displace()
			*s = search{}
			defer func() { s.onlyLikely = false }()
			return s.assign(connect)
		}
	}
	if best != nil {
		connect.unassign()
		connect.assigned, best.assigned = best, connect
	}
	return best != nil
}

func (e *end) takenButDenied() bool {
	return e.Answer == model.Connected && e.assigned != nil && e.assigned.Answer == model.Denied
}

// vacate finds another announcement for the connect that has this one.
func (s *search) vacate(announcement *end) bool {
	if len(s.visited) >= maxReassigned || slices.Contains(s.visited, announcement) {
		return false
	}
	s.visited = append(s.visited, announcement)
	holder := announcement.assigned
	was := holder.peer()
	if !s.assign(holder) {
		return false
	}
	holder.set.state = assignedAmong
	holder.tellPeer(was)
	return true
}

// imbalance counts the frames that only one of two ends has.
func imbalance(connect, announcement *end) (n int) {
	for sender := range connect.logs {
		difference := connect.logs[sender].Count() - announcement.logs[sender].Count()
		n += max(difference, -difference)
	}
	return n
}

// resolve deals with a connect that no assignment has room for. Unless a second clock explains that, some tunnel of its
// group has a difference, or was never announced.
func (e *end) resolve() {
	if !e.connects() || e.pair != nil || e.set.state != unexplained {
		return
	}
	a := e.auditor
	// Content may yet identify it, and then says more exactly what went wrong.
	long := max(e.logs[codec.Client].Len(), e.logs[codec.Server].Len()) > maxUnpairedFrames/2
	// Until a file on another clock has had its time, a misrouted connect is not paired with what may be a candidate here.
	ended := e.Over && !a.timeline.SeveralClocks() && e.waited(peerCloseTimeout, e.overSince)
	due := long || !a.mayWaitForSkew() && e.set.size <= 1 || ended || e.waited(timeline.MaxOffset, e.answeredAt)
	s := a.acceptScopes.of(e)
	if !due || !long && s != nil && !e.clockKnown(s.Conn, e.answeredAt) {
		e.reviewLater(e.answeredAt)
		return
	}
	var search search
	if search.assign(e) || !search.exhaustive() {
		e.set.state = unverified
		e.reviewIn(settleTime)
		return
	}
	group := []*end{e}
	for _, announcement := range search.visited {
		group = append(group, announcement.assigned)
	}
	tied := s != nil && a.timeline.Tied(&e.Conn.Socket, &s.Conn.Socket)
	if s != nil && (!tied || e.set.size == 0) && slices.ContainsFunc(group, (*end).fitsOutOfTurn) {
		if !tied {
			a.timeline.Split()
		}
		e.set.state, e.set.closed = unverified, false
		return
	}
	if e.set.state = explained; e.Answer == model.Connected {
		a.pairClosest(e, group)
	} else {
		e.resolveDenial()
	}
}

// resolveDenial lets a denial stand unexplained only if it fits no announcement, whichever connect has that.
func (e *end) resolveDenial() {
	switch candidates, _ := e.candidates(); {
	case e.guessed > 0 || slices.ContainsFunc(candidates, e.fits):
		e.set.state = unverified
	case len(candidates) == 1 && !e.auditor.anyConnect(candidates[0], func(other *end) bool { return other != e }):
		e.auditor.join(e, candidates[0], byExclusion, 1)
	}
}

// clockKnown reports whether it is as well known as it will be that a connect and another socket are on one clock.
func (e *end) clockKnown(other *model.Conn, since time.Duration) bool {
	a := e.auditor
	return !a.mayWaitForSkew() || a.timeline.Tied(&e.Conn.Socket, &other.Socket) || e.waited(timeline.MaxOffset, since)
}

// fitsOutOfTurn reports whether a connect fits an announcement that has no connect, and that only time rules out.
func (e *end) fitsOutOfTurn() bool {
	a, members, spare := e.auditor, e.group.members[model.Acceptor], 0
	if a.orphaned[e.Mode%orphanSlots] || len(members) > maxScanned {
		return true
	}
	for _, m := range members {
		if !m.spare() || !e.mayCall(m.end) || e.inTurn(m.end) || a.anyConnect(m.end, func(c *end) bool { return c.assigned == nil }) {
			continue
		}
		if e.Answer == model.Denied && m.wasCalled() {
			continue
		}
		alike := e.logs[codec.Client].BeginsLike(&m.logs[codec.Client].Log) && e.logs[codec.Server].BeginsLike(&m.logs[codec.Server].Log)
		alike = alike && (!m.Over || e.logs[codec.Server].Intact() <= m.logs[codec.Server].Count() || !m.whole())
		if e.set.size == 0 || alike && (m.Answer == model.Connected || e.Answer == model.Denied) {
			spare++
		}
	}
	return spare > e.group.unanswered
}

// lacksAnnouncement reports whether a connect was connected, and has not been assigned one.
func (e *end) lacksAnnouncement() bool { return e.Answer == model.Connected && e.assigned == nil }

// mismatch is two ends that differ, and how unlikely it is that they are one tunnel all the same.
type mismatch struct {
	connect, announcement *end
	wanted                int // 1 if another connect fits the announcement as it is
	compare.Distance
}

func closer(x, y mismatch) int {
	return cmp.Or(cmp.Compare(x.Faults+3*x.wanted, y.Faults+3*y.wanted), cmp.Compare(x.LeftOver, y.LeftOver), cmp.Compare(x.Delay, y.Delay))
}

// pairClosest locates the difference in a group that has one connect too many, by pairing the two ends that come closest.
func (a *Auditor) pairClosest(unassigned *end, group []*end) {
	mismatches := a.mismatches(group)
	slices.SortStableFunc(mismatches, closer)
	// Any one of them that went to another daemon would leave room for the rest.
	rivalMisrouted := slices.ContainsFunc(group[1:], (*end).fitsAnotherDaemon)
	for _, m := range mismatches {
		if m.announcement.assigned != nil && !new(search).vacate(m.announcement) {
			continue
		}
		_, summary := m.connect.candidates()
		why := byLeastDifference
		// An announcement that nobody fits shows a difference, which may be all that leaves this connect without one.
		otherFault := func(o mismatch) bool { return o.wanted == 0 && !o.connect.connectedBefore(o.announcement) }
		if rivalMisrouted || unassigned.fitsAnotherDaemon() || unassigned.mayFollowMisroute() ||
			m.connect.connectedBefore(m.announcement) && slices.ContainsFunc(mismatches, otherFault) {
			why = byGuess
		}
		m.connect.takeOnAGuess(m.announcement, func(rival *end) bool { return len(mismatches) > 1 || rival.Answer == model.Denied })
		if a.join(m.connect, m.announcement, why, summary.likely+m.connect.guessed); m.connect != unassigned {
			unassigned.set.state = unverified
			unassigned.assign()
			unassigned.resolve()
		}
		return
	}
	if len(mismatches) == 0 && !rivalMisrouted {
		unassigned.reportUnannounced()
	}
}

func (a *Auditor) mismatches(group []*end) (found []mismatch) {
	measured := 0
	for _, connect := range group {
		candidates, summary := connect.candidates()
		for i, e := range candidates {
			if measured++; measured > maxMeasured {
				return found
			}
			if connect.Answer != model.Connected || connect.fits(e) {
				continue
			}
			m := mismatch{connect: connect, announcement: e}
			if a.anyConnect(e, func(other *end) bool { measured++; return other.Answer == model.Connected && other.fits(e) }) {
				m.wanted = 1
			}
			if i >= summary.likely {
				m.Faults++
			}
			if connect.connectedBefore(e) {
				m.Faults++
			}
			for sender, ends := range [...][2]*end{codec.Client: {connect, e}, codec.Server: {e, connect}} {
				entry, exit := ends[0], ends[1]
				m.Add(&entry.logs[sender].Log, &exit.logs[sender].Log, func(in, out *compare.Record) bool {
					return a.timeline.Before(exit.At(out.At), entry.At(in.At)) == timeline.Yes
				})
				measured += exit.logs[sender].Len()
			}
			found = append(found, m)
		}
	}
	return found
}

// mayFollowMisroute reports whether another daemon has taken a connection of a connect's burst that no connect accounts
// for. If that was misrouted, each of the others may have been left with its neighbour's announcement.
func (e *end) mayFollowMisroute() bool {
	return e.inBurst(func(m *end) bool {
		return m.free() && m.assigned == nil && m.Answer == model.Connected && e.misroutedTo(m)
	})
}

// inBurst reports whether an announcement from about the time of a connect passes a test.
func (e *end) inBurst(test func(announcement *end) bool) bool {
	return e.group != nil && e.announcedSince(e.Asked.Time-int64(plausibleDelay), test)
}

// announcedSince reports whether one of the first announcements between a time and a connect's answer passes a test.
func (e *end) announcedSince(from int64, test func(announcement *end) bool) bool {
	near := e.auditor.between(e.group, model.Acceptor, from, e.Answered.Time)
	return slices.ContainsFunc(near[:min(len(near), maxScanned)], func(m member) bool { return test(m.end) })
}

// fitsAnotherDaemon reports whether a connect may have been misrouted, in frames too common to prove it.
func (e *end) fitsAnotherDaemon() bool {
	return e.announcedSince(e.Asked.Time, func(m *end) bool {
		return m.free() && m.assigned == nil && e.misroutedTo(m) && e.inTurn(m) && e.fits(m)
	})
}
