package simulate

import (
	"container/heap"
	"time"
)

// agenda is the simulated clock, and what is to happen when.
type agenda struct {
	now       time.Duration
	events    events
	scheduled uint64
}

type event struct {
	at    time.Duration
	order uint64 // breaks ties
	run   func()
}

func (a *agenda) after(delay time.Duration, run func()) {
	a.scheduled++
	heap.Push(&a.events, &event{a.now + delay, a.scheduled, run})
}

func (a *agenda) runUntil(end time.Duration) {
	for len(a.events) > 0 && a.events[0].at <= end {
		next := heap.Pop(&a.events).(*event)
		a.now = next.at
		next.run()
	}
}

type events []*event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(*event)) }

func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].order < e[j].order
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// task runs steps in the order given, each after a delay of its own. Steps of different tasks overtake each other.
type task struct {
	busyUntil time.Duration
	blocked   bool
	waiting   []func()
}

func (t *task) do(w *world, step func()) {
	if t.blocked {
		t.waiting = append(t.waiting, step)
		return
	}
	t.busyUntil = max(t.busyUntil, w.now+w.work())
	w.after(t.busyUntil-w.now, step)
}

// delay keeps further steps from running before a time.
func (t *task) delay(until time.Duration) { t.busyUntil = max(t.busyUntil, until) }

func (t *task) unblock(w *world) {
	t.blocked = false
	for _, step := range t.waiting {
		t.do(w, step)
	}
	t.waiting = nil
}
