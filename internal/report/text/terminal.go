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

const (
	wrapWidth       = 100 // where sentences wrap
	narrowestColumn = 32  // that is worth wrapping in
)

var severityTones = map[dissect.Severity]view.Tone{dissect.Violation: view.Bad, dissect.Warning: view.Caution, dissect.Note: view.Strong}

var colours = map[view.Tone]string{view.Strong: "1", view.Quiet: "2", view.Bad: "1;31", view.Good: "1;32", view.Caution: "1;33"}

// terminal lays out lines. Every piece of text passes through paint, which makes it printable.
type terminal struct {
	out    io.Writer
	err    error // the first from out
	colour bool
	rows   int // of the screen that the lines have taken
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
	text := strings.TrimRight(strings.Join(painted, ""), " ")
	t.rows += rowsOf(text)
	if t.err == nil {
		_, t.err = fmt.Fprintln(t.out, text)
	}
}

// rowsOf returns how many rows a painted line takes on a terminal that is wrapWidth wide.
func rowsOf(text string) int {
	width := utf8.RuneCountInString(text)
	for _, coloured := range strings.Split(text, "\x1b")[1:] {
		width -= len("\x1b") + strings.IndexByte(coloured, 'm') + 1
	}
	return 1 + max(0, width-1)/wrapWidth
}

func (t *terminal) heading(title string) {
	t.line()
	t.line(t.paint(view.Strong, title))
}

// wrap writes a sentence under an indent.
func (t *terminal) wrap(indent string, s view.Tone, text string) { t.flow(indent, indent, s, text) }

// hang writes a sentence from the margin, and indents its further lines.
func (t *terminal) hang(s view.Tone, text string) { t.flow("", "  ", s, text) }

// flow writes a sentence after a prefix, and its further lines under an indent.
func (t *terminal) flow(prefix, indent string, s view.Tone, text string) {
	line := ""
	for word := range strings.SplitSeq(report.Printable(text), " ") {
		if line != "" && utf8.RuneCountInString(prefix+line+word) > wrapWidth {
			t.line(t.paint(s, prefix+strings.TrimRight(line, " ")))
			prefix, line = indent, ""
		}
		line += word + " "
	}
	t.line(t.paint(s, strings.TrimRight(prefix+line, " ")))
}

// table writes aligned columns. The last wraps within its own, if that leaves it enough room. A row of one cell stays whole.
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
		last := len(r.Cells) - 1
		for i, cell := range r.Cells[:last] {
			if widths[i] > 0 {
				fmt.Fprintf(&text, "%-*s  ", widths[i], cell)
			}
		}
		prefix := indent + text.String()
		if start := utf8.RuneCountInString(prefix); last > 0 && start <= wrapWidth-narrowestColumn {
			t.flow(prefix, strings.Repeat(" ", start+2), r.Tone, r.Cells[last])
		} else {
			t.line(t.paint(r.Tone, strings.TrimRight(prefix+r.Cells[last], " ")))
		}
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
