// Package relay finds the two ends of each tunnel, and compares what entered the provider with what left it.
//
// No id crosses both sockets. Time, identity and mode nominate candidates, and content decides: a frame that only one
// end sent and only one end received ties the two together. Ends that nothing tells apart are audited as a group. A
// difference is reported as proven only if no other pairing, lost frame or second clock can explain it.
package relay

import (
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

const (
	// grace is how long an end that is over waits for the other to catch up. The provider may never end that one.
	grace = time.Second
	// reach is how far apart two clocks may be.
	reach = 10 * time.Minute
)

// Options configures an Auditor.
type Options struct {
	// Live says that differences are due at once, so that no later traffic is awaited to explain them.
	Live        bool
	MaxFrames   int // that wait to be compared, in all
	MaxUnpaired int // ends that wait for their other end
	Memory      *budget.Ledger
}

// Limit names one of the limits in Options.
type Limit uint8

// The limits.
const (
	FrameLimit Limit = iota
	UnpairedLimit
	// UnpairedLimitAcrossClocks is UnpairedLimit where ends wait long after their other end would have shown.
	UnpairedLimitAcrossClocks
)

// endObserver takes an Auditor's results. What it is given is lent for the call.
type endObserver interface {
	Difference(d *endDifference)
	Irregularity(i *endIrregularity)
	// Paired reports a certain pairing, once for each channel if the acceptor's end was joined late.
	Paired(connect, accepted *End)
	Unpaired(connect *End)
	Settled(e *End)
	// Passed reports a frame that left the provider as it had entered, on a comparable clock.
	Passed(p *endPassage)
	LimitReached(limit Limit, e *End, at reassembly.Position)
}

// endPassage is one frame's way through the provider.
type endPassage struct {
	Connector, Acceptor *End
	Sender              codec.Role // within the tunnel
	Header              [codec.HeaderSize]byte
	Entered, Left       reassembly.Position
	// Blocked is for the Observer to set: the part of the way that was spent behind a full socket.
	Blocked time.Duration
}

// Totals counts tunnels that were seen on both their sockets.
type Totals struct {
	Relays  uint64
	Certain uint64
	Audited uint64 // the certain ones, and those whose frames were checked as one of a group
}

// phase is how far the Auditor has got with a capture. Once that has ended, nothing is worth waiting for.
type phase uint8

const (
	reading   phase = iota
	comparing       // what is left of every pair, before any difference is judged
	tracing         // leaks, before the frames are judged that they took from their own tunnels
	finishing
)

// Auditor holds every tunnel end of one timeline.
type Auditor struct {
	options  Options
	clock    *clock.Clock
	observer endObserver
	timeline *timeline.Timeline
	adapter
	totals Totals

	groups    map[uint64]*group // by mode
	roster    roster
	loose     looseIndex
	sightings sightings

	searching, placed linked.List[End] // the ends without and with a pair
	lingering         fifo.Queue[*End] // over, and kept in case a second clock brings their other end
	serial            uint32
	latestRetired     int64 // the time of the latest announcement that was retired without a pair
	sawSkew           bool
	sawSide           [2]bool
	frames            int // in all logs
	phase             phase
	unpairedNoted     bool

	candidates   []*End // scratch space
	spareLogs    fifo.Spares[record]
	spareRecents fifo.Spares[forwarded]
	passage      endPassage
}

// Totals returns the counts so far.
func (a *Auditor) Totals() Totals { return a.totals }

// before reports whether one packet surely came before another.
func (a *Auditor) before(x, y reassembly.Position) bool {
	slack, _ := a.slack(x, y)
	return x.Time+slack < y.Time
}

// patient reports whether later traffic is awaited for as long as a second clock could delay it. Nothing says that one
// file has one clock, since files are merged.
func (a *Auditor) patient() bool { return !a.options.Live || a.timeline.SeveralClocks() }

// passed reports whether a wait that began at a moment is over.
func (a *Auditor) passed(span, since time.Duration) bool {
	return a.phase != reading || a.clock.Passed(span, since)
}

// Close decides everything that is still open. Every End must have been closed.
func (a *Auditor) Close() {
	a.phase = comparing
	for _, e := range slices.Collect(a.placed.Oldest) {
		if e.side == Connector && e.pair != nil && e.pair.revisable() {
			e.pair.compareRest()
		}
	}
	for _, step := range []func(*End) bool{a.pairByContent, a.pairByExclusion, a.pairByExclusion, a.resolveConnect} {
		for _, e := range slices.Collect(a.searching.Oldest) {
			if e.search == seeking {
				step(e)
			}
		}
	}
	a.eachPair(comparing, (*pair).compareRest)
	a.eachPair(tracing, (*pair).judgeDifferences)
	a.eachPair(finishing, (*pair).review)
	for _, e := range slices.Collect(a.searching.Oldest) {
		e.retire()
	}
}

func (a *Auditor) eachPair(in phase, step func(*pair)) {
	a.phase = in
	for _, e := range slices.Collect(a.placed.Oldest) {
		if e.side == Connector && e.pair != nil {
			step(e.pair)
		}
	}
}
