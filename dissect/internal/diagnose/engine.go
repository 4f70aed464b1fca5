// Package diagnose finds what is stuck, since when, and who has to act next.
//
// It is told what happens on sockets, and the time. Every problem rests on something that one socket shows by itself:
// a wait that passed the stall time, a sign from TCP, or a repeated refusal. Other sockets only decide who is blamed,
// and whether another problem is the cause. A wait whose end may be in missing bytes is dropped, even after it was
// counted.
//
// While all is well, a wait costs two list operations and no allocation. Times are capture timestamps in nanoseconds.
package diagnose

import (
	"net/netip"
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

const (
	// memory is how long an event still bears on the next: a return, a refusal, a loss.
	memory = int64(10 * time.Minute)
	// settle lets what reassembly still holds of other sockets arrive before a verdict.
	settle = int64(clock.Settle)
	// clockSet is how far time may run backwards before the capturing host's clock counts as having been set.
	clockSet = int64(10 * time.Second)
	// maxScan bounds every search, so that no event costs more as more is open.
	maxScan = 128
)

// Host is what an Engine asks of its user, and tells it. No call comes while all is well, except Changed.
type Host interface {
	// Describe returns what a reader needs to know of a wait that has become an example.
	Describe(w *Wait, like Likeness) any
	// Prompt reports whether a request is to an endpoint that answers at once.
	Prompt(w *Wait) bool
	// Undelivered returns where the oldest frame that is still in the provider entered it, of those sent on this end.
	Undelivered(end *End) (at reassembly.Position, ok bool)

	Began(p Problem)
	Ended(p Problem)
	Changed(c Change)
}

// Config configures an Engine.
type Config struct {
	Stall time.Duration
	// Live says that every input runs for as long as the clock does.
	Live bool
	// Ports are taken to serve Diverge, whatever can be read there.
	Ports []uint16
}

// Engine diagnoses one timeline.
type Engine struct {
	host   Host
	config Config
	stall  int64
	now    int64
	inputs []input
	clocks []int

	losses   uint64 // a count that a wait remembers, to tell whether a socket lost anything since
	lastLoss int64

	young, ageing linked.List[Wait] // under half the stall time, and over
	spare         []*Wait
	holds         holds
	relaying      linked.List[End]
	unproven      linked.List[instance] // held back until their input is seen to go on
	troubles      linked.List[trouble]
	troublesDue   int64

	daemons     map[string]*Daemon
	idle        linked.List[Daemon] // neither up nor waited for, so the first to be forgotten
	credentials map[uint64]*Daemon
	unnamed     linked.List[Acceptor] // open accept scopes whose identity is not known
	departed    linked.List[Acceptor] // ended ones whose credential is not known
	refusals    []heldRefusal
	nameless    Daemon // stands for those whose name is not known

	listeners    map[netip.AddrPort]*listener
	failing      linked.List[listener]
	listenersDue int64
	logins       map[netip.Addr]*logins

	ledger
}

// input is the stretch of time that one capture file is known to cover.
type input struct {
	first, last int64
	known       int64
	successor   int // the rotated file that goes on where this one ends, plus one
}

// New returns an Engine that reports to host.
func New(host Host, config Config) *Engine {
	return &Engine{
		host: host, config: config, stall: int64(config.Stall),
		daemons: map[string]*Daemon{}, credentials: map[uint64]*Daemon{},
		listeners: map[netip.AddrPort]*listener{}, logins: map[netip.Addr]*logins{},
		holds:  holds{byKey: map[holdKey]*linked.List[hold]{}},
		ledger: ledger{entries: map[entryKey]*entry{}},
	}
}

// Extend says up to when the recording that has an input goes on.
func (e *Engine) Extend(input int, until int64) {
	e.Reached(reassembly.Position{Input: input})
	e.inputs[input].known = until
}

// Reached notes that an input has a packet at this position.
func (e *Engine) Reached(at reassembly.Position) {
	for at.Input >= len(e.inputs) {
		e.inputs = append(e.inputs, input{})
	}
	in := &e.inputs[at.Input]
	if in.first == 0 {
		in.first = at.Time
	}
	in.last = max(in.last, at.Time)
}

// Horizon returns the time up to which the capture shows a socket.
func (e *Engine) Horizon(s *Socket) int64 {
	if e.config.Live || len(e.inputs) <= 1 {
		return max(e.now, s.heard.Time)
	}
	until := max(s.heard.Time, e.end(s.heard.Input))
	for _, index := range s.inputs {
		if index < len(e.inputs) && e.clock(index) == e.clock(s.heard.Input) {
			until = max(until, e.end(index))
		}
	}
	return until
}

// end returns the time of an input's latest packet, or that of the files which go on from it.
func (e *Engine) end(index int) int64 {
	in := &e.inputs[index]
	for hops := 0; in.successor != 0 && hops < len(e.inputs); hops++ {
		in = &e.inputs[in.successor-1]
	}
	return max(in.last, min(e.now, max(in.known, e.inputs[index].known)))
}

// SetClocks takes a number for each input. Times can be compared only between inputs that have the same.
func (e *Engine) SetClocks(groups []int) { e.clocks = groups }

func (e *Engine) clock(input int) int {
	if input < len(e.clocks) {
		return e.clocks[input]
	}
	return 0
}

func (e *Engine) sameClock(a, b *Socket) bool {
	return e.clock(a.heard.Input) == e.clock(b.heard.Input)
}

// lossy reports whether the capture drops packets, so that silence on a socket proves nothing.
func (e *Engine) lossy() bool { return e.lastLoss != 0 && e.now-e.lastLoss < memory }

// Advance moves the time on.
func (e *Engine) Advance(now int64) {
	if now < e.now-clockSet {
		e.forgetWaits()
		e.now, e.troublesDue, e.listenersDue = now, 0, 0
	}
	e.now = max(e.now, now)
	e.review(settle)
}

// Flush judges what is due without waiting for more. Call it at the end of the capture, before the sockets close.
func (e *Engine) Flush() {
	e.review(0)
	for in := range e.unproven.Oldest {
		e.prove(in)
	}
}

// Close announces what has not been announced yet. Problems that are ongoing stay so.
func (e *Engine) Close() {
	e.reviewHeld(0)
	e.announce(0)
}

func (e *Engine) review(margin int64) {
	e.reviewTroubles(margin)
	e.reviewListeners(margin)
	e.reviewHeld(margin)
	e.reviewWaits(margin)
	e.reviewRelays(margin)
	e.expire()
	e.announce(linger)
}
