package text

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// wrapWidth is where sentences wrap.
const wrapWidth = 100

var severityTones = map[dissect.Severity]view.Tone{dissect.Violation: view.Bad, dissect.Warning: view.Caution, dissect.Note: view.Strong}

var colours = map[view.Tone]string{view.Strong: "1", view.Quiet: "2", view.Bad: "1;31", view.Good: "1;32", view.Caution: "1;33"}

// terminal lays out lines. Every piece of text passes through paint, which makes it printable.
type terminal struct {
	out    io.Writer
	err    error // the first from out
	colour bool
	// onlyInput is the name of the run's input if it has just one. Packets of any other are given with their file.
	onlyInput string
}

func (t *terminal) paint(s view.Tone, text string) string {
	text = report.Printable(text)
	if !t.colour || s == view.Plain || text == "" {
		return text
	}
	return "\x1b[" + colours[s] + "m" + text + "\x1b[0m"
}

// line writes pieces that have been painted.
func (t *terminal) line(painted ...string) {
	if t.err == nil {
		_, t.err = fmt.Fprintln(t.out, strings.TrimRight(strings.Join(painted, ""), " "))
	}
}

func (t *terminal) heading(title string) {
	t.line()
	t.line(t.paint(view.Strong, title))
}

// wrap writes a sentence under an indent.
func (t *terminal) wrap(indent string, s view.Tone, text string) {
	line := ""
	for word := range strings.SplitSeq(report.Printable(text), " ") {
		if line != "" && len(indent)+len(line)+len(word) >= wrapWidth {
			t.line(indent, t.paint(s, strings.TrimRight(line, " ")))
			line = ""
		}
		line += word + " "
	}
	t.line(indent, t.paint(s, strings.TrimRight(line, " ")))
}

// table writes aligned columns.
func (t *terminal) table(indent string, rows []view.Row) {
	var widths []int
	for _, r := range rows {
		for i, cell := range r.Cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			r.Cells[i] = report.Printable(cell)
			if len(r.Cells) > 1 {
				widths[i] = max(widths[i], utf8.RuneCountInString(r.Cells[i]))
			}
		}
	}
	for _, r := range rows {
		var text strings.Builder
		for i, cell := range r.Cells {
			if widths[i] > 0 || cell != "" {
				fmt.Fprintf(&text, "%-*s  ", widths[i], cell)
			}
		}
		t.line(indent, t.paint(r.Tone, strings.TrimRight(text.String(), " ")))
	}
}

func (t *terminal) packet(input string, packet uint64) string {
	if input != t.onlyInput {
		return fmt.Sprintf("packet %d of %s", packet, input)
	}
	return fmt.Sprintf("packet %d", packet)
}

// titledTable writes a heading and a table, unless that has only its titles.
func (t *terminal) titledTable(title string, rows []view.Row, shown int, noun string) {
	if len(rows) > 1 {
		t.heading(title)
		t.table("  ", rows[:min(len(rows), 1+shown)])
		t.more("  ", uint64(max(0, len(rows)-1-shown)), noun)
	}
}

func (t *terminal) more(indent string, n uint64, noun string) {
	if n > 0 {
		t.line(indent, t.paint(view.Quiet, "... and "+words.Count(n, "more "+noun)+" (see --format json or ndjson)"))
	}
}
