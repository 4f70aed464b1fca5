package relay

import (
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

const (
	// recounted is how many of a log's older frames are counted again when a new one points to a peer.
	recounted = 64
	// tellingSize is the size from which one rare frame is as good as two.
	tellingSize = codec.HeaderSize + 32
	// maxLingering bounds the ends that wait for a second clock within one input.
	maxLingering = 512
	// secondOpinion is how long a single frame waits for another to point the same way. It may have leaked.
	secondOpinion = grace / 2
	// retryFor is how long after its request a connect looks again whether its rivals have found their own pairs.
	retryFor = 4 * time.Second
)

// seek tries to pair an end, and gives up once it is over and nothing more can come.
func (a *Auditor) seek(e *End) {
	if a.pairByContent(e) || a.pairByExclusion(e) {
		return
	}
	now := a.clock.Now()
	if e.life == open {
		if age := now - e.born; e.field.size > 0 && age < retryFor {
			e.reviewIn(age)
		}
		return
	}
	if wait := a.waitAfterEnd(e); !a.passed(wait, e.overSince) {
		e.reviewIn(e.overSince + wait - now)
		return
	}
	if a.resolveConnect(e) {
		return
	}
	if e.side == Acceptor && a.anyConnect(e, (*End).isSeeking) {
		e.settle()
		e.reviewIn(now - e.overSince) // That connect's frames may still be on their way.
		return
	}
	if a.passed(reach, e.overSince) || !a.worthKeeping(e) {
		e.retire()
		return
	}
	e.reviewIn(e.overSince + reach - now)
	a.linger(e)
}

func (a *Auditor) waitAfterEnd(e *End) time.Duration {
	if a.sawSide[e.side^1] {
		return grace
	}
	return clock.Settle
}

// worthKeeping reports whether a second clock could yet bring an end's other end, or explain its refusal.
func (a *Auditor) worthKeeping(e *End) bool {
	if e.answer == Connected {
		return a.patient() && e.logs[codec.Client].Len()+e.logs[codec.Server].Len() > 0
	}
	return a.patient() && e.side == Connector && a.unexplainedRefusal(e) &&
		!a.roster.at(e.daemon, e.answered.Time).Socket.linkTo(e.Socket).vouches(&a.sightings, 0)
}

// linger keeps an end that nothing on its own clock can be paired with. Most such ends have no other end in the capture,
// so only the latest are kept, unless the inputs are known to have different clocks.
func (a *Auditor) linger(e *End) {
	if e.lingers {
		return
	}
	e.lingers = true
	if a.timeline.SeveralClocks() {
		return
	}
	a.lingering.Push(e)
	if a.lingering.Len() <= maxLingering {
		return
	}
	if oldest := a.lingering.Pop(); oldest.search == seeking {
		oldest.retire()
	}
}

// ballot counts the frames that one end shares with another, and with no third.
type ballot struct {
	peer    *End
	frames  int
	rare    [2]int        // by sender
	telling bool          // one of those is long
	hurried bool          // one did not take the time that a provider takes
	latest  time.Duration // when the last of them was logged
}

func (b *ballot) rareFrames() int { return b.rare[codec.Client] + b.rare[codec.Server] }

// pairByContent pairs an end with the one that most of its frames point to.
func (a *Auditor) pairByContent(e *End) bool {
	if !a.sawSide[e.side^1] || !a.newFramePoints(e) {
		return false
	}
	var ballots [4]ballot
	total := 0
	for sender := range e.logs {
		total += a.vote(e, codec.Role(sender), ballots[:])
	}
	found, revote := false, false
	for i := range ballots {
		b := &ballots[i]
		if b.peer == nil {
			break
		}
		connect, announcement := e, b.peer
		if e.side == Acceptor {
			connect, announcement = b.peer, e
		}
		switch {
		// A connect's two directions have a channel each on a socket that was joined late.
		case 2*b.frames <= total && announcement.start != oneChannel, !a.convinces(b, connect, announcement):
		case b.frames == 1 && connect.pair == nil && !a.passed(secondOpinion, b.latest):
			revote = true
		case b.rareFrames() == 0: // Any tunnel might carry these frames. It is just that no other candidate does.
			a.join(connect, announcement, byExclusion)
			found = true
		default:
			a.join(connect, announcement, byContent)
			found = true
		}
	}
	if revote && !found {
		for sender := range e.logs {
			e.logs[sender].reviewed = max(0, e.logs[sender].reviewed-recounted)
		}
		e.reviewIn(clock.Settle)
	}
	return found
}

// newFramePoints reports whether any loose frame that came since the last call has exactly one counterpart.
func (a *Auditor) newFramePoints(e *End) bool {
	points := false
	for sender := range e.logs {
		l := &e.logs[sender]
		if l.leg != nil {
			continue
		}
		fresh := l.All()[max(0, l.Len()-(l.count-l.reviewed)):]
		for i := 0; i < len(fresh) && !points; i++ {
			points = a.loose.counterpart(fresh[i].key, e.way(codec.Role(sender))) != nil
		}
		if !points && a.phase == reading {
			l.reviewed = l.count
		}
	}
	return points
}

// vote adds one log's frames to the ballots, and returns how many point anywhere.
func (a *Auditor) vote(e *End, sender codec.Role, ballots []ballot) (votes int) {
	l := &e.logs[sender]
	if l.leg != nil {
		return 0
	}
	frames := l.All()[max(0, l.Len()-(l.count-l.reviewed)-recounted):]
	l.reviewed = l.count
	// Next to a loss, a frame may seem rare only because its twins are missing. It counts if no twin follows it.
	if !l.unbroken() {
		frames = frames[slices.IndexFunc(frames, func(r record) bool { return r.distinctive() && !a.sightings.once(r.key) })+1:]
	}
	for i := range frames {
		r := &frames[i]
		peer := a.loose.counterpart(r.key, e.way(sender))
		if peer == nil {
			continue
		}
		votes++
		for j := range ballots {
			if b := &ballots[j]; b.peer == nil || b.peer == peer {
				b.peer = peer
				a.count(b, e, sender, r)
				break
			}
		}
	}
	return votes
}

func (a *Auditor) count(b *ballot, e *End, sender codec.Role, r *record) {
	b.frames, b.latest = b.frames+1, max(b.latest, r.logged)
	if !a.sightings.rare(r) {
		return
	}
	b.rare[sender]++
	b.telling = b.telling || r.Size >= tellingSize
	if s := a.sightings.find(r.key); s != nil {
		left := r.At
		if e.way(sender) == entering {
			left = reassembly.Position{Input: b.peer.asked.Input, Time: s.left}
		}
		b.hurried = b.hurried || !a.inGoodTime(s.entered, left)
	}
}

// inGoodTime reports whether a frame left after it entered, and soon enough to suggest one clock.
func (a *Auditor) inGoodTime(entered, left reassembly.Position) bool {
	slack, related := a.slack(entered, left)
	return related && !a.before(left, entered) && left.Time-entered.Time < int64(grace/2)+slack
}

// convinces decides whether a ballot shows two ends to be one tunnel. The less else speaks for them, the more it takes.
func (a *Auditor) convinces(b *ballot, connect, announcement *End) bool {
	if !mayJoin(connect, announcement) || connect.group != nil && announcement.group != nil && connect.group != announcement.group {
		return false
	}
	whole := func(e *End) bool { return e.logs[codec.Client].unbroken() && e.logs[codec.Server].unbroken() }
	ample := b.rareFrames() >= 2 || b.telling && sameProvider(connect.Socket, announcement.Socket)
	if untimely := scope.Seen(connect.answered) && connect.Announced() && announcement.Announced() && !a.inWindow(connect, announcement); untimely || b.hurried {
		// Where frames were lost, a twin of the tunnel may be showing the very frames that this one lacks.
		ample = b.rareFrames() >= 2 && (whole(connect) && whole(announcement) || b.rare[codec.Client] > 0 && b.rare[codec.Server] > 0) || b.rareFrames() > 3
	}
	switch {
	case connect.pair != nil:
		return b.rareFrames() > 0 || b.frames > 2
	case misrouted(connect, announcement):
		sure := b.rare[codec.Server] > 0 && (b.rare[codec.Client] > 0 || whole(connect) && whole(announcement))
		return ample && sure && a.inWindow(connect, announcement) && a.compatible(connect, announcement)
	case connect.group == nil || !a.nominates(connect, announcement):
		return ample
	case b.rareFrames() > 0:
		return true
	}
	return whole(connect) && whole(announcement) && a.accounted(connect, announcement.accept) && a.compatible(connect, announcement)
}

// mayJoin reports whether both ends are free, or the connect lacks just the channel that the other end is.
func mayJoin(connect, announcement *End) bool {
	if announcement.search != seeking || connect.answer != Connected {
		return false
	}
	if connect.search != paired {
		return connect.search == seeking
	}
	first := connect.pair.acceptor
	return announcement.start == oneChannel && first.start == oneChannel && first.accept == announcement.accept &&
		connect.logs[announcement.channel].leg == nil
}

func misrouted(connect, announcement *End) bool {
	s := announcement.accept
	return s.Shown == model.ByItsAnswer && connect.daemon.Known() && s.Name.Digest != connect.daemon.Digest
}

// pairByExclusion pairs a connect with the only announcement that can be its own.
func (a *Auditor) pairByExclusion(connect *End) bool {
	if connect.side != Connector {
		return false
	}
	candidates, field := a.candidatesOf(connect)
	if !field.holdsOwn() {
		return false
	}
	best := field.size
	var only *End
	for i, e := range candidates {
		switch {
		case i >= best && only != nil:
		case !a.compatible(connect, e):
		case only != nil || i >= best:
			return false
		default:
			only = e
		}
	}
	switch {
	case only == nil:
		return a.disputeIsDue(connect) && a.dispute(connect, nil)
	case best == 1 && !connect.mayRevise(only):
		a.join(connect, only, byDefault)
		return true
	case best > 1 || connect.answer == Denied:
		// Another may be the connect's own, spoilt by a fault, and a connect may be denied without being announced.
		hasRival := a.anyConnect(only, func(rival *End) bool {
			return rival != connect && a.rank(rival, only) >= a.rank(connect, only) && a.compatible(rival, only)
		})
		if hasRival || connect.answer == Denied && only.began.Cause == NoCause {
			return false
		}
	}
	a.join(connect, only, byExclusion)
	return true
}

// disputeIsDue reports whether a connect that fits none of its candidates can wait no longer for content to pair it with
// some other end.
func (a *Auditor) disputeIsDue(connect *End) bool {
	return !a.patient() && connect.field.size == 1 || max(connect.logs[codec.Client].Len(), connect.logs[codec.Server].Len()) > maxLoose/2
}
