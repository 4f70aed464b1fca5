package text

import (
	"fmt"
	"math"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

const seriesWidth = 60

var bars = []rune("·▁▂▃▄▅▆▇█")

// series draws each measure as a line of bars, on a scale of its own.
func (t *terminal) series(s *report.Series) {
	if !view.Worthwhile(s) {
		return
	}
	columns := view.ColumnsOf(s, seriesWidth)
	var rows []view.Row
	for _, m := range view.Measures {
		values := columns.Values(m)
		peak := slices.Max(values)
		if peak == 0 {
			continue
		}
		line := make([]rune, len(values))
		for i, v := range values {
			line[i] = bars[int(math.Ceil(v/peak*float64(len(bars)-1)))]
		}
		rows = append(rows, view.Row{Tone: m.Tone, Cells: []string{m.Name, string(line), m.Word(peak) + " at " + words.ShortTime(columns.Time(slices.Index(values, peak)))}})
	}
	t.heading(fmt.Sprintf("Over time, %s, with each line's peak (a mark is %s)", view.Period(columns.Start, columns.Time(columns.Count)), words.Duration(dissect.Millis(columns.Step)/1e6)))
	t.table("  ", rows)
}
