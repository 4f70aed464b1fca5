package reassembly

import "time"

const (
	tickInterval = 10 * time.Millisecond
	// patience is how long acknowledged bytes may take to show up in the capture.
	patience = 100 * time.Millisecond
	// oneSidedPatience is the wait for a retransmission when there are no acknowledgements to go by.
	oneSidedPatience = 3 * time.Second
	// maxStep keeps one corrupt timestamp from expiring every connection.
	maxStep = 24 * time.Hour
	// maxJitter is how far timestamps may run backwards before the capturing host's clock counts as having been set.
	maxJitter = 10 * time.Second
)

// clock turns packet timestamps, which may jitter and jump, into a time that only moves forwards.
type clock struct {
	now     time.Duration
	latest  int64         // the timestamp that now stands for
	idled   time.Duration // added to now since that packet
	started bool
}

func (c *clock) observe(timestamp int64) {
	switch step := time.Duration(timestamp - c.latest); {
	case !c.started || step < -maxJitter:
		c.latest, c.started = timestamp, true
	case step > 0:
		c.now += max(0, min(step, maxStep)-c.idled)
		c.latest, c.idled = timestamp, 0
	}
}

func (c *clock) idle(span time.Duration) {
	c.now += span
	c.idled += span
}

func (a *Assembler) tick() {
	now := a.clock.now
	a.nextTick = now + tickInterval
	for len(a.timers) > 0 && a.timers[0].key <= int64(now) {
		if timer := a.timers.pop(); !timer.value.closed && int64(timer.value.deadline) == timer.key {
			a.timeout(timer.value)
		}
	}
	if now >= a.nextSweep {
		a.nextSweep = now + a.options.IdleTimeout/8
		a.expireIdle()
	}
	a.reportProgress()
	if a.conveyor != nil {
		a.conveyor.advance(now)
	} else {
		a.handler.Advance(now)
	}
}

func (a *Assembler) reportProgress() {
	handler, wanted := a.handler.(ProgressHandler)
	switch {
	case !wanted || a.packets == 0:
	case a.conveyor != nil:
		a.conveyor.reached(a.latest)
	default:
		handler.Reached(a.latest)
	}
}

// wait calls timeout after span, unless a call is due sooner. The holes known now are the ones given up then.
func (a *Assembler) wait(c *connection, span time.Duration) {
	deadline := a.clock.now + span
	if c.deadline != 0 && c.deadline <= deadline {
		return
	}
	c.deadline = deadline
	for i := range c.halves {
		h := &c.halves[i]
		h.due = h.believable()
		if span == oneSidedPatience {
			h.due = max(h.acked, h.sent)
		}
	}
	a.timers.push(heapEntry[*connection]{key: int64(deadline), tie: c.ID, value: c})
}

func (a *Assembler) timeout(c *connection) {
	if c.trials > 0 {
		a.concludeTrials(c, false)
	}
	if c.closed {
		return
	}
	c.deadline, c.settling = 0, false
	for i := range c.halves {
		if h := &c.halves[i]; h.claimed() && h.claim.ack <= h.due {
			h.believeClaim()
		}
	}
	if c.resetAccepted() && a.clock.now >= c.reset.clock+patience {
		a.close(c, Reset)
		return
	}
	a.drain(c, [2]int64{c.halves[0].due, c.halves[1].due})
	a.review(c)
}
