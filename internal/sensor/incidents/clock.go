package incidents

import (
	"time"

	"dvsniff/dissect"
)

// maxSkew is how far a packet's time may lie behind an earlier one's, before the capture's clock is taken to have stepped.
const maxSkew = 10 * time.Minute

// clock is the capture time since the first packet. It never goes back.
type clock struct {
	now    time.Duration
	latest dissect.Time // what now stands for; 0 before the first packet
}

// reading returns what the clock showed, or will show, at a recent time.
func (c *clock) reading(at dissect.Time) time.Duration {
	ahead := time.Duration(at - c.latest)
	if c.latest == 0 || ahead < -maxSkew {
		return c.now
	}
	return c.now + ahead
}

func (c *clock) reach(at dissect.Time) {
	if reading := c.reading(at); reading >= c.now {
		c.now, c.latest = reading, at
	}
}

func (c *clock) idle(span time.Duration) {
	if c.latest != 0 {
		c.reach(c.latest + dissect.Time(span))
	}
}
