package clock

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTimersFireInOrderAndOnTime(t *testing.T) {
	var c Clock
	var fired, want []time.Duration
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		due := time.Duration(1 + rng.IntN(100))
		if due <= 60 {
			want = append(want, due)
		}
		c.At(due, Func(func() { fired = append(fired, c.Now()) }))
	}
	c.Advance(60)
	if slices.Sort(want); !slices.Equal(fired, want) {
		t.Errorf("fired at %v, want %v", fired, want)
	}
}

func TestEqualTimesKeepTheirOrder(t *testing.T) {
	var c Clock
	var fired []int
	for i := range 20 {
		c.After(Settle, Func(func() { fired = append(fired, i) }))
	}
	c.Advance(Settle)
	if len(fired) != 20 || !slices.IsSorted(fired) {
		t.Errorf("fired %v", fired)
	}
}

func TestAStandingClockDoesNotPileUpTimers(t *testing.T) {
	var c Clock
	for range 2 * maxPending {
		c.After(Settle, Func(func() {}))
		c.Relieve()
	}
	if len(c.pending) > maxPending {
		t.Errorf("%d timers wait", len(c.pending))
	}
}

func TestATimerAtACaptureTimeWaitsForALatePipe(t *testing.T) {
	const start = int64(1000 * time.Second)
	var c Clock
	var firedAt int64
	c.Anchor(0, start)
	c.AtTime(start+int64(5*time.Second), Func(func() { firedAt = c.Present() }))
	c.Advance(3 * time.Second)
	c.Anchor(3*time.Second, start+int64(time.Second))
	if c.Advance(6 * time.Second); firedAt != 0 {
		t.Errorf("it fired %v after the start", time.Duration(firedAt-start))
	}
	if c.Advance(time.Minute); firedAt != start+int64(5*time.Second) {
		t.Errorf("it fired %v after the start", time.Duration(firedAt-start))
	}
}

func TestADelayHoldsTimersBack(t *testing.T) {
	var c Clock
	fired := false
	c.After(Settle, Func(func() { fired = true }))
	c.Delay(time.Second)
	if c.Advance(time.Second); fired || c.Passed(Settle, 0) {
		t.Error("the time passed during the delay")
	}
	c.Delay(0)
	if c.Advance(time.Second); !fired || !c.Passed(Settle, 0) {
		t.Error("the time did not pass after the delay")
	}
}
