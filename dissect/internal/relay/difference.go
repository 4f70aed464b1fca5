package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/clock"
	"dvsniff/reassembly"
)

// maxUnjudged bounds the differences of one pair that wait for more evidence.
const maxUnjudged = 256

// Mismatch is a kind of Difference.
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

// Difference is something that left the provider otherwise than it entered.
type Difference struct {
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

	key   uint64 // of the frame that is too many or too few
	found time.Duration
}

// differ queues a difference to be judged. The frames that it points to are copied.
func (l *leg) differ(d *Difference) {
	p := l.pair
	for _, f := range [...]**Frame{&d.Entered, &d.Left, &d.Overtaker} {
		if *f != nil {
			*f = new(**f)
		}
	}
	d.Connector, d.Acceptor, d.Sender, d.Among, d.found = p.connector, p.acceptors()[l.sender], l.sender, p.among, p.auditor.clock.Now()
	p.differences = append(p.differences, d)
	p.judgeDifferences()
}

// crossedFrom looks for the other tunnel on which a stranger entered, and fills in the difference if there is one.
func (l *leg) crossedFrom(d *Difference) bool {
	a := l.pair.auditor
	s := a.sightings.find(d.key)
	if s == nil || s.copies[entering] != 1 || s.source == l.entry || a.before(d.Left.At, s.entered) {
		return false
	}
	s.leaked = true
	d.Kind, d.Source, d.Entered = Crossed, s.source, &Frame{At: s.entered, Size: d.Left.Size, Header: d.Left.Header}
	return true
}

// verdict is what the capture shows about a difference.
type verdict uint8

const (
	undecided verdict = iota
	proven
	unproven
	wrongPair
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

func (p *pair) conclude(d *Difference, v verdict) {
	l := &p.legs[d.Sender]
	if v == proven && !d.EntryUnsure || v == reportedElsewhere {
		l.Mismatched++
	} else {
		l.Unverified++
	}
	if v == proven {
		p.auditor.observer.Difference(d)
	}
	if v != unproven && v != wrongPair || p.doubted {
		return
	}
	p.doubted = true
	p.become(Ambiguous)
	p.auditor.totals.Audited--
	if v == unproven {
		d.Unproven = true
		p.auditor.observer.Difference(d)
	}
}

// judge decides whether a difference is the provider's doing. In a file, where later traffic may yet show a second clock
// or a twin of the tunnel, it waits for that unless other tunnels have already shown the two sockets to be comparable.
func (p *pair) judge(d *Difference, urgent bool) verdict {
	a := p.auditor
	s := a.sightings.find(d.key)
	leftElsewhere := d.Kind == Skipped && s != nil && s.copies[entering] == 1 && s.copies[leaving] > 0
	enteredElsewhere := d.Kind != Skipped && d.Kind != Repeated && s != nil && s.copies[entering] > 0
	if leftElsewhere && !s.leaked && !urgent && !a.passed(2*clock.Settle, d.found) {
		return undecided
	}
	up, down := p.legs[codec.Client].rareAnchors(), p.legs[codec.Server].rareAnchors()
	anchors, matched := up+down, p.legs[codec.Client].Matched+p.legs[codec.Server].Matched
	link := p.link()
	timed := p.accounted && !link.isSkewed()
	tied := anchors >= 2 && !p.hurried && sameProvider(p.connector.Socket, p.acceptor.Socket)
	blame := proven
	if leftElsewhere && s.leaked {
		blame = reportedElsewhere
	}
	switch {
	case (timed || tied) && link.vouches(&a.sightings, p.connector.serial):
		return blame
	case !urgent && !a.options.Live && !a.passed(reach, d.found):
		return undecided
	case tied, timed && matched > 0 && (anchors >= 2 || !leftElsewhere && !enteredElsewhere || d.Kind == Crossed && p.sourceIsAnother(d)):
		return blame
	case (up > 0 && down > 0 || anchors > 2) && matched > uint64(len(p.differences)):
		return blame
	case anchors == 0 && link.isSkewed():
		return wrongPair
	case !urgent && !a.passed(2*clock.Settle, d.found):
		return undecided // The next frames may settle it.
	}
	return unproven
}

// sourceIsAnother reports whether the tunnel that a crossed frame came from cannot be this one under any clock.
func (p *pair) sourceIsAnother(d *Difference) bool {
	source, c := d.Source, p.connector
	otherDaemon := source.Daemon().Known() && source.Daemon().Digest != c.daemon.Digest
	otherMode := source.group != nil && source.group.mode != c.group.mode
	return otherDaemon || otherMode || p.auditor.inGoodTime(d.Entered.At, d.Left.At) && p.legs[codec.Client].anchored+p.legs[codec.Server].anchored > 0
}

// rareAnchors counts the anchors that have had no twin since.
func (l *leg) rareAnchors() int {
	n := 0
	for _, key := range l.anchors[:l.anchored] {
		s := l.pair.auditor.sightings.find(key)
		if s == nil || s.copies[entering] <= 1 {
			n++
		}
	}
	return n
}
