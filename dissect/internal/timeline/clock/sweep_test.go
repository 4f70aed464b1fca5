package clock

import (
	"slices"
	"testing"
	"time"
)

type lapsing struct {
	Func
	lapsed bool
}

func (l lapsing) Lapsed() bool { return l.lapsed }

func TestLapsedTimersAreLetGoAndTheRestFireInOrder(t *testing.T) {
	const timers, liveEvery = 10 * leastSwept, 100
	var c Clock
	var fired []time.Duration
	record := Func(func() { fired = append(fired, c.Now()) })
	for i := range timers {
		timer := lapsing{func() {}, true}
		if i%liveEvery == 0 {
			timer = lapsing{record, false}
		}
		c.At(time.Duration(1+i*7919%timers), timer)
	}
	if len(c.pending) > 2*leastSwept {
		t.Errorf("%d timers wait", len(c.pending))
	}
	c.Advance(timers)
	if len(fired) != timers/liveEvery+1 || !slices.IsSorted(fired) || len(slices.Compact(slices.Clone(fired))) != len(fired) {
		t.Errorf("%d timers fired, or not each at its time", len(fired))
	}
}
