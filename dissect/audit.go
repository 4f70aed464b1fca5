package dissect

import (
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/quantile"
	"dvsniff/reassembly"
)

const (
	// lookAhead is how far down the entered frames one that left is searched for.
	lookAhead = 1024
	// recentMatches is how many forwarded frames are remembered, to tell a repeat. As many distinct ones in a row show
	// that the two sockets are aligned again after a loss.
	recentMatches = 16

	excuseTail = "the capture of the other socket may end just before it entered"
)

// relayedRecord is an inner frame as one socket showed it, or a marker for frames that it may have missed.
type relayedRecord struct {
	at       reassembly.Position
	clock    time.Duration // when it was logged
	size     int64
	digest   uint64
	header   [codec.HeaderSize]byte
	digested bool // false when part of the frame was not captured
	optional bool // the provider need not forward it
	loss     bool
	reported bool
}

func (r *relayedRecord) same(o *relayedRecord) bool {
	return r.size == o.size && r.header == o.header && (r.digest == o.digest || !r.digested || !o.digested) && !r.loss && !o.loss
}

// frameLog holds the frames of one direction on one socket until the other socket has accounted for them.
type frameLog struct {
	fifo[relayedRecord]
	overflowAt reassembly.Position
}

func (l *frameLog) drop(m *matcher) {
	m.logged -= l.len()
	l.fifo = fifo[relayedRecord]{}
}

type match struct {
	entered relayedRecord
	leftAt  reassembly.Position
}

// leg compares what entered the provider with what left it, in one direction. Either socket may be ahead.
type leg struct {
	Leg
	relay       *relay
	sender      codec.Role
	entry, exit *tunnelEnd

	overtaken []overtaken // entered, and not yet forwarded though later frames were
	recent    [recentMatches]match
	delays    quantile.Sketch
	// adrift is set by a loss. Equal frames can then be matched with the wrong twin, so differences prove nothing.
	adrift   bool
	aligned  int
	retrying bool
}

type overtaken struct {
	relayedRecord
	by relayedRecord // the later frame, as it left
}

func (l *leg) entered() *frameLog { return &l.entry.logs[l.sender] }
func (l *leg) left() *frameLog    { return &l.exit.logs[l.sender] }

func (l *leg) take(log *frameLog) relayedRecord {
	l.relay.matcher.logged--
	return log.pop()
}

// compare accounts for the frames that have left. With final set, it does not wait for the entry's socket to catch up.
func (l *leg) compare(final bool) {
	entered, left := l.entered(), l.left()
	for left.len() > 0 {
		out := &left.all()[0]
		switch {
		case out.loss:
			l.take(left)
			l.adrift, l.aligned = true, 0
		case entered.len() > 0 && entered.all()[0].loss:
			l.take(entered)
			l.adrift, l.aligned = true, 0
		case entered.len() > 0 && entered.all()[0].same(out):
			l.match()
		case !l.explain(out, final):
			l.retry(out.clock)
			return
		}
	}
	if n := len(l.overtaken); n == 0 || l.overtaken[n-1].reported || l.retrying {
		return
	}
	l.reportSkipped(false)
	if i := slices.IndexFunc(l.overtaken, func(o overtaken) bool { return !o.reported }); i >= 0 {
		l.retry(l.overtaken[i].by.clock)
	}
}

func (l *leg) match() {
	in, out := l.take(l.entered()), l.take(l.left())
	delay := time.Duration(out.at.Time - in.at.Time)
	if l.adrift {
		if l.aligned++; delay < 0 || l.repeats(&in) != nil {
			l.aligned = 0
		}
		l.adrift = l.relay.skewed || l.aligned < recentMatches || l.entered().len()+l.left().len() > 0
	}
	l.recent[l.Matched%recentMatches] = match{in, out.at}
	l.Matched++
	if delay >= 0 {
		l.delays.Add(delay)
	}
}

func (l *leg) repeats(r *relayedRecord) *match {
	for age := range min(l.Matched, recentMatches) {
		if m := &l.recent[(l.Matched-1-age)%recentMatches]; m.entered.same(r) {
			return m
		}
	}
	return nil
}

