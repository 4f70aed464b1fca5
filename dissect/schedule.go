package dissect

import (
	"cmp"
	"slices"
	"time"
)

// settleTime is how long a decision that involves two connections waits. Reassembly may hold back either of them for
// 100 ms.
const settleTime = 120 * time.Millisecond

// maxScheduled bounds the waiting work when a capture's timestamps stand still.
const maxScheduled = 1 << 16

// schedule runs functions once settleTime has passed on the capture's clock.
type schedule struct {
	now     time.Duration
	waiting fifo[scheduled]
}

type scheduled struct {
	due time.Duration
	run func()
}

func (s *schedule) later(run func()) {
	s.waiting.push(scheduled{s.now + settleTime, run})
}

// settled reports whether settleTime has passed since a moment on the schedule's clock.
func (s *schedule) settled(since time.Duration) bool { return s.now-since >= settleTime }

// whenSettled is later for something that happened a while ago.
func (s *schedule) whenSettled(since time.Duration, run func()) {
	if s.later(run); s.settled(since) {
		return
	}
	all, due := s.waiting.all(), since+settleTime
	place, _ := slices.BinarySearchFunc(all[:len(all)-1], due+1, func(w scheduled, due time.Duration) int { return cmp.Compare(w.due, due) })
	copy(all[place+1:], all[place:])
	all[place] = scheduled{due, run}
}

func (s *schedule) advance(now time.Duration) {
	s.now = now
	for s.waiting.len() > 0 && s.waiting.all()[0].due <= now {
		s.waiting.pop().run()
	}
}

// relieve runs the oldest work early if there is too much. It is called between frames, when that is safe.
func (s *schedule) relieve() {
	if s.waiting.len() > maxScheduled {
		s.waiting.pop().run()
		s.waiting.pop().run()
	}
}

// flush runs what is waiting now, but not what that schedules in turn.
func (s *schedule) flush() {
	waiting := s.waiting.all()
	s.waiting = fifo[scheduled]{}
	for _, w := range waiting {
		w.run()
	}
}
