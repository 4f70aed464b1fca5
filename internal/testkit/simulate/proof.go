package simulate

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/reassembly"
)

// The judgement of what a capture proves errs to one side: it may pass over a fault that can be proved.

const (
	// settled is how many messages each way make the framing and the roles of a socket plain, if it was joined late.
	settled = 8
	// margin keeps a fault clear of events that could be taken for its cause.
	margin = time.Second
	// tailSpan covers the time that a frame may take to leave, and the uncertainty of a clock's offset.
	tailSpan = 100 * time.Millisecond
)

// evidence counts the frames of a tunnel that were captured on both its sockets, unchanged.
type evidence struct {
	frames [2]int // by Direction
	unique int
	// fromStart says that both sockets could be read when it was announced.
	fromStart bool
	// requests counts the unique ones that were captured on both sockets, whether or not those could yet be read.
	requests int
}

func (e evidence) bothWays() bool { return e.frames[ToAcceptor] > 0 && e.frames[ToConnector] > 0 }

func (s *Socket) count(from reassembly.Side) {
	if from != s.side {
		s.lastRead = s.daemon.now
	}
	if s.daemon.now > s.daemon.recorder.start+s.daemon.host.latency {
		s.captured[from]++
	}
}

// fromStart tells whether the capture has the socket's beginning.
func (s *Socket) fromStart() bool { return s.dialledAt >= s.daemon.recorder.start }

func (s *Socket) readable() bool {
	return s.fromStart() || min(s.captured[0], s.captured[1]) >= settled
}

// inView tells whether the capture has the tunnel from its beginning, or has had a frame of it on both sockets since.
func (t *tunnel) inView(d Direction) bool { return t.evidence.fromStart || t.evidence.frames[d] > 0 }

// witness notes that a daemon has read a frame that left on this tunnel.
func (t *tunnel) witness(f *innerFrame) {
	if f.planting != nil {
		f.planting.arrived = true
		return
	}
	if plan := t.planting; plan != nil && plan.frame != nil && f.direction == plan.frame.direction && f.index > plan.frame.index {
		plan.followed = true
	}
	if f.tunnel == nil || f.sentAt < t.Socket.daemon.recorder.start {
		return
	}
	if f.unique && f.direction == ToAcceptor {
		t.evidence.requests++
	}
	if !t.Socket.readable() || !t.Acceptor.readable() {
		return
	}
	t.evidence.frames[f.direction]++
	if f.unique {
		t.evidence.unique++
	}
}

func near(times []time.Duration, from, to time.Duration) bool {
	return slices.ContainsFunc(times, func(at time.Duration) bool { return at > from-margin && at < to+margin })
}

func (w *world) proves(plan *planting) bool {
	t := plan.tunnel
	if w.Fault == ConnectedTwice {
		return plan.arrived && !t.Socket.damaged && t.evidence.fromStart
	}
	if w.Vantage.Has(Merged) {
		return false // The others take both sockets, and nothing in the file says which clock a packet is on.
	}
	switch w.Fault {
	case Misrouted:
		return t.Evident && t.Acceptor.fromStart() && t.Socket.fromStart() && (!w.Vantage.Has(NoProvider) || t.sharesClock())
	case ConnectedEarly, UncausedFinish, UntrueMissing, UntrueDenied:
		return w.provesUntimely(plan)
	}
	// Tunnels that look alike are judged as a group, which takes all of it, on one clock.
	group := t.evidence.bothWays() && w.Fault != Crossed && !w.Vantage.Has(Late|Incomplete|NoProvider) && !w.steppedAmid(plan)
	// Each direction of a tunnel that is older than the capture is paired by its own frames.
	evident := t.Evident && (t.evidence.fromStart || plan.frame != nil && t.evidence.frames[plan.frame.direction] > 2)
	if !plan.inView || !group && (t.content != Distinct || !evident) {
		return false
	}
	switch w.Fault {
	case Skipped:
		return plan.followed
	case Crossed:
		return plan.arrived && plan.other.Evident && plan.other.planting.inView
	}
	return plan.arrived
}

// steppedAmid tells whether the clock stepped near the time from a fault's connect to the fault.
func (w *world) steppedAmid(plan *planting) bool {
	return w.recorder.steppedAt != 0 && near([]time.Duration{w.recorder.steppedAt}, plan.tunnel.requestedAt, plan.happenedAt)
}

// sharesClock tells whether another tunnel between the same two sockets shows how their hosts' clocks compare.
func (t *tunnel) sharesClock() bool {
	return slices.ContainsFunc(t.Socket.tunnels, func(o *tunnel) bool { return o.Acceptor == t.Acceptor && o.Evident && o.planting == nil })
}

// atTail tells whether a frame left that is one too many, and the socket where it would have entered shows nothing after.
func (plan *planting) atTail() bool {
	t := cmp.Or(plan.other, plan.tunnel)
	if plan.frame == nil || plan.other != nil && plan.followed {
		return false
	}
	entry := t.Socket
	if plan.frame.direction == ToConnector {
		entry = t.Acceptor
	}
	return entry.lastRead < plan.happenedAt+tailSpan
}

// paired tells whether the capture shows, by content, which two ends are this tunnel.
func (t *tunnel) paired() bool {
	return t.evidence.bothWays() && t.evidence.unique >= 2 && !t.Socket.damaged && !t.Acceptor.damaged
}

// provesUntimely is for an answer that nothing called for. That takes whole sockets, one clock, and a quiet moment.
func (w *world) provesUntimely(plan *planting) bool {
	t := plan.tunnel
	a := w.acceptors[slices.IndexFunc(w.acceptors, func(a *acceptor) bool { return a.identity == t.Daemon })]
	if w.Vantage.Has(Late|Incomplete|NoProvider) || w.NetworkLoss > 0 || w.steppedAmid(plan) ||
		near(a.disruptions, t.requestedAt, plan.happenedAt) || near(t.Socket.daemon.disruptions, t.requestedAt, plan.happenedAt) {
		return false
	}
	switch w.Fault {
	case ConnectedEarly:
		return t.Evident
	case UncausedFinish:
		return t.Evident && t.connector.sawFinish
	case UntrueDenied:
		return t.connector.sawFinish && !near(a.declines, t.requestedAt, plan.happenedAt)
	}
	return t.connector.sawFinish
}
