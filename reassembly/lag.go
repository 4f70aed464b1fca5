package reassembly

import "time"

// MaxLag is how much later than the other one direction of a connection may reach the capture, as it does through a
// second tap or queue.
const MaxLag = 2500 * time.Millisecond

// LagHandler is a Handler that compares connections. It can count on none being held back for more than 100 ms plus
// the latest delay.
type LagHandler interface {
	Handler
	// Delayed comes before Advance, whenever the delay has changed.
	Delayed(delay time.Duration)
}

// LagStream is a Stream that compares the times of its bytes with those of other connections.
type LagStream interface {
	Stream
	// Late comes before bytes that are stamped so long after their acknowledgement. Either their direction lags, or the
	// capture has only their retransmission.
	Late(by time.Duration)
}

// earlyAck is the first acknowledgement of bytes that have not been captured yet.
type earlyAck struct {
	ack int64
	at  int64
}

// awaitsEarly reports whether bytes of the earlyAck are still to come. One that was not believed does not count.
func (h *half) awaitsEarly() bool { return h.behind(h.early.ack) && h.early.ack <= h.believable() }

// checkLateness takes a segment before track does.
func (c *connection) checkLateness(s *arrival) {
	h, peer := c.ends(s.from)
	if peer.behind(s.ack) && !peer.awaitsEarly() {
		peer.early = earlyAck{s.ack, s.at.Time}
	}
	fresh := s.end > max(h.sent, s.offset)
	if !fresh || !h.awaitsEarly() || s.offset >= h.early.ack {
		return
	}
	late := time.Duration(s.at.Time - h.early.at)
	if stream, wanted := c.stream.(LagStream); wanted && late > reorderTimeout {
		stream.Late(late)
	}
}

// lagWaits has the expiries that were extended.
type lagWaits struct {
	waiting []*expiry // oldest first
	told    time.Duration
}

// behind reports whether the half's own packets have not got as far as an offset that its peer acknowledged. A
// direction keeps its order, so once they have, the bytes before are lost and not late. One more may be a FIN.
func (h *half) behind(offset int64) bool { return h.clamp(offset) > max(h.sent, h.next)+1 }

func (a *Assembler) mayLag(c *connection, h *half) bool {
	return (a.options.AwaitLag || h.lags) && !a.ignores(c) && a.pages <= a.maxPages()/2
}

// awaitsLag reports whether acknowledged bytes of a connection may still come.
func (a *Assembler) awaitsLag(c *connection) bool {
	awaits := func(h *half) bool { return a.mayLag(c, h) && h.behind(h.believable()) }
	return awaits(&c.halves[0]) || awaits(&c.halves[1])
}

// allowForLag returns the holes that an expiry gives up now. For those that lag may explain, it sets the expiry again.
func (a *Assembler) allowForLag(e *expiry) (due [2]int64) {
	due = e.due
	c := e.conn
	if e.extended || e.what != latePacket {
		return due
	}
	for i := range c.halves {
		// A connection that is settling may so far have acknowledged nothing but the SYN that lags.
		h := &c.halves[i]
		if a.mayLag(c, h) && (h.behind(due[i]) || c.settling && !h.seen && h.anchored) {
			due[i] = min(due[i]-1, h.sent)
		}
	}
	if due != e.due {
		e.extended = true
		a.lag.waiting = append(a.lag.waiting, e)
		a.timers.push(heapEntry[*expiry]{key: int64(e.since + MaxLag), tie: c.ID, value: e})
	}
	return due
}

// met reports whether an expiry's holes have all been filled or given up.
func (e *expiry) met() bool {
	c := e.conn
	waits := func(i int) bool { return !c.halves[i].reached(min(e.due[i], c.halves[i].believable()) - 1) }
	return c.closed || !c.settling && !waits(0) && !waits(1)
}

// reportDelay tells the Handler by how much the oldest wait has outlasted its usual time.
func (a *Assembler) reportDelay() {
	w, now := &a.lag, a.clock.now
	for len(w.waiting) > 0 && (w.waiting[0].met() || now >= w.waiting[0].since+MaxLag) {
		w.waiting[0], w.waiting = nil, w.waiting[1:]
	}
	var delay time.Duration
	if len(w.waiting) > 0 {
		delay = now - w.waiting[0].since - reorderTimeout
	}
	if delay == w.told {
		return
	}
	w.told = delay
	if handler, wanted := a.handler.(LagHandler); wanted && a.async != nil {
		a.async.delayed(delay)
	} else if wanted {
		handler.Delayed(delay)
	}
}
