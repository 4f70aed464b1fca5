package html

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

const (
	// Up to labelledBars connects get a row with a label each. More share the height of that many.
	labelledBars = 14
	barRowHeight = 30
)

// timeline draws every listed connect as a bar, in order of their requests.
type timeline struct {
	Bars       []bar
	Outcomes   []dissect.Outcome
	Height     int
	Labelled   bool
	Start, End string
}

type bar struct {
	From, To, Y string // coordinates
	Label       string
	Outcome     dissect.Outcome
	Faulty      bool
	RightHalf   bool
}

// newTimeline returns nil if there are no connects.
func newTimeline(doc *report.Document) *timeline {
	connects := view.ScopesOf(doc, codec.EndpointConnect)
	if len(connects) == 0 {
		return nil
	}
	faulty := view.Accused(doc, connects)
	slices.SortStableFunc(connects, func(a, b *dissect.Scope) int { return cmp.Compare(a.Start, b.Start) })
	endOf := func(s *dissect.Scope) dissect.Time { return s.Start + dissect.Time(s.Duration.Duration()) }
	start, end := connects[0].Start, connects[0].Start+1
	for _, s := range connects {
		end = max(end, endOf(s))
	}
	t := &timeline{
		Height: min(len(connects), labelledBars) * barRowHeight, Labelled: len(connects) <= labelledBars,
		Start: words.DateAndTime(start) + " UTC", End: "+" + words.Duration(dissect.Millis(end-start)/1e6),
	}
	share := func(at dissect.Time) float64 { return 100 * float64(at-start) / float64(end-start) }
	for i, s := range connects {
		until := endOf(s)
		if s.Outcome == dissect.Open {
			until = end
		}
		t.Bars = append(t.Bars, bar{
			From: fmt.Sprintf("%.2f%%", share(s.Start)), To: fmt.Sprintf("%.2f%%", share(until)),
			Y:       fmt.Sprintf("%.1f", (float64(i)+0.75)*float64(t.Height)/float64(len(connects))),
			Label:   report.Printable(fmt.Sprintf("%d/%d %s: %s", s.Connection, s.Scope, view.DaemonName(s.Daemon), view.Outcome(s))),
			Outcome: s.Outcome, Faulty: faulty[s], RightHalf: share(s.Start) > 50,
		})
		if !slices.Contains(t.Outcomes, s.Outcome) {
			t.Outcomes = append(t.Outcomes, s.Outcome)
		}
	}
	return t
}
