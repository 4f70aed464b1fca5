package reassembly

import "time"

const (
	tickInterval = 10 * time.Millisecond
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
	case uint64(step) <= uint64(maxStep) && c.idled == 0 && c.started:
		c.now, c.latest = c.now+step, timestamp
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
		a.timeout(a.timers.pop().value)
	}
	if now >= a.nextSweep {
		a.nextSweep = now + a.options.IdleTimeout/8
		a.expireIdle()
	}
	a.reportProgress()
	a.reportDelay()
	if a.async != nil {
		a.async.advance(now)
	} else {
		a.handler.Advance(now)
	}
}

func (a *Assembler) reportProgress() {
	handler, wanted := a.handler.(ProgressHandler)
	switch {
	case !wanted || a.packets == 0:
	case a.async != nil:
		a.async.reached(a.latest.at)
	default:
		handler.Reached(a.latest.at)
	}
}
