package relay

import (
	"math"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/quantile"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

const (
	// lookAhead is how far down the entered frames one that left is searched for.
	lookAhead = 1024
	// recentMatches is how many forwarded frames are remembered, to tell a repeat. As many distinct ones in a row show
	// that the two sockets are aligned again after a loss, even if none is rare.
	recentMatches = 16
	// maxUndone is how many of the latest frames are compared anew when a pairing is undone.
	maxUndone = 128
	// unnoticedSkew is how far a second clock may be off while frames still seem to leave after they enter.
	unnoticedSkew = 5 * time.Millisecond
)

// alignment says whether it is known which frame has to leave next.
type alignment uint8

const (
	aligned alignment = iota
	// unaligned follows a loss. Equal frames can then be matched with the wrong twin, so differences prove nothing.
	unaligned
)

// resemblance says what has been seen of other tunnels with a leg's frames. It is followed only where frames are missing,
// since the twins of those that seem rare may be among them.
type resemblance uint8

const (
	unparalleled resemblance = iota
	lookalike
)

// haste says whether a comparison may wait for the other socket to catch up.
type haste uint8

const (
	patiently haste = iota
	finally
)

// Counts is the outcome for the frames of one direction.
type Counts struct {
	Matched, Mismatched uint64
	Unverified          uint64 // seen on one socket only: in flight at the end, or next to a loss
	Delays              quantile.Sketch
}

// leg compares what entered the provider with what left it, in one direction. Either socket may be ahead.
type leg struct {
	Counts
	pair        *pair
	sender      codec.Role
	entry, exit *End // nil until the leg starts

	alignment   alignment
	run         int   // distinct matches in a row while unaligned
	exitWhole   int64 // the capture time from which nothing left unseen
	resemblance resemblance
	anchored    int
	anchors     [anchorsKept]uint64 // rare frames that were matched
	recent      fifo.Queue[forwarded]
	backwards   bool // a matched frame left before it entered
	overtaken   []overtaken
}

// forwarded is enough of a matched frame to know it again.
type forwarded struct {
	key           uint64
	entered, left reassembly.Position
}

// overtaken is a frame that entered, and has not left though later ones have.
type overtaken struct {
	record
	by    record // the later frame, as it left
	state overtakenState
}

type overtakenState uint8

const (
	awaited   overtakenState = iota
	tentative                // it was overtaken while the leg was unaligned
	reported
)

func (l *leg) start(p *pair, sender codec.Role, announcement *End) {
	l.pair, l.sender, l.entry, l.exit = p, sender, p.connector, announcement
	if sender == codec.Server {
		l.entry, l.exit = l.exit, l.entry
	}
	l.entry.attach(sender, l)
	l.exit.attach(sender, l)
	l.catchUp()
	l.Matched = uint64(min(l.entered().taken(), l.left().taken(), l.left().intact))
}

// catchUp follows a pairing that was undone, which has taken frames from one log that the other still holds.
func (l *leg) catchUp() {
	ahead, behind := l.entered(), l.left()
	if ahead.taken() < behind.taken() {
		ahead, behind = behind, ahead
	}
	n := ahead.taken()
	if n == behind.taken() {
		return
	}
	if chain, _ := behind.chainAt(n); min(ahead.intact, behind.intact) < n || chain != ahead.before {
		l.loseAlignment()
		return
	}
	for behind.taken() < n {
		l.drop(behind)
	}
}

func (l *leg) entered() *log { return &l.entry.logs[l.sender] }
func (l *leg) left() *log    { return &l.exit.logs[l.sender] }

func (l *leg) acceptorsEnd() *End {
	if l.sender == codec.Client {
		return l.exit
	}
	return l.entry
}

func (l *leg) whole() bool { return l.entered().unbroken() && l.left().unbroken() }

// disturbed reports whether the provider has, or may have, changed what the sender sent.
func (l *leg) disturbed() bool {
	return l.Mismatched > 0 || len(l.overtaken) > 0 || slices.ContainsFunc(l.pair.differences, func(d *endDifference) bool { return d.Sender == l.sender })
}

// take returns a copy of the oldest record that waits in a log, which then waits no longer.
func (l *leg) take(from *log) record {
	r := *from.head()
	l.drop(from)
	return r
}

func (l *leg) drop(from *log) {
	a, keep := l.pair.auditor, 0
	if l.pair.untested() && a.options.Memory.Roomy() {
		keep = maxUndone
	}
	from.pop(keep)
	a.frames--
	a.trim(from)
}

// compare accounts for the frames that have left.
func (l *leg) compare(h haste) {
	for l.entry != nil && l.left().Len() > 0 {
		entered, out := l.entered(), l.left().head()
		switch {
		case out.standing == gap:
			l.exitWhole = max(l.take(l.left()).At.Time, 0)
			l.loseAlignment()
		case entered.Len() > 0 && entered.head().standing == gap:
			l.drop(entered)
			l.loseAlignment()
		case entered.Len() > 0 && entered.head().same(out):
			l.match()
		case !l.explain(out, h):
			l.lookAgain(out.logged)
			return
		}
	}
	if l.entry != nil && len(l.overtaken) > 0 {
		l.reportSkipped(h)
	}
}

// lookAgain has the pair reviewed once the other socket has had time to catch up with a frame.
func (l *leg) lookAgain(logged time.Duration) {
	if c := l.pair.auditor.clock; l.entry != nil && !c.Passed(clock.Settle, logged) {
		l.pair.connector.reviewIn(logged + clock.Settle - c.Now())
	}
}

func (l *leg) loseAlignment() {
	l.alignment, l.run = unaligned, 0
	l.overtaken = slices.DeleteFunc(l.overtaken, func(o overtaken) bool {
		if o.state == tentative {
			l.Unverified++
		}
		return o.state == tentative
	})
}

func (l *leg) realign() {
	if l.pair.offClock() {
		l.loseAlignment() // Only time said that the tentative frames did not leave during the loss.
	}
	l.alignment = aligned
	for i := range l.overtaken {
		if o := &l.overtaken[i]; o.state == tentative {
			o.state = awaited
		}
	}
}

func (l *leg) match() {
	p, a := l.pair, l.pair.auditor
	in, out := *l.entered().head(), *l.left().head()
	l.drop(l.entered())
	l.drop(l.left())
	_, related := a.slack(in.At, out.At)
	delay := time.Duration(out.At.Time - in.At.Time)
	if l.resemblance == unparalleled && !l.whole() && in.distinctive() && !a.sightings.once(in.key) {
		l.sawTwin()
	}
	leftFirst := a.before(out.At, in.At)
	if related && leftFirst && l.alignment == aligned && in.distinctive() {
		l.backwards = true
	}
	switch {
	case l.alignment == aligned && l.anchored == anchorsKept:
	case out.key != 0 && a.sightings.rare(&in):
		l.anchor(&in, &out)
		l.realign()
	case l.alignment == aligned:
	case delay < 0 || !related || l.twinOf(&in) != nil:
		l.run = 0
	default:
		l.run++
		if l.run >= recentMatches && l.entered().Len()+l.left().Len() == 0 {
			l.realign()
		}
	}
	if l.recent.Len() == recentMatches {
		l.recent.Pop()
	}
	a.spareRecents.Provide(&l.recent)
	l.recent.Push(forwarded{in.key, in.At, out.At})
	l.Matched++
	if related && !leftFirst && p.pairing == Certain {
		passage := &a.passage
		passage.Connector, passage.Acceptor, passage.Sender = p.connector, l.acceptorsEnd(), l.sender
		passage.Header, passage.Entered, passage.Left = in.Header, in.At, out.At
		a.observer.Passed(passage)
		l.Delays.Add(max(0, delay-passage.Blocked))
	}
}

// sawTwin starts the anchors anew: those so far may have twins that the capture lacks.
func (l *leg) sawTwin() {
	l.resemblance, l.anchored = lookalike, 0
}

// anchor takes a matched frame that no other tunnel has carried. It shows where the two logs stand, and whether the two
// sockets are on one clock.
func (l *leg) anchor(in, out *record) {
	p, a := l.pair, l.pair.auditor
	if l.anchored == anchorsKept {
		return
	}
	l.anchors[l.anchored] = in.key
	l.anchored++
	link := p.acceptor.Socket.makeLinkTo(p.connector.Socket)
	_, related := a.slack(in.At, out.At)
	switch {
	case a.inGoodTime(in.At, out.At):
		if link.witnesses[0].tunnel != p.connector.serial {
			link.witnesses[1] = link.witnesses[0]
		}
		link.witnesses[0] = witness{p.connector.serial, in.key}
		// On one clock, frames take some time both ways.
		link.skewed = link.skewed && (p.hurried || p.legs[l.sender.Peer()].anchored == 0)
	case related && a.before(out.At, in.At):
		p.hurried, l.backwards = true, true
		a.markSkewed(p.connector.Socket, p.acceptor.Socket)
	default:
		p.hurried = true
	}
}

func (l *leg) justForwarded(f *forwarded) bool {
	return f != nil && f == &l.recent.All()[l.recent.Len()-1]
}

func (l *leg) twinOf(r *record) *forwarded {
	recent := l.recent.All()
	for i := range slices.Backward(recent) {
		if recent[i].key == r.key && r.key != 0 {
			return &recent[i]
		}
	}
	return nil
}

// explain deals with a leaving frame that is not the next to have entered. It returns false if it is too early to say.
func (l *leg) explain(out *record, h haste) bool {
	a, entered := l.pair.auditor, l.entered()
	if i := slices.IndexFunc(l.overtaken, func(o overtaken) bool { return o.same(out) }); i >= 0 {
		l.leftLate(i, out)
		return true
	}
	ahead := entered.All()[:min(entered.Len(), lookAhead)]
	if len(ahead) > 0 && ahead[0].standing == optional {
		l.drop(entered)
		return true
	}
	// A frame cannot leave before it enters, so a later twin is no match. A rare frame has none, whatever the clocks say.
	rare := a.sightings.rare(out)
	skipped := slices.IndexFunc(ahead, func(in record) bool {
		return in.standing == gap || in.same(out) && (rare || !a.before(out.At, in.At))
	})
	switch {
	case skipped <= 0 || ahead[skipped].standing != gap:
	case l.alignment == aligned && (l.resumesAt(0) || l.resumesAt(1)):
		skipped = -1
	default:
		l.loseAlignment()
		l.exitWhole = math.MaxInt64
	}
	_, related := a.slack(l.entry.asked, out.At)
	// In a file, only a frame that has passed this way in good time shows that the entry's socket does not lag.
	inStep := related && !l.pair.offClock() && (l.anchored > 0 || !a.patient())
	overdue := h == finally || entered.Len() >= lookAhead || (l.entry.sealed || inStep) && a.passed(clock.Settle, out.logged)
	switch {
	case skipped <= 0 && !overdue:
		return false
	case l.alignment == aligned && l.pair.revisable():
		l.pair.revise()
		return false
	case skipped > 0:
		for range skipped {
			l.overtake(l.take(entered), out)
		}
		return true
	case l.alignment == unaligned || entered.Len() == 0 && l.entry.Socket.Losses.Since(l.entry.synced, codec.Client):
		l.passOver(out)
		return true
	}
	return l.reportStranger(out, h)
}

// resumesAt reports whether the second of the frames that have left is the one at a place among those that have entered.
func (l *leg) resumesAt(place int) bool {
	return l.left().Len() > 1 && l.entered().Len() > place && l.left().All()[1].same(&l.entered().All()[place])
}

func (l *leg) leftLate(i int, out *record) {
	switch o := &l.overtaken[i]; o.state {
	case awaited:
		l.differ(&endDifference{Kind: Reordered, Entered: &o.Frame, Left: &out.Frame, Overtaker: &o.by.Frame})
	case tentative:
		l.Unverified++
	}
	l.overtaken = slices.Delete(l.overtaken, i, i+1)
	l.drop(l.left())
}

// reportStranger reports a frame that left although nothing like it is waiting to.
func (l *leg) reportStranger(out *record, h haste) bool {
	entered, left := l.entered(), l.left()
	unsure := entered.Len() == 0 && !l.entry.sealed && (l.pair.offClock() || !l.entry.entryKnownUntil(out.At))
	if unsure && l.entry.life == open && h == patiently {
		return false
	}
	d := &endDifference{Left: &out.Frame, extra: out.key}
	switch twin := l.twinOf(out); {
	case twin != nil && slices.Contains(l.anchors[:l.anchored], out.key) && !entered.unbroken():
		l.withdrawAnchor() // Its twin entered unseen, so the two logs never were aligned.
		d = nil
	case unsure && (twin == nil || l.pair.offClock()):
		l.passOver(out)
		return true
	case !unsure && (l.crossedFrom(d) || l.strayedFrom(d, l.justForwarded(twin))):
	case twin != nil:
		d.Kind, d.EntryUnsure, d.FirstLeft = Repeated, unsure, twin.left
		d.Entered = &Frame{At: twin.entered, Size: out.Size, Header: out.Header}
	case entered.Len() == 0 || l.resumesAt(0):
		d.Kind = Invented
	case left.Len() == 1 && h == patiently && entered.head().Header != out.Header && l.exit.life == open && !l.pair.auditor.options.Live:
		return false // The next frame to leave tells an altered frame from an invented one.
	default:
		in := l.take(entered)
		d.Kind, d.Entered, d.missing = Altered, &in.Frame, in.key
	}
	if d == nil {
		l.Unverified++
	} else {
		l.differ(d)
	}
	l.drop(left)
	return true
}

// withdrawAnchor gives up the alignment, and the differences that rest on it and have not been reported.
func (l *leg) withdrawAnchor() {
	p := l.pair
	p.differences = slices.DeleteFunc(p.differences, func(d *endDifference) bool {
		if d.Sender == l.sender {
			l.Unverified++
		}
		return d.Sender == l.sender
	})
	l.loseAlignment()
}

func (l *leg) overtake(in record, by *record) {
	a, state := l.pair.auditor, awaited
	if l.alignment == unaligned {
		// Only a frame without a twin, that entered when every leaving frame was being seen, can be missed for certain.
		state, l.run = tentative, 0
		whole := reassembly.Position{Input: by.At.Input, Time: min(l.exitWhole, math.MaxInt64/2) + int64(unnoticedSkew)}
		if in.standing == due && (!a.sightings.neverLeft(&in) || !a.before(whole, in.At) || l.pair.offClock()) {
			l.Unverified++
			return
		}
	}
	if in.standing == optional {
		return
	}
	if len(l.overtaken) == lookAhead {
		l.reportSkipped(finally)
		l.overtaken = slices.Delete(l.overtaken, 0, len(l.overtaken)/2)
	}
	l.overtaken = append(l.overtaken, overtaken{in, *by, state})
}

// reportSkipped gives up on the overtaken frames that have had their time to leave late.
func (l *leg) reportSkipped(h haste) {
	for i := len(l.overtaken) - l.unreported(); i < len(l.overtaken); i++ {
		switch o := &l.overtaken[i]; {
		case o.state != awaited:
		case h == finally || l.pair.auditor.passed(clock.Settle, o.by.logged):
			o.state = reported
			if s := l.pair.auditor.sightings.find(o.key); s != nil {
				s.skipped = true
			}
			l.differ(&endDifference{Kind: Skipped, Entered: &o.Frame, Overtaker: &o.by.Frame, missing: o.key})
		default:
			l.lookAgain(o.by.logged)
			return
		}
	}
}

// unreported counts the overtaken frames after the last that was reported.
func (l *leg) unreported() int {
	n := 0
	for n < len(l.overtaken) && l.overtaken[len(l.overtaken)-1-n].state != reported {
		n++
	}
	return n
}

// idle reports whether every frame has been accounted for.
func (l *leg) idle() bool {
	return l.entry == nil || l.entered().Len()+l.left().Len()+l.unreported() == 0
}

// undelivered returns the oldest frame that has entered and has to leave next.
func (l *leg) undelivered() (Frame, bool) {
	for _, r := range l.entered().All() {
		if r.standing == due && l.alignment == aligned {
			return r.Frame, true
		}
		if r.standing == gap {
			break
		}
	}
	return Frame{}, false
}

// counts adds the frames that are in flight to what has been decided.
func (l *leg) counts() Counts {
	c := l.Counts
	if l.entry == nil {
		return c
	}
	c.Unverified += l.entered().due() + l.left().due()
	for i := range l.overtaken {
		if l.overtaken[i].state != reported {
			c.Unverified++
		}
	}
	return c
}
