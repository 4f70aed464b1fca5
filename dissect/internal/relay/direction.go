package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/quantile"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
)

const (
	// anchorsKept is how many rare frames are remembered in each direction.
	anchorsKept = 4
	// anchorsPastTwin is how many rare frames in one direction outweigh the signs of an identical tunnel.
	anchorsPastTwin = 32
	// liveProofTimeout is how long a live run waits for traffic to show that a frame never entered, before it warns.
	liveProofTimeout = 5 * time.Second
)

// direction is one party's frames in a pair. It is the compare.Context of their comparison.
type direction struct {
	compare.Direction
	pair        *pair
	sender      codec.Role
	entry, exit *end // nil until the direction starts
	delays      quantile.Sketch

	anchors  [anchorsKept]anchor // the latest rare frames that were matched
	anchored int
	untimely int // how many of them did not take the time that a provider takes

	// What its matched frames have shown.
	duplicated bool // one has a duplicate in another tunnel
	backwards  bool // one left before it entered

	// tracedElsewhere says that a frame which left had entered at an end that may be the tunnel's true one.
	tracedElsewhere bool

	final bool // the pair is over, so nothing is waited for
}

type anchor struct {
	digest  uint64
	matched uint64 // frames up to this one
}

func (d *direction) start(p *pair, sender codec.Role, announcement *end) {
	d.pair, d.sender, d.entry, d.exit = p, sender, p.connect, announcement
	if sender == codec.Server {
		d.entry, d.exit = d.exit, d.entry
	}
	d.Start(d, &d.entry.logs[sender].Log, &d.exit.logs[sender].Log)
	if d.Counts.Matched == 0 {
		d.Provide(p.auditor.spareRecents.Get())
	}
}

func (d *direction) acceptedEnd() *end {
	if d.sender == codec.Client {
		return d.exit
	}
	return d.entry
}

func (d *direction) whole() bool {
	return d.entry.logs[d.sender].Unbroken() && d.exit.logs[d.sender].Unbroken()
}

func (d *direction) run() {
	a, entered, left := d.pair.auditor, &d.entry.logs[d.sender], &d.exit.logs[d.sender]
	before, unjudged := entered.Len()+left.Len(), len(d.pair.differences)
	d.Run()
	a.frames += entered.Len() + left.Len() - before
	a.trim(entered)
	a.trim(left)
	if len(d.pair.differences) > unjudged {
		d.pair.judge()
	}
}

// outrunsEntry reports whether a frame has left for which the entry's socket has no packet. The direction may be nil.
func (d *direction) outrunsEntry() bool {
	if d == nil || d.entry.logs[d.sender].Len() > 0 || d.exit.logs[d.sender].Len() == 0 {
		return false
	}
	out := d.exit.logs[d.sender].First()
	return !out.IsGap() && d.EntryCaptured(out) == timeline.Unknown
}

// rareAnchors counts the anchors that are still rare, among those that came after so many matched frames.
func (d *direction) rareAnchors(after uint64) (n int) {
	for _, anchor := range d.anchors[:min(d.anchored, anchorsKept)] {
		// Where no packet is missing, a second copy that left is this tunnel's repeat.
		f := d.pair.auditor.index.find(anchor.digest)
		if anchor.matched > after && (f.rare() || f.copies[entering] <= 1 && d.whole() && !d.entry.inLossyCapture()) {
			n++
		}
	}
	return n
}

// mayShowTwin reports whether the anchors may be rare only because an identical tunnel's copies were lost. Frames that a
// second tunnel has carried point to that, and so do more frames without a counterpart than there are anchors.
func (d *direction) mayShowTwin() bool {
	if d.anchored >= anchorsPastTwin || d.rareAnchors(0) == 0 || !d.entry.inLossyCapture() && !d.exit.inLossyCapture() {
		return false
	}
	unmatched := d.Unverified + d.pair.directions[d.sender.Peer()].Unverified
	return d.duplicated || unmatched > uint64(d.anchored) && !d.pair.inSet()
}

// Rare implements compare.Context, like the rest of this file.
func (d *direction) Rare(r *compare.Record) bool {
	return r.Distinctive() && d.pair.auditor.index.find(r.Digest).rare()
}

func (d *direction) NeverLeft(r *compare.Record) bool {
	f := d.pair.auditor.index.find(r.Digest)
	return f != nil && f.copies == [2]uint8{entering: 1}
}

