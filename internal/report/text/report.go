package text

import (
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
)

// The text report is for reading, so it shows only this much and says what it left out.
const (
	shownInputs      = 5
	shownConnections = 10
	shownFigures     = 15 // rows of one table
	shownResults     = 8
)

// report writes the document: what is wrong and what to do, the evidence for that, the connects, and then the rest.
func (t *terminal) report(doc *report.Document) {
	connections, groups := view.ConnectionsByID(doc), view.Groups(doc)
	violations := 0
	for violations < len(groups) && groups[violations].Findings[0].Severity == dissect.Violation {
		violations++
	}
	t.opening(doc)
	t.findings(groups[:violations], connections)
	t.problems(doc, connections)
	t.findings(groups[violations:], connections)
	t.figures(view.ResultTables(&doc.Summary), shownResults)
	t.figures(view.WindowTables(doc.Summary.Window), shownFigures)
	t.series(doc.Summary.Series)
	t.connects(doc, connections)
	t.accepts(doc)
	t.requests(doc)
	t.figures(view.WholeTables(&doc.Summary), shownFigures)
	t.errorBodies(doc)
	t.connections(doc)
}

func (t *terminal) opening(doc *report.Document) {
	// These are not wrapped, so that the first three lines hold them whole.
	for _, lead := range view.Leads(doc) {
		if lead.Word == "" {
			t.line(t.paint(view.Plain, lead.Text))
		} else {
			t.line(t.paint(lead.Tone, lead.Word), "  ", t.paint(view.Strong, lead.Text))
		}
	}
	for i := range min(len(doc.Inputs), shownInputs) {
		t.line(t.paint(view.Quiet, view.InputLine(&doc.Inputs[i])))
	}
	t.more("", uint64(max(0, len(doc.Inputs)-shownInputs)), "input")
	if facts := view.Facts(&doc.Summary); len(facts) > 0 {
		t.wrap("", view.Quiet, strings.Join(facts, ", "))
	}
	if text := view.NothingSelected(&doc.Summary); text != "" {
		t.line()
		t.wrap("", view.Caution, text)
	}
}

func (t *terminal) figures(tables []view.Table, shown int) {
	for _, table := range tables {
		t.titledTable(table.Title, table.Rows, shown, "row")
	}
}

// errorBodies does not wrap them, so that they can be copied.
func (t *terminal) errorBodies(doc *report.Document) {
	for i, body := range view.ErrorBodies(doc) {
		if i == 0 {
			t.heading(view.ErrorBodiesTitle)
		}
		t.line("  ", t.paint(view.Quiet, body.Where))
		t.line("    ", t.paint(view.Plain, body.Text))
	}
}

func (t *terminal) connections(doc *report.Document) {
	if len(doc.Connections) == 0 {
		return
	}
	named := map[uint64]bool{}
	for _, f := range doc.Findings {
		named[f.Connection] = named[f.Connection] || f.Severity != dissect.Note
	}
	for _, p := range doc.Problems {
		for _, e := range p.Examples {
			named[e.Connection], named[e.PeerConnection] = true, true
		}
	}
	shown := foremost(doc.Connections, shownConnections, func(c *report.ListedConnection) bool { return named[c.ID] }, view.Troubled)
	t.heading("Connections")
	t.table("  ", view.ConnectionRows(shown))
	t.more("  ", uint64(len(doc.Connections)-len(shown))+doc.ConnectionsOmitted, "connection")
	t.titledTable("TCP trouble", view.TCPRows(shown), 2*shownConnections, "end")
	for _, c := range shown {
		if c.Handshake != nil {
			t.heading(view.HandshakeTitle(c))
			t.table("  ", view.HandshakeRows(c))
		}
	}
}

// foremost returns up to n items in their given order, choosing first those that meet the earlier preferences.
func foremost[T any](items []T, n int, preferences ...func(T) bool) []T {
	chosen := make([]bool, len(items))
	for _, prefers := range append(preferences, func(T) bool { return true }) {
		for i, item := range items {
			if n > 0 && !chosen[i] && prefers(item) {
				chosen[i] = true
				n--
			}
		}
	}
	var kept []T
	for i, item := range items {
		if chosen[i] {
			kept = append(kept, item)
		}
	}
	return kept
}
