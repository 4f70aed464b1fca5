package reassembly

import "time"

const (
	// LargeSegment is the least payload that a path is suspected of dropping for its size. No tunnel leaves less.
	LargeSegment = 1000
	// lastingHole is how long a receiver must have lacked bytes for that to be more than one loss.
	lastingHole = time.Second
)

// obstacle is large bytes that an end has sent and its peer has not taken.
type obstacle struct {
	start, end int64
	since      Position
	clock      time.Duration // at since
	seenBy     vantage
	// timeouts is 0 for a hole, whose bytes the capture has not shown at all.
	timeouts int
	// bypassed says that something small has got through since.
	bypassed  bool
	signalled bool
}

func (o *obstacle) isHole() bool { return o != nil && o.timeouts == 0 }

// noteHole takes a segment that follows, or falls into, many bytes that the capture has not shown.
func (a *Assembler) noteHole(c *connection, s *arrival) {
	h := &c.halves[s.from]
	size := s.end - s.offset
	switch o := h.obstacle; {
	case o == nil && h.seen && size < LargeSegment:
		h.obstacle = &obstacle{start: h.sent, end: s.offset, since: s.at, clock: a.clock.now, seenBy: s.vantage}
	case o.isHole() && size > 1 && s.end > o.start && (s.offset < o.end || size >= LargeSegment):
		a.clearObstacle(c, s.from, s.at)
	}
}

// noteLargeTimeout takes a timeout of the oldest bytes, and reports whether their size is what stops them.
func (a *Assembler) noteLargeTimeout(c *connection, s *arrival, since Position) bool {
	h, peer := &c.halves[s.from], &c.halves[s.from^1]
	size := s.end - s.offset
	tooBig := h.pathMTU > 0 && size+leastHeaders > int64(h.pathMTU)
	if h.obstacle == nil || h.obstacle.isHole() {
		if size < LargeSegment && !tooBig || s.offset > h.acked {
			return false
		}
		// A duplicate acknowledgement answers a later segment, which has therefore arrived. That no longer speaks for small
		// segments once one has been repeated in vain.
		counts, _ := c.loss.sum()
		bypassed := h.lacked && h.top > s.end && !counts.mostlyTwice() && h.stall.timeouts == 1
		h.obstacle = &obstacle{start: s.offset, end: s.end, since: since, bypassed: bypassed}
	}
	o := h.obstacle
	o.timeouts++
	// A peer that repeats itself gets no acknowledgements, small as they are.
	heard := o.bypassed && (peer.stall == nil || peer.stall.timeouts < silentTimeouts)
	if o.timeouts < silentTimeouts || !heard && !tooBig && !o.signalled {
		return false
	}
	a.signalObstacle(c, s.from, s.at)
	return true
}

// leastHeaders is the size of IPv4's and TCP's.
const leastHeaders = 40

// checkObstacle takes an acknowledgement from the end that an obstacle is bound for.
func (a *Assembler) checkObstacle(c *connection, s *arrival, advances, bare bool) {
	h, sender := &c.halves[s.from], &c.halves[s.from^1]
	o := sender.obstacle
	late := time.Duration(s.at.Time-o.since.Time) >= shortestTimeout
	switch {
	case s.ack > o.start:
		a.clearObstacle(c, s.from^1, s.at)
	case s.ack < o.start || advances && !s.Selective || h.full() || s.Window == 0:
	case !o.isHole():
		// It answers something, or has new bytes to send.
		o.bypassed = o.bypassed || bare || s.end > s.offset && h.topTime == s.at.Time
	case s.vantage == o.seenBy && (bare || late && h.stall == nil && h.topTime == s.at.Time):
		a.signalObstacle(c, s.from^1, s.at)
	}
}

func (a *Assembler) signalObstacle(c *connection, sender int, at Position) {
	h := &c.halves[sender]
	o := h.obstacle
	o.signalled = true
	sign := Sign{Kind: LargeRepeated, Side: c.side(sender ^ 1), Since: o.since, At: at, Bytes: int(o.end - o.start), MTU: int(h.pathMTU)}
	if o.isHole() {
		sign.Kind = LargeMissing
	}
	a.tell(c, sign)
}

func (a *Assembler) clearObstacle(c *connection, sender int, at Position) {
	h := &c.halves[sender]
	if h.obstacle.signalled {
		a.signal(c, LargeArrived, sender^1, h.obstacle.since, at)
	}
	h.obstacle = nil
}

// neverArrived reports whether the receiver itself lacks an end's bytes from its hole on, so that the capture misses
// nothing.
func (a *Assembler) neverArrived(h *half) bool {
	o := h.obstacle
	return o.isHole() && o.signalled && a.clock.now-o.clock >= lastingHole
}
