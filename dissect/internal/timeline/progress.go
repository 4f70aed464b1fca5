package timeline

import (
	"time"

	"dvsniff/reassembly"
)

// progress is how far the capture has got.
type progress struct {
	reached  reassembly.Position // the latest packet
	anchored reassembly.Position // that packet at the latest Advance
}

// Reached takes the latest packet of any kind. The next Advance makes its time the Present.
func (t *Timeline) Reached(at reassembly.Position) {
	t.reached = at
	t.recordingOf(at.Input).cover(span{at.Time, at.Time})
}

// Advance takes the Assembler's clock, and fires the timers that are due.
func (t *Timeline) Advance(now time.Duration) {
	if t.anchored != t.reached {
		t.anchored = t.reached
		t.Anchor(now, t.reached.Time)
	}
	t.Clock.Advance(now)
}

// Finish moves the Present on to the last packet, which may have come after the last Advance. Call it once
// reassembly holds nothing back.
func (t *Timeline) Finish() {
	t.Delay(0)
	t.Advance(t.Now() + time.Duration(max(0, t.reached.Time-t.Present())))
}
