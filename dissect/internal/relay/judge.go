package relay

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
)

const (
	// maxUnjudged bounds the differences of one pair that wait for more evidence. Past it, the oldest is judged.
	maxUnjudged = 256
	// leastVouching is how many other tunnels show that two inputs are of the same time.
	leastVouching = 2
)

// Difference is something that left the provider otherwise than it entered.
type Difference struct {
	compare.Difference
	Connector, Acceptor *model.TunnelEnd
	Sender              codec.Role // within the tunnel
	Source              *Peer      // where a crossed frame entered
	// Among counts the tunnels that cannot be told apart, if the difference may be in any of them.
	Among   int
	Verdict Verdict
}

// difference is a Difference that waits to be judged.
type difference struct {
	compare.Difference
	direction *direction
	source    *end
	matched   uint64 // frames of its direction before it
	found     time.Duration
	leaked    bool // the skipped frame has been reported where it left
}

func (d *direction) queue(found compare.Difference, source *end) {
	p := d.pair
	p.found++
	found.ByTime = found.ByTime || found.Left != nil && found.Overtaker == nil && found.Kind != compare.Altered &&
		d.entry.logs[d.sender].Len() == 0 && !d.entry.sealed() && !p.connect.skewed
	p.differences = append(p.differences, &difference{
		Difference: found, direction: d, source: source, matched: d.Counts.Matched, found: p.auditor.timeline.Now(),
	})
	if f := p.auditor.indexed(found.Entered); f != nil && found.Kind == compare.Skipped {
		f.skipped = true
	}
	d.tracedElsewhere = d.tracedElsewhere || source != nil && !source.distinct(d)
}

func (a *Auditor) indexed(f *model.Frame) *indexedFrame {
	if f == nil {
		return nil
	}
	return a.index.find(f.Digest)
}

// Verdict is what the capture shows about a difference.
type Verdict uint8

// The verdicts.
const (
	Proven      Verdict = iota // every pairing has one
	Unproven                   // only ends that were not seen could explain it
	TwoRuns                    // nothing shows that the two inputs are of one run of a job
	otherTunnel                // what was seen suggests that the ends are two tunnels or on two clocks, so it is not reported
)

// judge reports the differences that are due, in order.
func (p *pair) judge() {
	for len(p.differences) > 0 {
		d := p.differences[0]
		v := p.verdict(d)
		if len(p.differences) <= maxUnjudged && !p.due(d, v) {
			p.connect.reviewLater(d.found)
			return
		}
		p.differences = p.differences[1:]
		p.conclude(d, v)
	}
}

// due reports whether no later traffic is worth waiting for. In a file, it may show a second clock, an identical tunnel,
// or the rare frames that prove the pairing.
func (p *pair) due(d *difference, v Verdict) bool {
	a, c := p.auditor, p.connect
	waitInFile := func(live time.Duration) bool {
		if a.mayWaitForSkew() {
			return c.waited(timeline.MaxOffset, d.found)
		}
		return c.waited(live, d.found)
	}
	switch {
	case a.phase == pairing, a.phase == tracing && d.Kind == compare.Skipped:
		return false
	case d.mayHaveLeaked(), v != Proven:
		return d.leaked || waitInFile(2*settleTime)
	case !a.mayWaitForSkew():
		return true
	case (!p.whole() || !p.identified()) && a.timeline.SeveralClocks():
		return waitInFile(2 * settleTime) // A file on another clock may yet show an identical tunnel, or a misroute.
	case d.Kind == compare.Skipped && !c.waited(2*settleTime, d.found), !p.whole() && !c.waited(peerCloseTimeout, d.found):
		return false
	}
	return c.clockKnown(p.accepted.Conn, d.found)
}

