// Package clock runs work at a given capture time. It never reads the wall clock.
package clock

import (
	"cmp"
	"slices"
	"time"
)

// Settle is how long a decision that involves two connections waits. Reassembly may hold back either for 100 ms. While
// it holds one for longer, the Clock is told to Delay its timers.
const Settle = 120 * time.Millisecond

// jitter is how far packets' times may run backwards while Present stands still.
const jitter = int64(time.Second)

// maxPending bounds the waiting timers when a capture's timestamps stand still.
const maxPending = 1 << 17

// leastSwept is how many timers are worth a search for lapsed ones.
const leastSwept = 1 << 14

// Timer is work to be done later. A pointer that implements it is scheduled without an allocation.
type Timer interface{ Fire() }

// Lapsing is a Timer that can become needless long before it is due. The Clock then lets go of it, and so of its memory.
type Lapsing interface {
	Timer
	Lapsed() bool
}

// Func makes a Timer of a function.
type Func func()

// Fire implements Timer.
func (f Func) Fire() { f() }

// Clock fires timers in order of time, and then in the order in which they were set. A timer cannot be cancelled: it
// checks whether it is still needed. The zero value is ready to use.
type Clock struct {
	now     time.Duration
	delay   time.Duration
	origin  int64 // the capture time at which now was 0, going by the latest packet
	present int64 // the latest capture time that origin and now have given
	set     uint64
	kept    int     // by the last sweep
	pending []entry // a binary heap, kept by hand because container/heap would allocate for each entry
}

type entry struct {
	due   time.Duration
	order uint64
	timer Timer
	// notBefore is the capture time that AtTime was given, or 0.
	notBefore int64
}

func (e *entry) before(other *entry) bool {
	return e.due < other.due || e.due == other.due && e.order < other.order
}

// Now returns the time since the capture began. It never goes back.
func (c *Clock) Now() time.Duration { return c.now }

// Present returns the capture time that the Clock stands at. It runs on while a live link is quiet. It goes back
// only if packets come that are over a second older, as from a pipe that delivers late.
func (c *Clock) Present() int64 { return max(c.present, c.origin+int64(c.now)) }

// Anchor says which capture time a moment stands for. The two drift apart when a pipe delivers its packets late.
func (c *Clock) Anchor(moment time.Duration, captureTime int64) {
	c.present, c.origin = c.Present(), captureTime-int64(moment)
	if captureTime < c.present-jitter {
		c.present = 0
	}
}

// Delay makes every timer, and Passed, later by a span from now on.
func (c *Clock) Delay(span time.Duration) { c.delay = span }

// Passed reports whether a span has gone by since a moment.
func (c *Clock) Passed(span, since time.Duration) bool { return c.now-since >= span+c.delay }

// After fires a timer once a span has gone by.
func (c *Clock) After(span time.Duration, t Timer) { c.At(c.now+span, t) }

// At fires a timer at a moment, or at the next Advance if that has passed.
func (c *Clock) At(due time.Duration, t Timer) { c.push(due, t, 0) }

// AtTime fires a timer once Present has reached a capture time, or at the next Advance if it has already.
func (c *Clock) AtTime(captureTime int64, t Timer) {
	if captureTime <= c.Present() {
		c.At(c.now, t)
		return
	}
	c.push(time.Duration(captureTime-c.origin), t, captureTime)
}

func (c *Clock) push(due time.Duration, t Timer, notBefore int64) {
	if len(c.pending) >= 2*c.kept+leastSwept {
		c.sweep()
	}
	c.set++
	c.pending = append(c.pending, entry{max(due, c.now+1), c.set, t, notBefore})
	heap := c.pending
	for i := len(heap) - 1; i > 0 && heap[i].before(&heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
}

func (c *Clock) sweep() {
	before := len(c.pending)
	c.pending = slices.DeleteFunc(c.pending, func(e entry) bool {
		t, lapsing := e.timer.(Lapsing)
		return lapsing && t.Lapsed()
	})
	c.kept = len(c.pending)
	if c.kept < before {
		// A sorted list is a heap.
		slices.SortFunc(c.pending, func(a, b entry) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.order, b.order)) })
	}
}

// Advance moves the clock on, and fires what is due. Each timer sees the time for which it was set, plus any Delay.
func (c *Clock) Advance(now time.Duration) {
	for len(c.pending) > 0 && c.pending[0].due+c.delay <= now {
		c.fireNext()
	}
	c.now = max(c.now, now)
}

// Relieve fires the earliest timers ahead of time if too many wait. Call it where a timer may safely run.
func (c *Clock) Relieve() {
	for len(c.pending) > maxPending && c.pending[0].due+c.delay <= c.now+Settle {
		c.fireNext()
	}
}

func (c *Clock) fireNext() {
	heap, last := c.pending, len(c.pending)-1
	next, moved, i := heap[0], heap[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && heap[child+1].before(&heap[child]) {
			child++
		}
		if !heap[child].before(&moved) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i], heap[last] = moved, entry{}
	c.pending = heap[:last]
	c.now = max(c.now, next.due+c.delay)
	if next.notBefore > c.Present() { // The anchor has moved since it was set.
		c.AtTime(next.notBefore, next.timer)
		return
	}
	next.timer.Fire()
}
