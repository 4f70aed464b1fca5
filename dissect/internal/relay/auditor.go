// Package relay finds the two ends of each tunnel, and judges what differs between them.
//
// No id crosses both sockets. So each connect has a set of candidates: the announcements that no fact rules out, and
// "one that was not seen" where the capture may lack its own. One assumption is added: frames that no other tunnel has
// carried identify a tunnel. A pairing is certain if content identifies it, or if one candidate is left. A difference
// is a violation if every way of pairing the ends has one.
package relay

import (
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// Options configures an Auditor.
type Options struct {
	// Live says that differences are due at once, so that no later traffic is awaited to show a second clock.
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

// Observer takes an Auditor's results. What it is given is lent for the call.
type Observer interface {
	Difference(d *Difference)
	Irregularity(i *Irregularity)
	// Paired reports a certain pairing, once for each channel if the acceptor's end was joined late.
	Paired(connect, accepted *model.TunnelEnd)
	// Unpaired takes that back.
	Unpaired(connect, accepted *model.TunnelEnd)
	// Passed reports a frame that left the provider as it had entered, on a comparable clock.
	Passed(p *Passage)
	LimitReached(limit Limit, e *model.TunnelEnd, at reassembly.Position)
	// Settled comes once for each end, after EndClosed. It is the last moment to ask for the end's Report or Peer.
	Settled(e *model.TunnelEnd)
}

// Passage is one frame's way through the provider.
type Passage struct {
	Connector, Acceptor *model.TunnelEnd
	Sender              codec.Role // within the tunnel
	Header              [codec.HeaderSize]byte
	Entered, Left       reassembly.Position
	// Blocked is for the Observer to set: the part of the way that was spent behind a full socket, or on the network.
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
	pairing         // what is left; no difference is judged yet
	tracing         // frames that crossed, before the tunnels are judged that lack them
	finishing       // the rest
)

const orphanSlots = 4093

// Auditor holds every tunnel end of one timeline.
type Auditor struct {
	options  Options
	timeline *timeline.Timeline
	observer Observer
	totals   Totals
	phase    phase

	ends             model.Table[*end] // until they are settled
	unpaired, paired linked.List[end]
	lingering        fifo.Queue[*end] // over, and kept in case a second clock brings their other end
	groups           map[uint64]*group
	acceptScopes     acceptScopes
	index            frameIndex
	vouching         map[[2]int]int // tunnels that agree with the offset between two inputs

	// orphaned says, by a mode's remainder, that an announcement has been retired without any connect.
	orphaned [orphanSlots]bool

	sawSecondClock bool // a rare frame has left before it entered
	sawSteadyDelay bool // all the first rare frames of a direction left late, as they would on a second clock
	sawMisroute    bool
	sawSide        [2]bool
	latestRetired  int64 // when the latest announcement came that was retired without a pair
	frames         int   // in all logs
	unpairedNoted  bool

	spareLogs    fifo.Spares[compare.Record]
	spareRecents fifo.Free[compare.Recent]
	passage      Passage
}

// New returns an Auditor that reports to an Observer.
func New(t *timeline.Timeline, observer Observer, options Options) *Auditor {
	return &Auditor{options: options, timeline: t, observer: observer, groups: map[uint64]*group{}, acceptScopes: acceptScopes{memory: options.Memory}}
}

// Totals returns the counts so far.
func (a *Auditor) Totals() Totals { return a.totals }

// Close decides everything that is still open. Every end must have been closed.
func (a *Auditor) Close() {
	a.phase = pairing
	// An end that content has paired leaves the sets of the others, which may then have one candidate left.
	for _, step := range []func(*end){(*end).identify, (*end).assign, (*end).assign, (*end).resolve} {
		for _, e := range slices.Concat(slices.Collect(a.unpaired.Oldest), slices.Collect(a.paired.Oldest)) {
			if e.connects() {
				step(e)
			}
		}
	}
	for _, a.phase = range [...]phase{pairing, tracing, finishing} {
		for _, e := range slices.Collect(a.paired.Oldest) {
			if e.connects() {
				e.pair.review()
			}
		}
	}
	rest := slices.Collect(a.unpaired.Oldest)
	for _, e := range rest {
		e.settle()
	}
	for _, e := range rest {
		e.retire()
	}
}

// mayWaitForSkew reports whether later traffic is awaited for as long as a second clock could delay it. Nothing says
// that one file has one clock, since files are merged.
func (a *Auditor) mayWaitForSkew() bool { return !a.options.Live || a.timeline.SeveralClocks() }

// end returns nil once the end is settled.
func (a *Auditor) end(e *model.TunnelEnd) *end {
	if own := a.ends.Get(e.Slot); own != nil && own.TunnelEnd == e {
		return own
	}
	return nil
}

// AcceptScopeOpened implements model.TunnelEvents, like the methods down to EndClosed.
func (a *Auditor) AcceptScopeOpened(*model.AcceptScope) { a.sawSide[model.Acceptor] = true }

// AcceptScopeNamed remembers the scope under its name.
func (a *Auditor) AcceptScopeNamed(s *model.AcceptScope) { a.acceptScopes.add(s) }

// AcceptScopeEnded changes nothing, since the scope says so itself.
func (a *Auditor) AcceptScopeEnded(*model.AcceptScope) {}

// EndOpened starts to follow an end.
func (a *Auditor) EndOpened(m *model.TunnelEnd) {
	a.sawSide[m.Side] = true
	if a.unpaired.Len() >= a.options.MaxUnpaired {
		a.giveUpOldest(m.Asked)
	}
	e := &end{TunnelEnd: m, auditor: a, synced: m.Conn.Losses.Mark(), born: a.timeline.Now(), heard: m.Asked.Time}
	*a.ends.At(m.Slot) = e
	a.unpaired.Push(&e.link, e)
	if m.Announced() {
		a.nominate(e)
		return
	}
	e.heard = 0
	e.addGap(codec.Client, m.Asked.Time)
	e.addGap(codec.Server, m.Asked.Time)
}

// EndAnswered has a connect reviewed once its announcement has had time to be read.
func (a *Auditor) EndAnswered(m *model.TunnelEnd) {
	if e := a.end(m); e.connects() && e.group != nil {
		e.group.unanswered--
		e.group.longestWait = max(e.group.longestWait, m.Answered.Time-m.Asked.Time)
		e.answeredAt = a.timeline.Now()
		e.reviewIn(settleTime)
	}
}

// EndStreaming changes nothing, since frames that come before it are marked as optional.
func (a *Auditor) EndStreaming(*model.TunnelEnd, reassembly.Position) {}

// EndEnding closes the log of a party that hangs up.
func (a *Auditor) EndEnding(m *model.TunnelEnd, cause model.Cause, _ reassembly.Position) {
	if cause == model.ConnectorHungUp || cause.ByAcceptor() {
		a.end(m).inheritLosses()
	}
}

// EndClosed has the end reviewed until it can be settled.
func (a *Auditor) EndClosed(m *model.TunnelEnd) {
	e := a.end(m)
	e.inheritLosses()
	e.overSince, e.strays, e.knownUntil = a.timeline.Now(), m.Conn.Strays, m.Conn.Losses.LastFrame(codec.Server)
	if e.connects() && e.group != nil && e.Answer == model.Unanswered {
		e.group.unanswered--
		e.forsake()
	}
	switch p := e.pair; {
	case e.retired:
		e.settle()
	case p != nil && p.connect.Over && p.accepted.Over:
		p.connect.reviewIn(0)
	default:
		e.reviewIn(settleTime)
	}
}

// giveUpOldest makes room among the ends without a pair. That can cost an audit only in a capture with both kinds.
func (a *Auditor) giveUpOldest(at reassembly.Position) {
	e := a.unpaired.First()
	if e.identify(); e.pair != nil {
		return
	}
	if e.assign(); e.pair != nil {
		return
	}
	severalClocks := a.timeline.SeveralClocks()
	if !e.settled && e.Answer != model.Missing && (!e.lingers || severalClocks) && a.sawSide[e.Side^1] && !a.unpairedNoted {
		a.unpairedNoted = true
		limit := UnpairedLimit
		if severalClocks {
			limit = UnpairedLimitAcrossClocks
		}
		a.observer.LimitReached(limit, e.TunnelEnd, at)
	}
	e.retire()
}
