package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

const (
	// leastCompared pieces of work on each side are needed to speak of a change.
	leastCompared = 5
	// leastShift is the change in the share that failed, and leastFactor and leastDelay that in the median wait, that counts.
	leastShift   = 0.1
	leastFactor  = 2
	leastDelay   = 10 * time.Millisecond
	namedChanges = 3
)

// Comparison sets two captures that are apart in time side by side.
type Comparison struct {
	Before dissect.Stretch `json:"before"`
	After  dissect.Stretch `json:"after"`
	// Change says in a sentence what differs.
	Change string         `json:"change"`
	Rows   []ComparedWork `json:"rows"` // those that changed first
	// RowsOmitted says that there were more daemons and endpoints than the list takes.
	RowsOmitted bool `json:"rows_omitted,omitempty"`
}

// ComparedWork is the work of one daemon and endpoint. A name that is not known is empty, and a side that had none is absent.
type ComparedWork struct {
	Kind     dissect.WorkKind `json:"kind"`
	Daemon   string           `json:"daemon"`
	Endpoint string           `json:"endpoint"`
	Before   *Fare            `json:"before,omitempty"`
	After    *Fare            `json:"after,omitempty"`
	Trend    Trend            `json:"trend,omitempty"`
}

// Trend is how some work changed. It is empty where the change is small, or the work too little to tell.
type Trend string

// The trends.
const (
	FailsMore Trend = "fails-more"
	Slower    Trend = "slower"
	FailsLess Trend = "fails-less"
	Faster    Trend = "faster"
)

var trendOrder = []Trend{FailsMore, Slower, FailsLess, Faster, ""}

type comparedKey struct {
	kind             dissect.WorkKind
	daemon, endpoint string
}

type comparisonTally struct {
	stretches [2]dissect.Stretch
	rows      map[comparedKey]*[2]fareTally
	full      bool
}

// Compare gives the separate captures among the inputs, before any event. Two of them are compared, unless a window is.
func (r *Recorder) Compare(stretches []dissect.Stretch) {
	if len(stretches) == 2 && r.tally.window == nil {
		r.tally.comparison = &comparisonTally{stretches: [2]dissect.Stretch(stretches), rows: map[comparedKey]*[2]fareTally{}}
	}
}

func (t *comparisonTally) add(w *dissect.Work) {
	key := comparedKey{w.Kind, w.Daemon, w.Endpoint}
	if t.rows[key] == nil {
		if len(t.rows) == maxSlices {
			t.full = true
			return
		}
		t.rows[key] = new([2]fareTally)
	}
	side := 0
	if w.Time > t.stretches[0].Last+(t.stretches[1].First-t.stretches[0].Last)/2 {
		side = 1
	}
	t.rows[key][side].add(w)
}

// comparison returns nil unless both captures had work.
func (t *comparisonTally) comparison() *Comparison {
	if t == nil {
		return nil
	}
	c := &Comparison{Before: t.stretches[0], After: t.stretches[1], RowsOmitted: t.full}
	var before, after bool
	for key, sides := range t.rows {
		row := ComparedWork{Kind: key.kind, Daemon: key.daemon, Endpoint: key.endpoint, Before: sides[0].fare(), After: sides[1].fare()}
		row.Trend = row.trend()
		c.Rows, before, after = append(c.Rows, row), before || row.Before != nil, after || row.After != nil
	}
	if !before || !after {
		return nil
	}
	slices.SortFunc(c.Rows, func(a, b ComparedWork) int {
		return cmp.Or(cmp.Compare(slices.Index(trendOrder, a.Trend), slices.Index(trendOrder, b.Trend)),
			cmp.Compare(slices.Index(WorkKinds[:], a.Kind), slices.Index(WorkKinds[:], b.Kind)), cmp.Compare(a.Daemon, b.Daemon), cmp.Compare(a.Endpoint, b.Endpoint))
	})
	c.Change = change(c.Rows)
	return c
}

func (w *ComparedWork) comparable() bool {
	return w.Before != nil && w.After != nil && min(w.Before.Count, w.After.Count) >= leastCompared
}

// bad counts the work that failed or had no answer. The one piece that the capture's end may catch in flight is left out.
func (f *Fare) bad() uint64 {
	if f.Results.Pending > 1 {
		return f.Failures + f.Results.Pending
	}
	return f.Failures
}

func (w *ComparedWork) trend() Trend {
	if !w.comparable() {
		return ""
	}
	before, after := w.Before, w.After
	switch shift := float64(after.bad())/float64(after.Count) - float64(before.bad())/float64(before.Count); {
	case shift >= leastShift && after.bad() > 1:
		return FailsMore
	case shift <= -leastShift && before.bad() > 1:
		return FailsLess
	case before.Wait == nil || after.Wait == nil || min(before.Wait.Count, after.Wait.Count) < leastCompared:
	case exceeds(after.Wait.Median, before.Wait.Median):
		return Slower
	case exceeds(before.Wait.Median, after.Wait.Median):
		return Faster
	}
	return ""
}

func exceeds(a, b dissect.Millis) bool {
	return a >= leastFactor*b && a-b >= dissect.MillisOf(leastDelay)
}

// Name words the work: "agents::logs calls to render".
func (w *ComparedWork) Name() string {
	name := string(w.Kind) + "s"
	if w.Kind != dissect.ConnectWork && w.Endpoint != "" {
		name = w.Endpoint + " " + name
	}
	if w.Daemon != "" {
		name += " to " + w.Daemon
	}
	return name
}

// change takes rows that are in order of their trends.
func change(rows []ComparedWork) string {
	var changes []string
	compared := false
	for _, w := range rows {
		compared = compared || w.comparable()
		switch w.Trend {
		case FailsMore, FailsLess:
			what := "failed"
			if w.Before.bad()+w.After.bad() > w.Before.Failures+w.After.Failures {
				what = "failed or had no answer"
			}
			changes = append(changes, fmt.Sprintf("%s of %s %s %s, against %s of %s before", words.Number(w.After.bad()), words.Number(w.After.Count),
				w.Name(), what, words.Number(w.Before.bad()), words.Number(w.Before.Count)))
		case Slower, Faster:
			changes = append(changes, fmt.Sprintf("%s took a median of %s, against %s before", w.Name(), words.Duration(w.After.Wait.Median), words.Duration(w.Before.Wait.Median)))
		}
	}
	switch {
	case !compared:
		return "The two captures have too little work in common to say what changed."
	case len(changes) == 0:
		return "No marked change in failures or latency, in the work that both captures have."
	case len(changes) > namedChanges:
		changes = append(changes[:namedChanges], "the table has "+words.Count(len(changes)-namedChanges, "more change"))
	}
	return "In the later capture, " + strings.Join(changes, "; ") + "."
}
