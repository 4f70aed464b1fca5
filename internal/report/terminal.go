package report

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"dvsniff/dissect"
)

// wrapWidth is where sentences wrap.
const wrapWidth = 100

type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
)

var severityStyles = map[dissect.Severity]style{dissect.Violation: red, dissect.Warning: yellow, dissect.Note: bold}

// Text writes for a person at a terminal. Every piece of text passes through paint, which makes it Printable. The
// writer is expected to keep its first error, as a bufio.Writer does.
type Text struct {
	Writer io.Writer
	Colour bool
	// SeveralInputs adds the file's name to packet numbers.
	SeveralInputs bool
}

func (t *Text) paint(s style, text string) string {
	if text = Printable(text); !t.Colour || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// line writes pieces that have been painted.
func (t *Text) line(painted ...string) {
	fmt.Fprintln(t.Writer, strings.TrimRight(strings.Join(painted, ""), " "))
}

func (t *Text) heading(title string) {
	t.line()
	t.line(t.paint(bold, title))
}

// wrap writes a sentence under an indent.
func (t *Text) wrap(indent string, s style, text string) {
	line := ""
	for word := range strings.SplitSeq(Printable(text), " ") {
		if line != "" && len(indent)+len(line)+len(word) >= wrapWidth {
			t.line(indent, t.paint(s, strings.TrimRight(line, " ")))
			line = ""
		}
		line += word + " "
	}
	t.line(indent, t.paint(s, strings.TrimRight(line, " ")))
}

type row struct {
	style style
	cells []string
}

// table writes aligned columns.
func (t *Text) table(indent string, rows []row) {
	var widths []int
	for _, r := range rows {
		for i, cell := range r.cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			r.cells[i] = Printable(cell)
			widths[i] = max(widths[i], utf8.RuneCountInString(r.cells[i]))
		}
	}
	for _, r := range rows {
		var text strings.Builder
		for i, cell := range r.cells {
			if widths[i] > 0 {
				fmt.Fprintf(&text, "%-*s  ", widths[i], cell)
			}
		}
		t.line(indent, t.paint(r.style, strings.TrimRight(text.String(), " ")))
	}
}

func (t *Text) packet(input string, packet uint64) string {
	if t.SeveralInputs {
		return fmt.Sprintf("packet %d of %s", packet, input)
	}
	return fmt.Sprintf("packet %d", packet)
}

// Rules writes the rule table.
func (t *Text) Rules() {
	titles := map[dissect.Severity]string{
		dissect.Violation: "Violations: the capture proves that a party broke the specification.\nEach is only a warning where bytes missing from the capture could explain it.",
		dissect.Warning:   "Warnings: suspect, but harmless.",
		dissect.Note:      "Notes: about the capture, and what could not be read.",
	}
	for i, severity := range severityOrder {
		if i > 0 {
			t.line()
		}
		for title := range strings.Lines(titles[severity]) {
			t.line(t.paint(bold, strings.TrimSpace(title)))
		}
		for _, rule := range dissect.Rules() {
			if rule.Severity == severity {
				t.line()
				t.line("  ", t.paint(severityStyles[severity], string(rule.ID)))
				t.wrap("    ", plain, rule.Meaning)
				t.wrap("    ", dim, "Next: "+rule.Next)
			}
		}
	}
}
