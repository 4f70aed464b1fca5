package text

import (
	"slices"

	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// history writes up to so many of the latest episodes, and as many rows of a comparison.
func (t *terminal) history(s *report.Summary, shown int) {
	if table := view.Episodes(s); len(table.Rows) > 0 {
		earlier := max(0, len(table.Rows)-1-shown)
		if earlier > 0 {
			table.Title += ", after " + words.Count(earlier, "earlier one")
		}
		t.heading(table.Title)
		t.table("  ", slices.Delete(table.Rows, 1, 1+earlier))
	}
	if table, sentences := view.Comparison(s); len(table.Rows) > 0 {
		t.heading(table.Title)
		t.wrap("  ", view.Strong, sentences[0])
		t.table("  ", table.Rows[:min(len(table.Rows), 1+shown)])
		if hidden := len(table.Rows) - 1 - shown; hidden > 0 {
			t.more("  ", uint64(hidden), "row")
		}
	}
}
