package compare

import (
	"math"
	"slices"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

const (
	// lookAhead is how far down the entered frames one that left is searched for.
	lookAhead = 1024
	// recentMatches is how many forwarded frames are remembered, to tell a repeat. As many different ones in a row show
	// that the two logs are aligned again after a gap, even if none is rare. Three will do if they are distinctive.
	recentMatches = 16
	// unnoticedSkew is how far a second clock may be off while frames still seem to leave after they enter.
	unnoticedSkew = int64(5 * time.Millisecond)
)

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

// Difference is something that left the provider otherwise than it entered. A frame that does not apply is nil.
type Difference struct {
	Kind          Mismatch
	Entered, Left *model.Frame
	Overtaker     *model.Frame        // a later frame, as it left
	FirstLeft     reassembly.Position // of a repeated frame
	// EntryUnsure says that the frame may have entered in packets at the very end of its socket's capture.
	EntryUnsure bool
	// ByTime says that only the clocks keep the frame from being in a gap, or from having entered later.
	ByTime bool
}

// Context is what a Direction needs to know beyond its two logs, and where its results go.
type Context interface {
	// Rare reports whether no other tunnel has carried a frame, and NeverLeft whether such a frame has only entered.
	Rare(r *Record) bool
	NeverLeft(r *Record) bool
	// LeftFirst says whether a frame left before another entered.
	LeftFirst(in, out *Record) timeline.Answer
	// EntryCaptured says whether all that entered before a frame left is in the log, or marked there as a gap.
	EntryCaptured(out *Record) timeline.Answer
	// Waited reports whether the wait for something, which began with a frame, is over. If not, Run is called again then.
	Waited(r *Record, wait Wait) bool

	Matched(in, out *Record)
	Differs(d Difference)
	// Crossed looks for the other tunnel on which a frame entered. If there is one, it reports the difference itself.
	Crossed(out *Record, likelyRepeat, entryUnsure bool) bool
}

// Wait is something that a comparison can wait for.
type Wait uint8

// The waits.
const (
	ForEntry     Wait = iota // the same frame on the other socket, which may lag
	ForProof                 // later traffic there, which shows that it never entered
	ForNextFrame             // the next to leave, which tells an altered frame from an invented one
	ForOvertaken             // an earlier frame, which may leave late
)

// Counts is the outcome for the frames of one direction.
type Counts struct {
	Matched, Mismatched uint64
	Unverified          uint64 // seen on one socket only: in flight at the end, or next to a gap
}

// Direction compares one party's frames. Either socket may be ahead. It counts a Difference neither as mismatched nor
// as unverified, since that depends on the pairing.
type Direction struct {
	Counts
	// LatestOvertaken is when the latest frame entered that a later one has passed, whether or not that proves anything.
	LatestOvertaken int64
	// LatestUnmatched is when the latest frame left that a loss keeps from being matched.
	LatestUnmatched int64

	context       Context
	entered, left *Log

	// unaligned follows a gap. Equal frames can then be matched with the wrong duplicate, so differences prove nothing.
	unaligned bool
	run       int     // different frames that were matched in a row since
	exitWhole int64   // the capture time from which nothing left unseen
	recent    *Recent // nil until a frame is matched, unless one was provided
	overtaken []overtaken
}

// Recent is room for the latest matched frames of a Direction.
type Recent [recentMatches]forwarded

// forwarded is enough of a matched frame to know it again.
type forwarded struct {
	digest        uint64
	entered, left reassembly.Position
}

// overtaken is a frame that entered, and has not left though a later one has.
type overtaken struct {
	Record
	by       Record
	state    overtakenState
	afterGap bool
}

type overtakenState uint8

const (
	awaited   overtakenState = iota
	tentative                // it was overtaken while the logs were unaligned
	reported                 // or it never will be
)

// Start prepares the zero Direction.
func (d *Direction) Start(context Context, entered, left *Log) {
	d.context, d.entered, d.left = context, entered, left
}

// Provide gives a Direction that has matched nothing the room that another has released.
func (d *Direction) Provide(room *Recent) { d.recent = room }

// Release takes the room, if there is any, from a Direction whose logs will get no more frames.
func (d *Direction) Release() (room *Recent) {
	room, d.recent = d.recent, nil
	return room
}

// Run accounts for the frames that have left, as far as it is not too early to say.
func (d *Direction) Run() {
	for d.left.Len() > 0 {
		out := d.left.head()
		if out.Digest == 0 && !out.IsGap() { // It may be any frame of its size, so none of those is missed for certain.
			d.exitWhole = max(d.exitWhole, out.At.Time)
		}
		switch {
		case out.IsGap():
			d.exitWhole = max(d.left.Pop().At.Time, 0)
			d.loseAlignment()
		case d.entered.Len() > 0 && d.entered.head().IsGap():
			d.entered.Pop()
			d.loseAlignment()
		case d.entered.Len() > 0 && d.entered.head().Same(out):
			d.match(d.entered.head(), out)
		case !d.explain(out):
			return
		}
	}
	if len(d.overtaken) > 0 {
		d.reportSkipped(false)
	}
}

func (d *Direction) loseAlignment() {
	d.unaligned, d.run = true, 0
	before := len(d.overtaken)
	d.overtaken = slices.DeleteFunc(d.overtaken, func(o overtaken) bool { return o.state == tentative })
	d.Unverified += uint64(before - len(d.overtaken))
}

func (d *Direction) match(in, out *Record) {
	if d.unaligned {
		if d.run++; in.Distinctive() {
			d.run += recentMatches / 3
		}
		if d.context.LeftFirst(in, out) != timeline.No || d.duplicateOf(in) != nil {
			d.run = 0
		}
		if out.Digest != 0 && d.context.Rare(in) || d.run >= recentMatches && d.entered.Len()+d.left.Len() == 2 {
			d.align()
		}
	}
	if d.recent == nil {
		d.recent = new(Recent)
	}
	d.recent[d.Matched%recentMatches] = forwarded{in.Digest, in.At, out.At}
	d.Matched++
	d.context.Matched(in, out)
	d.entered.Pop()
	d.left.Pop()
}

func (d *Direction) align() {
	d.unaligned = false
	for i := range d.overtaken {
		if o := &d.overtaken[i]; o.state == tentative {
			o.state = awaited
		}
	}
}

// duplicateOf returns the latest matched frame that equals r, or nil.
func (d *Direction) duplicateOf(r *Record) *forwarded {
	if d.recent == nil {
		return nil
	}
	for back := range min(d.Matched, recentMatches) {
		if f := &d.recent[(d.Matched-1-back)%recentMatches]; f.digest == r.Digest && r.Digest != 0 {
			return f
		}
	}
	return nil
}

// explain deals with a leaving frame that is not the next to have entered. It returns false if it is too early to say.
func (d *Direction) explain(out *Record) bool {
	if i := slices.IndexFunc(d.overtaken, func(o overtaken) bool { return o.Same(out) }); i >= 0 {
		d.leftLate(i, out)
		return true
	}
	ahead := d.entered.All()[:min(d.entered.Len(), lookAhead)]
	if len(ahead) > 0 && ahead[0].Sight == model.Optional {
		d.overtake(d.entered.Pop(), out)
		return true
	}
	// A frame cannot leave before it enters, so a later duplicate is no match. A rare frame has none, on any clock.
	rare := d.context.Rare(out)
	skipped := slices.IndexFunc(ahead, func(in Record) bool {
		return in.IsGap() || in.Same(out) && (rare || d.context.LeftFirst(&in, out) != timeline.Yes)
	})
	switch {
	case skipped <= 0 || !ahead[skipped].IsGap():
	case !d.unaligned && (d.resumesAt(0) || d.resumesAt(1)):
		skipped = -1
	default:
		d.loseAlignment()
		d.exitWhole = math.MaxInt64
	}
	if skipped > 0 {
		for range skipped {
			d.overtake(d.entered.Pop(), out)
		}
		return true
	}
	return (d.entered.Len() >= lookAhead || d.enteredInGap() || d.context.Waited(out, ForEntry)) && d.takeUnmatched(out)
}

// enteredInGap reports whether the first frame to have left is older than the first to have entered since a gap.
func (d *Direction) enteredInGap() bool {
	if !d.unaligned || d.entered.Len() == 0 || !d.context.Rare(d.entered.head()) {
		return false
	}
	return slices.ContainsFunc(d.left.All()[:min(d.left.Len(), lookAhead)], func(out Record) bool { return d.entered.head().Same(&out) })
}

// resumesAt reports whether the second of the frames that have left is the one at a place among those that have entered.
func (d *Direction) resumesAt(place int) bool {
	return d.left.Len() > 1 && d.entered.Len() > place && d.left.All()[1].Same(&d.entered.All()[place])
}

func (d *Direction) leftLate(i int, out *Record) {
	switch o := &d.overtaken[i]; {
	case o.state == awaited:
		d.context.Differs(Difference{Kind: Reordered, Entered: new(o.Frame), Left: new(out.Frame), Overtaker: new(o.by.Frame)})
	case o.state == tentative, o.Sight == model.Optional:
		d.Unverified++
	}
	d.overtaken = slices.Delete(d.overtaken, i, i+1)
	d.left.Pop()
}

// takeUnmatched takes a frame that left although nothing like it is waiting to. It returns false if it is too early.
func (d *Direction) takeUnmatched(out *Record) bool {
	captured := timeline.Yes
	if d.entered.Len() == 0 {
		captured = d.context.EntryCaptured(out)
	}
	duplicate, unsure := d.duplicateOf(out), captured == timeline.Unknown
	switch {
	case d.unaligned || captured == timeline.No:
		d.loseAlignment()
		d.Unverified++
		d.LatestUnmatched = out.At.Time
	case unsure && !d.context.Waited(out, ForProof):
		return false
	case d.context.Crossed(out, duplicate != nil && duplicate == &d.recent[(d.Matched-1)%recentMatches], unsure):
	case duplicate != nil:
		entered := out.Frame
		entered.At = duplicate.entered
		d.context.Differs(Difference{Kind: Repeated, Entered: &entered, Left: new(out.Frame), FirstLeft: duplicate.left, EntryUnsure: unsure})
	case d.entered.Len() == 0 || d.resumesAt(0):
		d.context.Differs(Difference{Kind: Invented, Left: new(out.Frame), EntryUnsure: unsure})
	case d.left.Len() == 1 && d.entered.head().Header != out.Header && !d.context.Waited(out, ForNextFrame):
		return false
	default:
		d.context.Differs(Difference{Kind: Altered, Entered: new(d.entered.Pop().Frame), Left: new(out.Frame)})
	}
	d.left.Pop()
	return true
}

func (d *Direction) overtake(in Record, by *Record) {
	if len(d.overtaken) == lookAhead {
		d.reportSkipped(true)
		d.overtaken = slices.Delete(d.overtaken, 0, len(d.overtaken)/2)
	}
	if in.Sight == model.Optional { // It need not leave, but is not invented if it does.
		d.overtaken = slices.Insert(d.overtaken, len(d.overtaken)-d.unreported(), overtaken{Record: in, state: reported})
		return
	}
	d.LatestOvertaken = in.At.Time
	state := awaited
	if d.unaligned {
		// Only a rare frame that entered while every leaving frame was being seen can be missed for certain.
		state, d.run = tentative, 0
		whole := *by
		whole.At.Time = min(d.exitWhole, math.MaxInt64/2) + unnoticedSkew
		if !d.context.NeverLeft(&in) || d.context.LeftFirst(&in, &whole) != timeline.Yes {
			d.Unverified++
			return
		}
	}
	d.overtaken = append(d.overtaken, overtaken{in, *by, state, d.unaligned})
}

// reportSkipped gives up on the overtaken frames that have had their time to leave late.
func (d *Direction) reportSkipped(now bool) {
	for i := len(d.overtaken) - d.unreported(); i < len(d.overtaken); i++ {
		switch o := &d.overtaken[i]; {
		case o.state != awaited:
		case now || d.context.Waited(&o.by, ForOvertaken):
			o.state = reported
			d.context.Differs(Difference{Kind: Skipped, Entered: new(o.Frame), Overtaker: new(o.by.Frame), ByTime: o.afterGap})
		default:
			return
		}
	}
}

// unreported counts the overtaken frames after the last that was reported.
func (d *Direction) unreported() int {
	n := 0
	for n < len(d.overtaken) && d.overtaken[len(d.overtaken)-1-n].state != reported {
		n++
	}
	return n
}

// Idle reports whether every frame has been accounted for.
func (d *Direction) Idle() bool { return d.entered.Len()+d.left.Len()+d.unreported() == 0 }

// Undelivered returns the oldest frame that has entered and has to leave next, or nil.
func (d *Direction) Undelivered() *Record {
	for i := range d.entered.All() {
		switch r := &d.entered.All()[i]; {
		case d.unaligned || r.IsGap() || d.left.Len() > 0:
			return nil
		case r.Sight == model.Due:
			return r
		}
	}
	return nil
}

// Surrender takes out a frame that fits, since it has left on another tunnel: an overtaken one or, if next is set, the
// next that is due. It returns nil if there is none.
func (d *Direction) Surrender(fits func(*model.Frame) bool, next bool) *model.Frame {
	for i := range d.overtaken {
		if o := &d.overtaken[i]; o.state == awaited && fits(&o.Frame) {
			o.state = reported
			d.Mismatched++
			return new(o.Frame)
		}
	}
	if r := d.Undelivered(); next && r != nil && r == d.entered.head() && fits(&r.Frame) {
		r.Sight = model.Optional
		return new(r.Frame)
	}
	return nil
}

// Total adds the frames that are in flight to what has been decided.
func (d *Direction) Total() Counts {
	c := d.Counts
	c.Unverified += d.entered.Due() + d.left.Due()
	for i := range d.overtaken {
		if d.overtaken[i].state != reported {
			c.Unverified++
		}
	}
	return c
}

// Overtaken reports whether any frame has been.
func (d *Direction) Overtaken() bool { return len(d.overtaken) > 0 }
