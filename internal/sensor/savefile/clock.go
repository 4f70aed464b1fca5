package savefile

import (
	"time"

	"dvsniff/reassembly"
)

// clock knows how far each input has got, by packets that were saved or not, and by silence.
type clock struct {
	reached []int64 // by input
	latest  int     // the input of the latest packet
}

func (c *clock) observe(at reassembly.Position) {
	for at.Input >= len(c.reached) {
		c.reached = append(c.reached, 0)
	}
	c.reached[at.Input], c.latest = at.Time, at.Input
}

func (c *clock) idle(span time.Duration) {
	if len(c.reached) > 0 {
		c.reached[c.latest] += int64(span)
	}
}

// now falls back on the wall clock, for a run without packets.
func (c *clock) now() int64 {
	if len(c.reached) == 0 {
		return time.Now().UnixNano()
	}
	return c.reached[c.latest]
}

// since returns how long a packet's input went on after it. Another input may have another clock, or be of another day.
func (c *clock) since(at reassembly.Position) time.Duration {
	return max(0, time.Duration(c.reached[at.Input]-at.Time))
}
