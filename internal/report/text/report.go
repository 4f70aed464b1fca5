package text

import (
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
)

// The text report is for reading, so it shows only this much and says what it left out.
const (
	shownInputs      = 10
	shownConnections = 10
	shownFigures     = 15 // rows of one table
	shownResults     = 8
	shownEpisodes    = 50
)

// full writes the document: what is wrong and what to do, the evidence for that, the connects, and then the rest.
func (t *terminal) full(doc *report.Document) {
	s := &doc.Summary
	t.opening(doc, shownInputs)
	t.history(s, shownEpisodes)
	t.everyFault(doc)
	t.figures(view.ResultTables(s), shownResults)
	t.figures(view.WithoutRepeats(view.WindowTables(s.Window)), shownFigures)
	t.series(s.Series)
	t.scopes(doc)
	t.figures(view.WithoutRepeats(view.WholeTables(s)), shownFigures)
	t.errorBodies(doc)
	t.connections(doc)
	t.exercised(doc)
}

// selection writes what the narrowing flags select, without the tables that they do not touch. A stretch of time may
// hold as much as a capture, so it opens with a screen of its own.
func (t *terminal) selection(doc *report.Document) {
	if window := doc.Summary.Window; window != nil {
		t.overview(doc)
		t.figures(view.WindowTables(window)[:1], shownFigures)
	} else {
		t.opening(doc, screenInputs)
		t.everyFault(doc)
	}
	t.scopes(doc)
	t.errorBodies(doc)
	t.connections(doc)
	if doc.Command != nil {
		t.exercised(doc)
	}
	t.line()
	t.line(t.paint(view.Quiet, "--full shows the rest."))
}

func (t *terminal) everyFault(doc *report.Document) {
	connections := view.ConnectionsByID(doc)
	violations, warnings, notes := bySeverity(view.Groups(doc))
	t.findings(violations, connections)
	t.problems(doc, connections)
	t.findings(warnings, connections)
	for _, g := range notes {
		if g.Findings[0].Rule == dissect.Midstream {
			t.line()
			t.lateStart(doc)
		} else {
			t.findings([]*view.Group{g}, connections)
		}
	}
}

func (t *terminal) scopes(doc *report.Document) {
	t.connects(doc, view.ConnectionsByID(doc))
	t.accepts(doc)
	t.requests(doc)
}

// leads leaves the first line whole, so that a script finds the headline there.
func (t *terminal) leads(leads []view.Lead) {
	for i, lead := range leads {
		switch {
		case lead.Word == "":
			t.hang(view.Plain, lead.Text)
		case i == 0:
			t.line(t.paint(lead.Tone, lead.Word), "  ", t.paint(view.Strong, lead.Text))
		default:
			t.hang(lead.Tone, lead.Word+"  "+lead.Text)
		}
	}
}

// opening names each input, or sums them up if there are more than so many.
func (t *terminal) opening(doc *report.Document, inputs int) {
	t.leads(view.Leads(doc))
	if len(doc.Inputs) > inputs {
		t.hang(view.Quiet, view.InputsLine(doc))
	} else {
		for i := range doc.Inputs {
			t.hang(view.Quiet, view.InputLine(&doc.Inputs[i]))
		}
	}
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

func (t *terminal) exercised(doc *report.Document) {
	if table, sentence := view.Exercised(&doc.Summary); len(table.Rows) > 0 {
		t.heading(table.Title)
		t.wrap("  ", view.Strong, sentence)
		t.table("  ", table.Rows[1:])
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
	t.handshakes(shown)
}

func (t *terminal) handshakes(connections []*report.ListedConnection) {
	for _, c := range connections {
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