func (d *direction) LeftFirst(in, out *compare.Record) timeline.Answer {
	if d.pair.connect.skewed {
		return timeline.Unknown
	}
	return d.pair.auditor.timeline.Before(d.exit.At(out.At), d.entry.At(in.At))
}

func (d *direction) EntryCaptured(out *compare.Record) timeline.Answer {
	captured := d.entry.entryCaptured(d.exit.At(out.At))
	if d.pair.connect.skewed && !d.entry.sealed() {
		return min(captured, timeline.Unknown) // On a second clock, later times are not later packets.
	}
	return captured
}

func (d *direction) Waited(r *compare.Record, wait compare.Wait) bool {
	a, span := d.pair.auditor, settleTime
	switch {
	case d.final:
		return true
	case wait == compare.ForEntry && !d.entry.sealed() && !d.inStep():
		span = timeline.MaxOffset
	case wait == compare.ForProof && a.mayWaitForSkew():
		span = timeline.MaxOffset
	case wait == compare.ForProof:
		span = liveProofTimeout
	case wait == compare.ForNextFrame && !d.exit.Over && a.mayWaitForSkew():
		span = timeline.MaxOffset
	}
	if span > settleTime {
		d.pair.connect.reviewLater(r.Logged) // Other tunnels' traffic may settle it sooner.
	}
	return d.pair.connect.waited(span, r.Logged)
}

// inStep reports whether the entry's socket is known not to lag. In a file, only a frame that has passed this way in
// good time shows that.
func (d *direction) inStep() bool {
	a := d.pair.auditor
	_, related := a.timeline.Slack(d.entry.At(d.entry.Asked), d.exit.At(d.exit.Asked))
	return related && !d.pair.connect.skewed && (d.anchored > 0 || !a.mayWaitForSkew() || d.pair.tied())
}

func (d *direction) Matched(in, out *compare.Record) {
	p, a := d.pair, d.pair.auditor
	entered, left := d.entry.At(in.At), d.exit.At(out.At)
	// Once content has identified a whole tunnel, no further anchor is needed.
	if in.Distinctive() && out.Digest != 0 && (d.anchored < anchorsKept || !d.whole()) {
		d.weigh(in, entered, left)
	}
	if slack, related := a.timeline.Slack(entered, left); related && p.certain && left.Time+slack >= entered.Time && !p.connect.settled {
		passage := &a.passage
		*passage = Passage{p.connect.TunnelEnd, d.acceptedEnd().TunnelEnd, d.sender, in.Header, in.At, out.At, 0}
		a.observer.Passed(passage)
		d.delays.Add(max(0, time.Duration(left.Time-entered.Time)-passage.Blocked))
	}
}

// weigh takes what a distinctive frame shows about the pair, and about the two sockets' clocks.
func (d *direction) weigh(in *compare.Record, entered, left timeline.Stamp) {
	p, a := d.pair, d.pair.auditor
	if !a.index.find(in.Digest).rare() {
		d.duplicated = true
		return
	}
	d.anchors[d.anchored%anchorsKept] = anchor{in.Digest, d.Counts.Matched}
	d.anchored++
	other := &p.directions[d.sender.Peer()]
	if !a.inGoodTime(entered, left) {
		left.On = entered.On
		p.connect.skewed, d.backwards = true, d.backwards || a.timeline.Before(left, entered) == timeline.Yes
		a.sawSecondClock = a.sawSecondClock || d.backwards
		if d.untimely++; d.untimely == anchorsKept && d.anchored == anchorsKept {
			a.sawSteadyDelay = true
		}
		if d.backwards && (p.whole() || d.anchored+other.anchored >= anchorsKept) {
			a.timeline.SplitBetween(&d.entry.Conn.Socket, &d.exit.Conn.Socket)
		}
		return
	}
	a.vouch(p)
	if other.anchored > 0 && !p.connect.skewed && d.anchored == 1 {
		p.tie()
	}
}

// tie follows rare frames that have passed both ways in good time.
func (p *pair) tie() {
	c, announcement := p.connect, p.accepted
	p.auditor.timeline.Tie(&c.Conn.Socket, &announcement.Conn.Socket)
	if p.whole() && c.mayOwn(announcement) {
		c.Conn.Caller = model.Caller{Identity: announcement.Caller, Address: announcement.Address}
	}
}

func (d *direction) Differs(found compare.Difference) { d.queue(found, nil) }