// explain deals with a leaving frame that is not the next to have entered. It returns false if it is too early to say.
func (l *leg) explain(out *relayedRecord, final bool) bool {
	entered, left := l.entered(), l.left()
	if i := slices.IndexFunc(l.overtaken, func(o overtaken) bool { return o.same(out) }); i >= 0 {
		if o := &l.overtaken[i]; !o.reported {
			l.report(mismatch{text: "left the provider out of order", entered: &o.relayedRecord, left: out, overtaker: &o.by})
		}
		l.overtaken = slices.Delete(l.overtaken, i, i+1)
		l.take(left)
		return true
	}
	ahead := entered.all()[:min(entered.len(), lookAhead)]
	if len(ahead) > 0 && ahead[0].optional {
		l.take(entered)
		return true
	}
	// A frame cannot leave before it enters, so a later twin is no match.
	skipped := slices.IndexFunc(ahead, func(in relayedRecord) bool {
		return in.loss || in.same(out) && (l.relay.skewed || in.at.Time <= out.at.Time)
	})
	if skipped > 0 {
		l.adrift = l.adrift || ahead[skipped].loss
		for range skipped {
			l.overtake(l.take(entered), out)
		}
		return true
	}

	overdue := !l.relay.skewed && l.relay.matcher.d.schedule.settled(out.clock)
	if !final && !overdue && !l.entry.entryDone && entered.len() < lookAhead {
		return false
	}
	if l.adrift || l.entryLostSince() {
		l.adrift, l.aligned = true, 0
		l.Unverified++
		l.take(left)
		return true
	}
	return l.reportStranger(out)
}

// reportStranger reports a frame that left although nothing like it is waiting to.
func (l *leg) reportStranger(out *relayedRecord) bool {
	entered, left := l.entered(), l.left()
	excuse := ""
	if entered.len() == 0 && !l.entryKnownUntil(out.at) {
		if !l.entry.over {
			return false
		}
		excuse = excuseTail
	}
	twin := l.repeats(out)
	switch {
	case excuse != "" && (twin == nil || l.relay.skewed):
		l.Unverified++
	case twin != nil:
		l.report(mismatch{text: "left the provider a second time", entered: &twin.entered, left: out, twin: twin, excuse: excuse})
	case entered.len() == 0 || left.len() > 1 && left.all()[1].same(&entered.all()[0]):
		l.report(mismatch{text: "left the provider, but never entered it", left: out})
	default:
		in := l.take(entered)
		l.report(mismatch{text: "left the provider altered", entered: &in, left: out})
	}
	l.take(left)
	return true
}

// entryLostSince reports a loss on the entry's socket that its tunnel has had no frame to pass on with.
func (l *leg) entryLostSince() bool {
	t := l.entry.tunnel()
	return l.entered().len() == 0 && t != nil && t.outerLost[codec.Client] != t.outer.conn.tracker.lost[codec.Client]
}

// entryKnownUntil reports whether every frame that entered before a given packet is known.
func (l *leg) entryKnownUntil(at reassembly.Position) bool {
	c := l.entry.outer.conn
	return l.entry.entryDone || !l.entry.over && !l.relay.skewed && c.lastFrame[c.sideOf(codec.Client)] > at.Time+int64(settleTime)
}

func (l *leg) overtake(in relayedRecord, by *relayedRecord) {
	switch {
	case in.optional:
	case l.adrift:
		l.aligned = 0
		l.Unverified++
	default:
		if len(l.overtaken) == lookAhead {
			l.reportSkipped(true)
			l.overtaken = slices.Delete(l.overtaken, 0, lookAhead/2)
		}
		l.overtaken = append(l.overtaken, overtaken{in, *by})
	}
}

// reportSkipped gives up on overtaken frames: all of them, or those that have had their time to leave late.
func (l *leg) reportSkipped(all bool) {
	for i := range l.overtaken {
		if o := &l.overtaken[i]; !o.reported && (all || l.relay.matcher.d.schedule.settled(o.by.clock)) {
			o.reported = true
			l.report(mismatch{text: "entered the provider and was skipped, while later ones were forwarded", entered: &o.relayedRecord, overtaker: &o.by})
		}
	}
}

// retry looks again once the other socket has had time to catch up with a frame logged at the given moment.
func (l *leg) retry(logged time.Duration) {
	if l.retrying || l.relay.element == nil {
		return
	}
	l.retrying = true
	l.relay.matcher.d.schedule.whenSettled(logged, func() {
		if l.retrying = false; l.relay.element != nil {
			l.reportSkipped(false)
			l.compare(false)
		}
	})
}

// finish judges what is left. Frames that entered and never left were still in flight.
func (l *leg) finish() {
	l.compare(true)
	l.reportSkipped(true)
	for _, log := range []*frameLog{l.entered(), l.left()} {
		for _, r := range log.all() {
			if !r.loss && !r.optional {
				l.Unverified++
			}
		}
		if seen(log.overflowAt) {
			l.relay.connector.outer.conn.noteOnce(LimitReached, log.overflowAt,
				"too many relayed frames were waiting for the other socket (--max-relay-frames), so some were not compared; raise the limit")
		}
	}
}

func (l *leg) record() Leg {
	r := l.Leg
	if l.delays.Count() > 0 && !l.relay.skewed {
		r.Delay = &Spread{Median: MillisOf(l.delays.At(0.5)), P99: MillisOf(l.delays.At(0.99)), Worst: MillisOf(l.delays.Worst())}
	}
	return r
}
