package markdown

import (
	"fmt"
	"strings"

	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// sheet gathers blocks. Each of its methods escapes what it is given.
type sheet struct{ strings.Builder }

func (s *sheet) block(markdown string) {
	if s.Len() > 0 {
		s.WriteByte('\n')
	}
	s.WriteString(markdown + "\n")
}

func (s *sheet) heading(level int, title string) {
	s.block(strings.Repeat("#", level) + " " + escape(title))
}

func (s *sheet) paragraph(text string) { s.block(escape(text)) }

func (s *sheet) labelled(label, text string) { s.block("**" + escape(label) + "** " + escape(text)) }

func (s *sheet) list(items []string) {
	if len(items) == 0 {
		return
	}
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = "- " + escape(item)
	}
	s.block(strings.Join(lines, "\n"))
}

func (s *sheet) verbatim(language, line string) {
	marks := fence(line, 3)
	s.block(marks + language + "\n" + report.Printable(line) + "\n" + marks)
}

// table writes the titles and up to the given number of rows, unless there are only titles.
func (s *sheet) table(rows []view.Row, shown int) {
	if len(rows) < 2 {
		return
	}
	var lines []string
	for i, r := range rows[:min(len(rows), 1+shown)] {
		cells := make([]string, len(rows[0].Cells))
		for j, cell := range r.Cells {
			cells[j] = escapeCell(cell)
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
		if i == 0 {
			lines = append(lines, "|"+strings.Repeat("---|", len(cells)))
		}
	}
	s.block(strings.Join(lines, "\n"))
	s.more(uint64(max(0, len(rows)-1-shown)), "row")
}

func (s *sheet) more(n uint64, noun string) {
	if n > 0 {
		s.paragraph(fmt.Sprintf("Left out here: %s.", words.Count(n, "more "+noun)))
	}
}
