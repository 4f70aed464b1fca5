package view

import (
	"strings"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Comparison sets two captures side by side, and gives the sentences that go with the table. It has neither unless the
// summary compares two.
func Comparison(s *report.Summary) (t Table, sentences []string) {
	c := s.Comparison
	if c == nil {
		return t, nil
	}
	t = Table{"Before and after", titles("WORK", "OK BEFORE", "AFTER", "MEDIAN", "AFTER", "P99", "AFTER", "CHANGE")}
	for _, w := range c.Rows {
		before, after := sideCells(w.Before), sideCells(w.After)
		row := Row{Plain, []string{w.Name(), before[0], after[0], before[1], after[1], before[2], after[2], strings.ReplaceAll(string(w.Trend), "-", " ")}}
		switch w.Trend {
		case report.FailsMore, report.Slower:
			row.Tone = Caution
		case report.FailsLess, report.Faster:
			row.Tone = Good
		}
		t.Rows = append(t.Rows, row)
	}
	return t, []string{c.Change, "Before is " + stretch(&c.Before) + ", and after is " + stretch(&c.After) + "."}
}

// sideCells returns the successes, the median and the 99th percentile of work that may be nil.
func sideCells(f *report.Fare) [3]string {
	cells := [3]string{"-", "-", "-"}
	if f == nil {
		return cells
	}
	cells[0] = words.Number(f.Results.OK) + " of " + words.Number(f.Count)
	if f.Wait != nil {
		cells[1], cells[2] = words.Duration(f.Wait.Median), words.Duration(f.Wait.P99)
	}
	return cells
}

func stretch(s *dissect.Stretch) string {
	return words.Duration(dissect.MillisOf(time.Duration(s.Last-s.First))) + " from " + s.First.UTC().Format(time.DateTime) + " UTC"
}
