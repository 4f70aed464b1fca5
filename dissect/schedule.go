package dissect

import "time"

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

func (s *schedule) advance(now time.Duration) {
	s.now = now
	for s.waiting.len() > 0 && s.waiting.all()[0].due <= now {
		s.waiting.pop().run()
	}
}

// relieve runs the oldest work early if there is too much. It is called between frames, when that is safe.
func (s *schedule) relieve() {
	if s.waiting.len() > maxScheduled {
		s.runNext(2)
	}
}

func (s *schedule) runNext(n int) {
	for ; n > 0 && s.waiting.len() > 0; n-- {
		s.waiting.pop().run()
	}
}
