package relay

import (
	"cmp"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
)

// maxScanned bounds the ends that are looked at for one connect or announcement. Past it, only content pairs them.
const maxScanned = 2048

// group holds the ends with one mode, by side and in order of time.
type group struct {
	members     [2][]member
	withdrawn   [2]int
	longestWait int64 // of a connect for its answer
	unanswered  int   // connects
	// forgotten is when the latest announcement came that was retired while a connect had no answer.
	forgotten int64
	contested *end // the latest connect that no assignment had room for
}

type member struct {
	asked int64
	*end
}

// free reports whether the end may still be paired.
func (e *end) free() bool { return !e.retired && e.pair == nil }

func (a *Auditor) nominate(e *end) {
	if e.Mode == 0 {
		return
	}
	g := a.groups[e.Mode]
	if g == nil {
		g = &group{}
		a.groups[e.Mode] = g
	}
	e.group, g.members[e.Side] = g, append(g.members[e.Side], member{e.Asked.Time, e})
	members := g.members[e.Side]
	for i := len(members) - 1; i > 0 && i >= len(members)-maxScanned && members[i-1].asked > e.Asked.Time; i-- {
		members[i], members[i-1] = members[i-1], members[i]
	}
	if e.Side == model.Connector {
		g.unanswered++
		e.set.forgotten = a.latestRetired >= e.Asked.Time // Its socket was read late.
	}
}

// withdraw takes a retired end out of its group, in bulk so that the cost per end is constant. A connect that could have
// had it gets a candidate that was not seen.
func (a *Auditor) withdraw(e *end) {
	g := e.group
	switch {
	case g == nil:
		return
	case e.Side == model.Connector && e.Answer == model.Unanswered && !e.Over:
		g.unanswered--
	case e.Side == model.Acceptor && e.pair == nil && a.phase == reading:
		a.latestRetired = max(a.latestRetired, e.Asked.Time)
		if e.assigned == nil && !e.forsaken {
			a.orphaned[e.Mode%orphanSlots] = true
		}
		unseen := a.anyConnect(e, func(c *end) bool {
			c.set.forgotten = c.set.forgotten || c.assigned == nil || c.fits(e)
			return false
		})
		if unseen || g.unanswered > 0 {
			g.forgotten = max(g.forgotten, e.Asked.Time)
		}
	}
	if g.withdrawn[e.Side]++; 2*g.withdrawn[e.Side] > len(g.members[e.Side]) {
		g.members[e.Side] = slices.DeleteFunc(g.members[e.Side], func(m member) bool { return m.retired })
		g.withdrawn[e.Side] = 0
	}
	if len(g.members[model.Connector])+len(g.members[model.Acceptor]) == 0 && a.groups[e.Mode] == g {
		delete(a.groups, e.Mode)
	}
}

// between returns the ends of a side that were asked for between two times, allowing for any comparable clock.
func (a *Auditor) between(g *group, side model.Side, from, until int64) []member {
	slack, byTime := a.timeline.WidestSlack(), func(m member, time int64) int { return cmp.Compare(m.asked, time) }
	first, _ := slices.BinarySearchFunc(g.members[side], from-slack, byTime)
	last, _ := slices.BinarySearchFunc(g.members[side], until+slack+1, byTime)
	return g.members[side][first:max(first, last)]
}

// forsake marks an announcement that a connect which got no answer may account for.
func (e *end) forsake() {
	near := e.auditor.between(e.group, model.Acceptor, e.Asked.Time, e.Asked.Time+int64(plausibleDelay))
	var latest *end // An earlier one is likelier to be that of a connect which has had its answer.
	for _, m := range near[:min(len(near), maxScanned)] {
		if m.spare() && e.mayCall(m.end) {
			if latest = m.end; m.Answer == model.Unanswered && !m.Cause.ByAcceptor() {
				break
			}
		}
	}
	if latest != nil {
		latest.forsaken = true
	}
}

// spare reports whether no connect accounts for an announcement.
func (e *end) spare() bool { return e.free() && e.assigned == nil && !e.forsaken }

// contested reports whether a connect of the same burst still waits for room in the assignment.
func (e *end) contested() bool {
	c := e.group.contested
	return c != nil && c.connects() && c.pair == nil && c.set.state == unexplained && (c.born-e.born).Abs() < narrowingTime
}

