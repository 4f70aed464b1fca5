package report

import (
	"testing"
	"time"

	"dvsniff/dissect"
)

func TestALongFaultHidesNoLaterOne(t *testing.T) {
	at := func(d time.Duration) dissect.Time { return dissect.Time(time.Hour + d) }
	standing := &dissect.Problem{ID: 1, Spans: []dissect.ProblemSpan{{Since: at(0), State: dissect.StateOngoing}}}
	var violations violationRuns
	violations.add(&dissect.Finding{Rule: dissect.RelayMismatch}, at(time.Second))
	violations.add(&dissect.Finding{Rule: dissect.RelayMismatch}, at(time.Hour))
	violations.add(&dissect.Finding{Rule: dissect.FrameAfterFinish}, at(time.Hour+time.Second))
	got, _ := episodes([]*dissect.Problem{standing}, violations)
	if len(got) != 2 || got[0].Until != 0 || got[0].Violations != 1 || got[1].Violations != 2 || got[1].Until != at(time.Hour+time.Second) {
		t.Errorf("got %+v", got)
	}
}
