package relay

import (
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

// maxUnjudged bounds the differences of one pair that wait for more evidence.
const maxUnjudged = 256

// Mismatch is a kind of endDifference.
type Mismatch uint8

// The mismatches.
const (
	Altered Mismatch = iota
	Repeated
	Reordered
	Crossed
	Skipped
	Invented
)

// endDifference is something that left the provider otherwise than it entered.
type endDifference struct {
	Kind                Mismatch
	Connector, Acceptor *End
	Sender              codec.Role // within the tunnel
	Entered, Left       *Frame     // one of them may be nil
	Overtaker           *Frame     // a later frame, as it left
	FirstLeft           reassembly.Position
	Source              *End // of a Crossed frame: where it entered

	// Among counts the tunnels that cannot be told apart, if the difference may be in any of them.
	Among int
	// Unproven says that the two ends may not be one tunnel after all.
	Unproven bool
	// EntryUnsure says that the capture of the entry's socket may end just before the frame entered.
	EntryUnsure bool

	leaked         bool   // the skipped frame is known to have left on another tunnel
	lossSeen       bool   // on the socket where the crossed frame, or rather its twin, may have entered
	extra, missing uint64 // the keys of the frame that is too many, and of the one that never left
	matchedBefore  uint64 // frames of its direction
	found          time.Duration
}

// differ queues a difference to be judged. The frames that it points to are copied.
func (l *leg) differ(d *endDifference) {
	p := l.pair
	for _, f := range [...]**Frame{&d.Entered, &d.Left, &d.Overtaker} {
		if *f != nil {
			*f = new(**f)
		}
	}
	d.Connector, d.Acceptor, d.Sender, d.Among, d.found = p.connector, p.acceptors()[l.sender], l.sender, p.among, p.auditor.clock.Now()
	d.matchedBefore = l.Matched
	p.differences = append(p.differences, d)
	l.lookForTwins(d)
	p.judgeDifferences()
}

// lookForTwins notes a difference in frames that several tunnels have carried, in a pair that lacks some.
func (l *leg) lookForTwins(d *endDifference) {
	for _, key := range [...]uint64{d.extra, d.missing} {
		if s := l.pair.auditor.sightings.find(key); s != nil && s.copies[entering] > 1 && l.resemblance == unparalleled && !l.pair.whole() {
			l.sawTwin()
		}
	}
}

// crossedFrom looks for the other tunnel on which a stranger entered, and fills in the difference if there is one.
func (l *leg) crossedFrom(d *endDifference) bool {
	a := l.pair.auditor
	s := a.sightings.find(d.extra)
	if s == nil || s.copies[entering] != 1 || s.source == l.entry || a.before(d.Left.At, s.entered) {
		return false
	}
	s.leak = max(s.leak, leakSuspected)
	d.Kind, d.Source, d.Entered = Crossed, s.source, &Frame{At: s.entered, Size: d.Left.Size, Header: d.Left.Header}
	return true
}

// passOver takes a leaving frame that may have entered unseen. It may also be one that another tunnel is missing.
func (l *leg) passOver(out *record) {
	a := l.pair.auditor
	lossSeen := l.alignment == unaligned || l.entry.Socket.Losses.Since(l.entry.synced, codec.Client)
	l.loseAlignment()
	s := a.sightings.find(out.key)
	fits := s != nil && s.copies == [2]uint8{1, 1} && a.inGoodTime(s.entered, out.At)
	d := endDifference{Left: &out.Frame, extra: out.key, EntryUnsure: true, lossSeen: lossSeen}
	if fits && l.crossedFrom(&d) {
		l.differ(new(d))
	} else {
		l.Unverified++
	}
	l.drop(l.left())
}

// strayedFrom is crossedFrom for a frame that many tunnels carry, such as a finish. It looks for another tunnel that has
// been missing just this frame since just then. One that may merely be slow does not outweigh a likely repeat.
func (l *leg) strayedFrom(d *endDifference, likelyRepeat bool) bool {
	a := l.pair.auditor
	fits := func(at reassembly.Position, key uint64) bool {
		return key == d.extra && key != 0 && a.inGoodTime(at, d.Left.At)
	}
	found := func(other *leg, f Frame) bool {
		d.Kind, d.Source, d.Entered = Crossed, other.entry, &f
		return true
	}
	for e := range a.placed.Newest(maxScanned) {
		other := &e.pair.legs[l.sender]
		if e.side != Connector || other == l || other.entry == nil || other.alignment != aligned {
			continue
		}
		for _, skip := range e.pair.differences {
			if skip.Kind == Skipped && !skip.leaked && fits(skip.Entered.At, skip.missing) {
				skip.leaked = true
				return found(other, *skip.Entered)
			}
		}
		for i := range other.overtaken {
			if o := &other.overtaken[i]; o.state == awaited && fits(o.At, o.key) {
				o.state = reported
				other.Mismatched++
				return found(other, o.Frame)
			}
		}
		if waiting := other.entered(); !likelyRepeat && waiting.Len() > 0 && other.exit.Socket.Losses.LastFrame(codec.Server) >= d.Left.At.Time {
			if r := waiting.head(); r.standing == due && fits(r.At, r.key) && !other.exit.Socket.Losses.Since(other.exit.synced, codec.Server) {
				r.standing = optional
				return found(other, r.Frame)
			}
		}
	}
	return false
}

// verdict is what the capture shows about a difference.
type verdict uint8

const (
	undecided verdict = iota
	proven
	unproven
	wrongPair
	excused // by a frame that the capture may lack
	reportedElsewhere
)

func (p *pair) judgeDifferences() {
	for len(p.differences) > 0 {
		d := p.differences[0]
		v := p.judge(d, len(p.differences) > maxUnjudged)
		if v == undecided {
			p.connector.reviewIn(max(clock.Settle, p.auditor.clock.Now()-d.found))
			return
		}
		p.differences = p.differences[1:]
		p.conclude(d, v)
	}
}

func (p *pair) conclude(d *endDifference, v verdict) {
	l := &p.legs[d.Sender]
	if v == proven && !d.EntryUnsure || v == reportedElsewhere {
		l.Mismatched++
	} else {
		l.Unverified++
	}
	if s := p.auditor.sightings.find(d.extra); s != nil && d.Kind == Crossed {
		s.leak = noLeak
		if v == proven && !d.EntryUnsure {
			s.leak = leakReported
		}
	}
	if v == proven {
		p.auditor.observer.Difference(d)
	}
	if v != unproven && v != wrongPair || p.doubted {
		return
	}
	p.doubt()
	if v == unproven {
		d.Unproven = true
		p.auditor.observer.Difference(d)
	}
}

// judge decides whether a difference is the provider's doing. In a file, where later traffic may yet show a second clock
// or a twin of the tunnel, it waits for that unless other tunnels have already shown the two sockets to be comparable.
func (p *pair) judge(d *endDifference, urgent bool) verdict {
	a := p.auditor
	if a.phase == comparing && !urgent {
		return undecided
	}
	extra, missing := a.sightings.find(d.extra), a.sightings.find(d.missing)
	if d.Kind == Invented {
		p.legs[d.Sender].crossedFrom(d) // On another clock, it may have been seen to enter only since.
	}
	if d.Kind == Crossed && d.EntryUnsure {
		switch {
		case extra == nil || extra.copies != [2]uint8{1, 1}:
			return excused
		case extra.skipped:
			d.EntryUnsure = false
		case !urgent && !a.passed(grace, d.found):
			return undecided
		case !p.anchored():
			return wrongPair
		case d.lossSeen || p.offClock():
			return excused
		}
	}
	leftElsewhere := missing != nil && missing.copies[entering] == 1 && missing.copies[leaving] > 0
	enteredElsewhere := d.Kind != Repeated && extra != nil && extra.copies[entering] > 0
	if !p.anchored() && (leftElsewhere && a.leftBeforeEntering(missing) || enteredElsewhere && a.leftBeforeEntering(extra)) {
		a.markSkewed(p.connector.Socket, p.acceptor.Socket)
	}
	d.leaked = d.leaked || d.Kind == Skipped && leftElsewhere && missing.leak == leakReported
	mayHaveLeaked := d.Kind == Skipped && (leftElsewhere || a.patient() && (missing == nil || missing.copies[entering] > 1))
	wait := 2 * clock.Settle
	if leftElsewhere && (a.patient() || missing.leak == leakSuspected) {
		wait = reach // The tunnel where it left may be slow to be paired.
	}
	if mayHaveLeaked && !d.leaked && !urgent && (a.phase == tracing || !a.passed(wait, d.found)) {
		return undecided
	}
	if !p.whole() {
		if !urgent && a.patient() && !a.passed(grace, d.found) {
			return undecided // Its twins may be slow to come into view.
		}
		p.legs[d.Sender].lookForTwins(d)
	}
	up, down := p.legs[codec.Client].rareAnchors(), p.legs[codec.Server].rareAnchors()
	if p.acceptor.start == oneChannel {
		// Each channel was paired by itself, so only its own frames speak for it.
		up, down = p.legs[d.Sender].rareAnchors(), 0
	}
	anchors, matched := up+down, p.legs[codec.Client].Matched+p.legs[codec.Server].Matched
	link, offClock := p.link(), a.offClock(p.connector.Socket, p.acceptor.Socket)
	timed := p.accounted && !offClock
	tied := anchors >= 2 && !p.hurried && sameProvider(p.connector.Socket, p.acceptor.Socket)
	onAnotherTunnel := leftElsewhere || enteredElsewhere || d.Kind == Crossed
	blame := proven
	if d.leaked {
		blame = reportedElsewhere
	}
	switch {
	case !p.whole() && min(up, down) == 0 && (p.legs[d.Sender].backwards || p.acceptor.start != oneChannel && p.legs[d.Sender.Peer()].backwards):
		return wrongPair // The other end may be that of a twin, which ran a little behind.
	case p.legs[d.Sender].resemblance == lookalike && p.basis == byContent && (anchors < 2 || p.mayHaveParted(d)):
		switch {
		case !urgent && !a.passed(grace, d.found):
			return undecided // Rare frames may yet tell it from the others.
		case onAnotherTunnel && anchors < 2:
			return wrongPair
		}
		return unproven
	case p.basis == byName && anchors == 0:
		return unproven
	case p.doubted && anchors == 0:
		return unproven // What follows the first difference of a wrong pair is no better proof.
	case p.untested() && p.connector.field.outranked > 0:
		return unproven // It is too late to try the announcement that a byte 0 out of turn would make the connect's.
	case (timed && p.basis != byContent && !leftElsewhere && !enteredElsewhere || timed && anchors > 0 || tied) && link.vouches(&a.sightings, p.connector.serial):
		return blame
	case !urgent && !a.options.Live && !a.passed(reach, d.found):
		return undecided
	case p.basis == byDefault && anchors == 0 && a.hasOrphan(p.connector.group):
		return unproven // On a second clock, that one could be the connect's own.
	case tied, timed && matched > 0 && (anchors >= 2 || !onAnotherTunnel || d.Kind == Crossed && p.sourceIsAnother(d)):
		return blame
	case (up > 0 && down > 0 || anchors > 2) && matched > uint64(len(p.differences)):
		return blame
	case anchors == 0 && offClock:
		return wrongPair
	case !urgent && !a.passed(2*clock.Settle, d.found):
		return undecided // The next frames may settle it.
	}
	return unproven
}

// mayHaveParted reports whether a difference may be where two tunnels that began alike went their own ways. The frames
// that seemed rare before it may have unseen twins, so it takes one after it, or one the other way, to rule that out.
func (p *pair) mayHaveParted(d *endDifference) bool {
	l := &p.legs[d.Sender]
	return p.legs[d.Sender.Peer()].rareAnchors() == 0 && l.rareAmongLatest(l.Matched-d.matchedBefore) == 0
}

// sourceIsAnother reports whether the tunnel that a crossed frame came from cannot be this one under any clock.
func (p *pair) sourceIsAnother(d *endDifference) bool {
	source, c := d.Source, p.connector
	otherDaemon := source.Daemon().Known() && source.Daemon().Digest != c.daemon.Digest
	otherMode := source.group != nil && source.group.mode != c.group.mode
	return otherDaemon || otherMode || p.auditor.inGoodTime(d.Entered.At, d.Left.At) && p.anchored()
}

// rareAnchors counts the anchors that have had no twin since.
func (l *leg) rareAnchors() int {
	n := 0
	for _, key := range l.anchors[:l.anchored] {
		s := l.pair.auditor.sightings.find(key)
		if s == nil || s.copies[entering] <= 1 && (s.copies[leaving] <= 1 || l.whole()) {
			n++
		}
	}
	if n == l.anchored || !l.whole() {
		return n
	}
	return min(n+l.rareRecents(), anchorsKept)
}

// rareRecents counts the latest frames that may stand in for anchors, which tunnels that begin alike spoil for each other.
func (l *leg) rareRecents() int { return l.rareAmongLatest(recentMatches) }

func (l *leg) rareAmongLatest(matches uint64) (n int) {
	recent := l.recent.All()
	for _, f := range recent[len(recent)-int(min(matches, uint64(len(recent)))):] {
		a := l.pair.auditor
		if s := a.sightings.find(f.key); s != nil && s.copies == [2]uint8{1, 1} && a.inGoodTime(f.entered, f.left) && !slices.Contains(l.anchors[:], f.key) {
			n++
		}
	}
	return n
}

// leftBeforeEntering reports whether a frame's one passage through the provider ran backwards in time.
func (a *Auditor) leftBeforeEntering(s *sighting) bool {
	return s.copies == [2]uint8{1, 1} && s.left+a.timeline.WidestSlack() < s.entered.Time
}