// wantsAnnouncement reports whether a connect's answer is one that an acceptor may have caused.
func (e *end) wantsAnnouncement() bool {
	return e.group != nil && scope.Seen(e.Answered) && (e.Answer == model.Connected || e.Answer == model.Denied)
}

// inTurn reports whether an announcement is known to have come about between a connect's request and its answer.
func (e *end) inTurn(announcement *end) bool {
	t := e.auditor.timeline
	_, related := t.Slack(e.At(e.Asked), announcement.At(announcement.Asked))
	return related && e.Announced() && announcement.Announced() && scope.Seen(e.Answered) && model.InTurn(t, e.TunnelEnd, announcement.TunnelEnd)
}

// mayOwn reports whether the facts allow an announcement of the same mode to be a connect's.
func (e *end) mayOwn(announcement *end) bool {
	return e.inTurn(announcement) && e.mayCall(announcement)
}

// mayCall is mayOwn by names alone.
func (e *end) mayCall(announcement *end) bool {
	return !e.Asks.Differs(announcement.Daemon()) && !e.otherCaller(announcement)
}

// otherCaller reports whether the provider announces the connect's socket under another identity or address.
func (e *end) otherCaller(announcement *end) bool {
	known := &e.Conn.Caller
	return known.Identity != "" && announcement.Announced() && *known != model.Caller{Identity: announcement.Caller, Address: announcement.Address}
}

// sameProvider goes by address or, since NAT changes that, by what other tunnels have shown.
func (a *Auditor) sameProvider(x, y *model.Conn) bool {
	return model.SameProvider(x, y) || a.timeline.Tied(&x.Socket, &y.Socket)
}

// mergedWith reports whether one input has a connect and an accept scope as two hosts captured them.
func (e *end) mergedWith(s *model.AcceptScope) bool {
	return model.MayBeMerged(e.auditor.timeline, e.Conn, e.Asked, s.Conn, s.Opened)
}

// shownBy reports whether an accept scope has a connect's own announcement, if there is one. An identity accepts in one
// place at a time.
func (e *end) shownBy(s *model.AcceptScope) bool {
	if s == nil || !s.Name.Known() || s.Name.Digest != e.Asks.Digest || !scope.Seen(e.Answered) || e.mergedWith(s) {
		return false
	}
	t := e.auditor.timeline
	slack, related := t.Slack(e.At(e.Asked), s.Conn.At(s.Opened))
	from, until := e.Asked.Time-slack, e.Answered.Time+slack
	// An answer before its question shows that the clock was set back unnoticed.
	return related && from <= until && e.auditor.sameProvider(e.Conn, s.Conn) && s.WatchedFrom <= from && t.Captured(&s.Conn.Socket, codec.Server, from, until) != timeline.No
}

// candidateSummary is what a connect's set looked like at its latest review.
type candidateSummary struct {
	size int // announcements
	// likely counts those with the connector's own address, or else all. NAT changes addresses, so the others stay in the set.
	likely int
	ended  int // how many of the likely ones the far side had ended first
	// closed says that no candidate is unseen, and forgotten that one has been retired.
	closed, forgotten bool
	state             setState
}

// setState is what the search for an assignment came to.
type setState uint8

const (
	unsearched     setState = iota
	assignedAmong           // one of several
	assignedSurely          // the only likely one
	unverified              // none, but an unseen candidate or the bound on the search may be why
	unexplained             // none, however the other connects choose
	explained               // that, and it has been dealt with
)

func (s *candidateSummary) holdsOwn() bool { return s.closed && s.size > 0 }

// candidates lists the announcements that a connect may belong to, the likely ones first.
func (e *end) candidates() (list []*end, summary candidateSummary) {
	a := e.auditor
	near := a.between(e.group, model.Acceptor, e.Asked.Time, e.Answered.Time)
	summary.forgotten = e.set.forgotten || e.set.state == unsearched && e.group.forgotten >= e.Asked.Time
	summary.closed = len(near) <= maxScanned && !summary.forgotten
	for _, m := range near[:min(len(near), maxScanned)] {
		if !m.free() || !e.mayOwn(m.end) || !a.sameProvider(e.Conn, m.Conn) {
			continue
		}
		summary.closed = summary.closed && e.shownBy(m.Accept)
		if list = append(list, m.end); m.Address == e.Conn.Client {
			list[summary.likely], list[len(list)-1] = m.end, list[summary.likely]
			summary.likely++
		}
	}
	if len(list) == 0 {
		s := a.acceptScopes.of(e)
		summary.closed = summary.closed && e.shownBy(s) && s.Proven() && !s.EndedBy(e.Answered.Time)
	}
	summary.size, summary.likely = len(list)+e.guessed, cmp.Or(summary.likely, len(list))
	for _, candidate := range list[:summary.likely] {
		if candidate.endedBefore(e) {
			summary.ended++
		}
	}
	return list, summary
}