// verdict weighs the two ways in which a difference could be no fault: the ends are different tunnels, or different runs.
func (p *pair) verdict(d *difference) Verdict {
	a := p.auditor
	entered, left := a.indexed(d.Entered), a.indexed(d.Left)
	if d.Kind == compare.Invented {
		d.traceSource(left)
	}
	missing := d.Kind != compare.Repeated && d.Kind != compare.Reordered // a frame has no counterpart in this tunnel
	elsewhere := missing && (entered != nil && entered.copies[leaving] > 0 || left != nil && left.copies[entering] > 0)
	balanced := missing && (entered == nil || entered.balanced()) && (left == nil || left.balanced()) && elsewhere
	duplicated := d.direction.duplicated || entered != nil && entered.copies[entering] > 1 || left != nil && left.copies[entering] > 1
	_, related := a.timeline.Slack(p.connect.At(p.connect.Asked), p.accepted.At(p.accepted.Asked))
	switch backwards := p.backwards(); {
	case d.ByTime && d.direction.backwards:
		return otherTunnel
	case d.ByTime && d.Kind == compare.Skipped && d.direction.entry.inLossyCapture():
		return otherTunnel // The capture may have only its retransmission, and it may have left in the gap.
	case !p.identifiedFor(d, duplicated, backwards) && (!p.excludedFor(balanced) || d.mayBeMisroute()):
		// Tunnels that have parted do not meet again.
		resumed := left != nil && left.copies[entering] == 0 && d.matched >= 2 && d.direction.Counts.Matched >= d.matched+2
		lone := p.directions[0].Counts.Matched+p.directions[1].Counts.Matched == 1 // A twin's frame may be all they share.
		gapsExplain := p.lossy() || !p.whole() && (lone && d.Kind == compare.Invented || d.EntryUnsure || duplicated || elsewhere || p.basis != byContent)
		if !related || backwards || p.mayBeTwins(elsewhere) || gapsExplain && !resumed {
			return otherTunnel
		}
		return Unproven
	case d.Kind == compare.Invented && (balanced || elsewhere && p.connect.inLossyCapture()) && !p.identified():
		return otherTunnel // It may have entered where no tunnel was followed.
	case d.source != nil && !d.source.distinct(d.direction), balanced && p.basis == byLeastDifference && p.connect.connectedBefore(p.accepted):
		return otherTunnel
	case missing && !a.timeline.Concurrent(p.connect.At(p.connect.Asked), p.accepted.At(p.accepted.Asked)) && !a.vouchedFor(p):
		if p.lossy() {
			return otherTunnel // The frames that gave the offset may be rare only because their twins were lost.
		}
		return TwoRuns
	}
	return Proven
}

// mayBeTwins reports whether the ends share no frame that is still rare, and were paired on grounds that a tunnel with
// the same frames would have given too.
func (p *pair) mayBeTwins(elsewhere bool) bool {
	switch {
	case p.rareAnchors() > 0:
		return false
	case p.basis != byContent:
		return elsewhere && p.restsOnAGuess()
	}
	return p.connect.skewed || !p.tied()
}

// restsOnAGuess reports whether the connect's own announcement may have left its set wrongly.
func (p *pair) restsOnAGuess() bool { return p.basis == byGuess || p.connect.guessed > 0 }

// identifiedFor reports whether content shows the ends to be one tunnel at a difference.
func (p *pair) identifiedFor(d *difference, duplicated, backwards bool) bool {
	own, other := d.direction.rareAnchors(0), p.directions[d.direction.sender.Peer()].rareAnchors(0)
	// Two tunnels that began alike may have parted here, and the duplicates of the earlier frames be missing.
	mayHaveParted := (duplicated || d.direction.tracedElsewhere) && d.direction.rareAnchors(d.matched) == 0
	if p.accepted.Start == model.OneChannel && (own == 0 || mayHaveParted || d.direction.mayShowTwin()) {
		return false // Each channel was paired by itself, so the other direction says nothing.
	}
	oneProvider := p.auditor.sameProvider(p.connect.Conn, p.accepted.Conn)
	switch {
	case backwards && p.lossy():
		return false // A twin whose own copies were lost is as likely as a second clock.
	case own > 0 && other > 0 && (p.whole() || !backwards || own+other > 2):
		return true
	case p.mayShowTwin():
		return false
	case p.whole():
		return own+other > 2 || own+other == 2 && oneProvider && !backwards
	case own == 0 && d.Kind == compare.Crossed && other <= 2:
		return false // The source may be an identical tunnel, whose copies of the rare frames are missing.
	case mayHaveParted && other == 0:
		return false
	}
	return !backwards && (own+other > 2 || own+other == 2 && oneProvider)
}

