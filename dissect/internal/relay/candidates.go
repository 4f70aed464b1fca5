package relay

import (
	"cmp"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

// maxScanned bounds the ends that are looked at for one connect or announcement. Past it, only content pairs them.
const maxScanned = 2048

// group holds the ends with one mode, by side and in order of time.
type group struct {
	mode        uint64
	ends        [2][]*End
	retired     [2]int
	longestWait int64 // of a connect for its answer
	unanswered  int   // connects
	// forgotten is the time of the latest announcement that was retired without a pair while a seeking connect might yet
	// have owned it, and unclaimed that of the latest that only a guessing one might have.
	forgotten, unclaimed int64
	orphaned             bool // an announcement that was taken has been retired without any connect
}

// mayBeForgotten reports whether a connect's own announcement may have been retired without it.
func (e *End) mayBeForgotten() bool {
	return e.belated || e.group.forgotten >= e.asked.Time || e.guessed && e.group.unclaimed >= e.asked.Time
}

func (a *Auditor) nominate(e *End, mode uint64) {
	if mode == 0 {
		return
	}
	g := a.groups[mode]
	if g == nil {
		g = &group{mode: mode}
		a.groups[mode] = g
	}
	g.ends[e.side] = append(g.ends[e.side], e)
	ends := g.ends[e.side]
	for i := len(ends) - 1; i > 0 && i >= len(ends)-maxScanned && ends[i-1].asked.Time > e.asked.Time; i-- {
		ends[i], ends[i-1] = ends[i-1], ends[i]
	}
	e.group = g
	if e.side == Connector {
		g.unanswered++
	}
}

// withdraw takes a retired end out of its group, in bulk so that the cost per end is constant.
func (a *Auditor) withdraw(e *End) {
	g := e.group
	g.orphaned = g.orphaned || e.orphan()
	if e.side == Acceptor && e.pair == nil {
		a.latestRetired = max(a.latestRetired, e.asked.Time)
	}
	switch {
	case e.side == Connector && e.answer == Unanswered:
		g.unanswered--
	case e.side == Connector || e.pair != nil || a.phase != reading:
	case g.unanswered > 0 || a.anyAsked(e, (*End).isSeeking): // That it is the same provider may show only later.
		g.forgotten = max(g.forgotten, e.asked.Time)
	case e.began.Cause != AcceptorDeclined && (e.claim == nil || e.claim.answer == Connected):
		g.unclaimed = max(g.unclaimed, e.asked.Time)
	}
	g.retired[e.side]++
	if 2*g.retired[e.side] > len(g.ends[e.side]) {
		g.ends[e.side] = slices.DeleteFunc(g.ends[e.side], func(e *End) bool { return e.search == retired })
		g.retired[e.side] = 0
	}
	if len(g.ends[Connector])+len(g.ends[Acceptor]) == 0 {
		delete(a.groups, g.mode)
	}
}

func (e *End) orphan() bool {
	used := e.logs[codec.Client].count+e.logs[codec.Server].count > 0
	return e.side == Acceptor && e.answer == Connected && used && e.pair == nil && e.claim == nil && e.life != open
}

// hasOrphan reports whether an accepted connection with a mode has ended, and no connect has been found for it.
func (a *Auditor) hasOrphan(g *group) bool {
	ends := g.ends[Acceptor]
	return g.orphaned || slices.ContainsFunc(ends[:min(len(ends), maxScanned)], func(e *End) bool { return e.search == seeking && e.orphan() })
}

// between returns the ends of a side that were asked for between two times, allowing for any comparable clock.
func (a *Auditor) between(g *group, side Side, from, until int64) []*End {
	slack := a.timeline.WidestSlack()
	byTime := func(e *End, time int64) int { return cmp.Compare(e.asked.Time, time) }
	first, _ := slices.BinarySearchFunc(g.ends[side], from-slack, byTime)
	last, _ := slices.BinarySearchFunc(g.ends[side], until+slack+1, byTime)
	return g.ends[side][first:max(first, last)]
}

// inWindow reports whether an announcement came between a connect's request and its answer.
func (a *Auditor) inWindow(connect, announcement *End) bool {
	_, related := a.slack(connect.asked, announcement.asked)
	return related && connect.start == fromItsRequest && announcement.start == fromItsRequest &&
		!a.before(announcement.asked, connect.asked) && scope.Seen(connect.answered) && !a.before(connect.answered, announcement.asked)
}

// nominates reports whether time, identity and provider allow an announcement of the same mode to be a connect's.
func (a *Auditor) nominates(connect, announcement *End) bool {
	return a.asksFor(connect, announcement) && sameProvider(connect.Socket, announcement.Socket)
}

func (a *Auditor) asksFor(connect, announcement *End) bool {
	name := announcement.accept.Name
	return (!name.Known() || name.Digest == connect.daemon.Digest) && a.inWindow(connect, announcement)
}

// accounted reports whether the connect's own announcement has to be on the accept scope, in plain sight: an identity
// accepts in one place at a time.
func (a *Auditor) accounted(connect *End, s *AcceptScope) bool {
	slack, related := a.slack(connect.asked, s.Opened)
	return related && s.Name.Known() && s.Name.Digest == connect.daemon.Digest && scope.Seen(connect.answered) &&
		sameProvider(connect.Socket, s.Socket) && !a.offClock(connect.Socket, s.Socket) &&
		s.watched(connect.asked.Time-slack, connect.answered.Time+slack)
}

// rank is how well an announcement suits a connect beyond what nominates it. NAT changes addresses, and a faulty provider
// may answer out of turn, so neither rules it out.
func (a *Auditor) rank(connect, announcement *End) int {
	rank := 0
	if announcement.address == connect.address {
		rank = 2
	}
	decided := announcement.answered
	if connect.answer != Connected {
		decided = announcement.began.At
	}
	if scope.Seen(decided) && !a.before(connect.answered, decided) || !scope.Seen(decided) && announcement.mayHaveDecided(connect.answered.Time) {
		rank++
	}
	return rank
}

// mayHaveDecided reports whether the acceptor may have taken or declined an announcement unseen by a capture time.
func (e *End) mayHaveDecided(by int64) bool {
	return e.Socket.Losses.Since(e.opening, codec.Client) && e.Socket.Losses.Between(codec.Client, e.asked.Time, by)
}

// coverage is what can be concluded from a list of candidates.
type coverage uint8

const (
	incomplete   coverage = iota // the connect's own announcement may be missing from it
	complete                     // it is there, if there is one
	noneDeclined                 // and no declined one is left for a connect that was denied
)

// field is what a connect's candidates looked like at its latest review.
type field struct {
	size  int // how many announcements it may belong to
	ended int // and how many of those the far side had ended first
	// outranked is how many more it might belong to, if NAT or the provider had not behaved as expected.
	outranked int
	coverage  coverage
}

// holdsOwn reports whether the connect's own announcement is surely among the candidates.
func (f field) holdsOwn() bool { return f.coverage != incomplete && f.size > 0 }

func (e *End) isSeeking() bool { return e.search == seeking }

// candidatesOf lists the announcements without a pair that a connect may belong to, the most suitable first. The list is
// valid until the next call. A connect that is still seeking keeps the field.
func (a *Auditor) candidatesOf(connect *End) (candidates []*End, f field) {
	if connect.group == nil || connect.answer != Connected && connect.answer != Denied {
		return nil, field{}
	}
	near := a.between(connect.group, Acceptor, connect.asked.Time, connect.answered.Time)
	whole := len(near) <= maxScanned && !connect.mayBeForgotten()
	candidates, top, best := a.candidates[:0], -1, 0
	for _, e := range near[:min(len(near), maxScanned)] {
		if e.search != seeking || !a.nominates(connect, e) {
			continue
		}
		whole = whole && a.accounted(connect, e.accept)
		candidates = append(candidates, e)
		switch rank, last := a.rank(connect, e), len(candidates)-1; {
		case rank > top:
			top, best, candidates[0], candidates[last] = rank, 1, e, candidates[0]
		case rank == top:
			candidates[best], candidates[last] = e, candidates[best]
			best++
		}
	}
	a.candidates = candidates
	f = field{size: best, outranked: len(candidates) - best}
	if whole {
		f.coverage = complete
	}
	for _, e := range candidates[:best] {
		if a.endedFirst(e, connect) {
			f.ended++
		}
	}
	if connect.search == seeking {
		connect.field = f
	}
	return candidates, f
}

// anyConnect reports whether a connect without a pair, which an announcement may belong to, passes a test. It does too
// if there are more than can be looked at.
func (a *Auditor) anyConnect(announcement *End, test func(connect *End) bool) bool {
	return a.anyAsked(announcement, func(e *End) bool { return sameProvider(e.Socket, announcement.Socket) && test(e) })
}

// anyAsked is anyConnect for the connects of any provider.
func (a *Auditor) anyAsked(announcement *End, test func(connect *End) bool) bool {
	g := announcement.group
	if g == nil {
		return false
	}
	near := a.between(g, Connector, announcement.asked.Time-g.longestWait, announcement.asked.Time)
	return len(near) > maxScanned || slices.ContainsFunc(near, func(e *End) bool {
		return (e.search == seeking || e.search == guessing) && (e.answer == Connected || e.answer == Denied) && a.asksFor(e, announcement) && test(e)
	})
}

// amongCandidates reports whether an end's other end is surely in the capture.
func (a *Auditor) amongCandidates(e *End) bool {
	if e.side == Connector {
		return e.field.holdsOwn()
	}
	return a.anyConnect(e, func(connect *End) bool { return connect.field.holdsOwn() && a.compatible(connect, e) })
}

// compatible reports whether what left on each end may be what entered on the other.
func (a *Auditor) compatible(connect, announcement *End) bool {
	return a.mayCome(announcement, connect, codec.Client) && a.mayCome(connect, announcement, codec.Server)
}

func (a *Auditor) mayCome(exit, entry *End, sender codec.Role) bool {
	left, entered := &exit.logs[sender], &entry.logs[sender]
	if !left.beginsLike(entered) {
		return false
	}
	if left.intact <= entered.count || !entered.unbroken() || entry.Socket.Losses.Since(entry.opening, codec.Client) {
		return true
	}
	if extra := left.at(entered.count); extra != nil {
		return !a.passed(clock.Settle, extra.logged) || !entry.entryKnownUntil(extra.At)
	}
	// A pairing that was undone has taken the frame that is one too many.
	return !entry.entryKnownUntil(reassembly.Position{Input: exit.asked.Input, Time: left.takenAt})
}

// giveUpOldest makes room among the ends without a pair. That can cost an audit only in a capture with both kinds.
func (a *Auditor) giveUpOldest(at reassembly.Position) {
	e := a.searching.First()
	if e.search == seeking && (a.pairByContent(e) || a.pairByExclusion(e)) {
		return
	}
	if e.search == seeking && e.answer != Missing && (!e.lingers || a.timeline.SeveralClocks()) && a.sawSide[e.side^1] && !a.unpairedNoted {
		a.unpairedNoted = true
		limit := UnpairedLimit
		if a.timeline.SeveralClocks() {
			limit = UnpairedLimitAcrossClocks
		}
		a.observer.LimitReached(limit, e, at)
	}
	e.retire()
}