// candidatesBeside counts a connect's candidates other than one announcement.
func (e *end) candidatesBeside(announcement *end) int {
	if !e.wantsAnnouncement() {
		return 0
	}
	list, _ := e.candidates()
	return len(slices.DeleteFunc(list, func(m *end) bool { return m == announcement }))
}

// anyConnect reports whether a connect without a pair, which may own an announcement, passes a test. It does too if
// there are more than can be looked at.
func (a *Auditor) anyConnect(announcement *end, test func(connect *end) bool) bool {
	g, asked := announcement.group, announcement.Asked.Time
	if g == nil {
		return false
	}
	near := a.between(g, model.Connector, asked-g.longestWait, asked)
	return len(near) > maxScanned || slices.ContainsFunc(near, func(m member) bool {
		return m.free() && m.wantsAnnouncement() && m.mayOwn(announcement) && test(m.end)
	})
}

// rivalDoubt returns the greatest doubt about another pair that has, or had, an announcement which a connect may own.
func (e *end) rivalDoubt() doubt {
	greatest := e.retiredRival
	near := e.auditor.between(e.group, model.Acceptor, e.Asked.Time, e.Answered.Time)
	for _, m := range near[:min(len(near), maxScanned)] {
		if m.pair != nil && m.pair != e.pair && m.pair.doubt() > greatest && e.mayOwn(m.end) {
			greatest = m.pair.doubt()
		}
	}
	return greatest
}

// leaveDoubt keeps the doubt about a pair that is retired with the other connects that may own its announcement.
func (p *pair) leaveDoubt() {
	g, asked, d := p.accepted.group, p.accepted.Asked.Time, p.doubt()
	if g == nil || d == noDoubt {
		return
	}
	near := p.auditor.between(g, model.Connector, asked-g.longestWait, asked)
	for _, m := range near[:min(len(near), maxScanned)] {
		if m.end != p.connect && !m.retired && m.retiredRival < d && m.mayOwn(p.accepted) {
			m.retiredRival = d
		}
	}
}

// mayBeWanted reports whether a connect that has not been reported may own an announcement.
func (a *Auditor) mayBeWanted(announcement *end) bool {
	return a.anyConnect(announcement, func(c *end) bool { return !c.settled }) && !a.timeline.Passed(timeline.MaxOffset, announcement.overSince)
}

// fits reports whether an announcement would give a connect no difference. Frames next to a gap cost nothing.
func (e *end) fits(announcement *end) bool {
	if e.Answer == model.Denied {
		return announcement.endedBefore(e) && !announcement.wasCalled()
	}
	return !e.connectedBefore(announcement) && announcement.mayHaveLeftFrom(e, codec.Client) && e.mayHaveLeftFrom(announcement, codec.Server)
}

// wasCalled reports whether a frame has left at an announced end. Only a connect that had its byte 0 can have sent that.
func (e *end) wasCalled() bool {
	return e.Answer == model.Connected && e.logs[codec.Client].Intact() > 0
}

// mayHaveLeftFrom reports whether the frames that left at this end may be those that entered at another.
func (e *end) mayHaveLeftFrom(entry *end, sender codec.Role) bool {
	left, entered := &e.logs[sender], &entry.logs[sender]
	if !left.BeginsLike(&entered.Log) {
		return false
	}
	extra := left.At(entered.Count())
	if extra == nil || left.Intact() <= entered.Count() || !entered.Unbroken() || !e.waited(settleTime, extra.Logged) {
		return true
	}
	captured := entry.entryCaptured(e.At(extra.At))
	return captured == timeline.No || captured == timeline.Unknown && !entry.Over
}