// mayBeMisroute reports whether a frame passed between a connect and another daemon's tunnel, which may be its own.
func (d *difference) mayBeMisroute() bool {
	p, source := d.direction.pair, d.source
	switch {
	case source == nil || source.TunnelEnd == nil || p.identified():
		return false
	case source.Side == model.Acceptor:
		return p.connect.misroutedTo(source)
	}
	return source.misroutedTo(p.accepted)
}

// excludedFor reports whether the facts leave the connect no candidate without a difference. If the frames at fault were
// seen on another tunnel, it takes a rare frame as well. Where packets are lost, a rival may wrongly have the
// connect's own announcement, so there must have been no other.
func (p *pair) excludedFor(elsewhere bool) bool {
	anchored := p.identified()
	switch {
	case !p.inSet() || p.unproven > 0:
		return false
	case p.lossy() && (!p.whole() || p.connect.announcedSince(p.connect.Asked.Time, func(m *end) bool { return m != p.accepted })):
		return false
	case p.basis == byContent:
		return anchored && p.whole() && (p.tied() || !elsewhere)
	case p.restsOnAGuess() || !p.alone || p.auditor.anyConnect(p.accepted, (*end).lacksAnnouncement) || p.connect.rivalDoubt() == lackingFrames:
		return anchored
	}
	return p.tied() || !p.connect.fitsOutOfTurn()
}

func (p *pair) conclude(d *difference, v Verdict) {
	a, counts := p.auditor, &d.direction.Counts
	if f := a.indexed(d.Left); d.Kind == compare.Crossed && f != nil {
		d.EntryUnsure = d.EntryUnsure && !f.skipped
		if f.leak = noLeak; v != otherTunnel {
			f.leak = leakReported
		}
	}
	if v == Proven && !d.EntryUnsure {
		counts.Mismatched++
	} else {
		counts.Unverified++
	}
	// What follows the first difference of two ends that may not be one tunnel says nothing new.
	guess := p.basis != byExclusion && p.lookalikes() > 1
	report := !d.leaked && (v == Proven && (!guess || p.reported == 0) || v != Proven && v != otherTunnel && p.unproven == 0)
	if v != Proven {
		p.unproven++
		p.reassess()
	}
	if !report {
		return
	}
	p.reported++
	result := &Difference{
		Difference: d.Difference, Connector: p.connect.TunnelEnd, Acceptor: d.direction.acceptedEnd().TunnelEnd,
		Sender: d.direction.sender, Among: p.lookalikes(), Verdict: v,
	}
	if d.source != nil {
		result.Source = new(d.source.describe())
	}
	a.observer.Difference(result)
}

// vouch counts a tunnel whose rare frames have passed in good time between two inputs.
func (a *Auditor) vouch(p *pair) {
	if inputs := p.inputs(); inputs[0] != inputs[1] && !p.vouches {
		if a.vouching == nil {
			a.vouching = map[[2]int]int{}
		}
		a.vouching[inputs]++
		p.vouches = true
	}
}

// vouchedFor reports whether other tunnels agree with the offset between a pair's inputs. One tunnel alone may have
// given the offset itself, between two runs of one job.
func (a *Auditor) vouchedFor(p *pair) bool {
	n := a.vouching[p.inputs()]
	return n > leastVouching || n == leastVouching && !p.vouches
}

func (p *pair) inputs() [2]int { return [2]int{p.connect.Asked.Input, p.accepted.Asked.Input} }
