package text

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// The parts of the short report share one screen. Each takes what it needs, up to a row that leaves room for the rest.
const (
	screenRows   = 50
	faultsEndRow = 30 // no further fault begins after it
	notesEndRow  = 36
	footerRows   = 2

	screenInputs  = 3
	screenSteps   = 5
	screenLinks   = 2
	screenDaemons = 10
	screenHistory = 4 // episodes, or rows of a comparison
)

// screen writes the short report.
func (t *terminal) screen(doc *report.Document) {
	t.overview(doc)
	t.errorBodies(doc)
	if doc.Command != nil {
		t.exercised(doc)
	}
	t.line()
	t.line(t.paint(view.Quiet, "--full shows the rest. --daemon NAME, --result RESULT or --since TIME lists a part."))
}

// overview writes the verdict, the proof of its cause, a few lines on each other fault, and the daemons.
func (t *terminal) overview(doc *report.Document) {
	t.rows = 0
	t.opening(doc, screenInputs)
	if doc.Summary.Window == nil {
		t.history(&doc.Summary, screenHistory)
	}
	violations, warnings, notes := bySeverity(view.Groups(doc))
	t.faults(doc, violations, warnings)
	t.notes(doc, notes)
	if doc.Summary.Verdict == dissect.Unchecked {
		t.handshakes(foremost(doc.Connections, 1, func(c *report.ListedConnection) bool { return c.Handshake != nil }))
	}
	t.daemons(doc)
}

func bySeverity(groups []*view.Group) (violations, warnings, notes []*view.Group) {
	of := func(severity dissect.Severity) []*view.Group {
		return slices.DeleteFunc(slices.Clone(groups), func(g *view.Group) bool { return g.Findings[0].Severity != severity })
	}
	return of(dissect.Violation), of(dissect.Warning), of(dissect.Note)
}

// faults proves the first violation and the problem that the report opens with, and then names the others while there is room.
func (t *terminal) faults(doc *report.Document, violations, warnings []*view.Group) {
	connections, diagnosis := view.ConnectionsByID(doc), doc.Summary.Diagnosis
	if len(violations) > 0 {
		g := violations[0]
		t.line()
		if diagnosis == nil { // Then the opening has its sentence and the next step.
			t.faultTitle(g, connections)
		} else {
			t.briefFault(g, connections)
		}
		t.proof(g.Findings[0], connections[g.Findings[0].Connection], screenSteps)
		violations = violations[1:]
	}
	var causes []*dissect.Problem
	for _, p := range doc.Problems {
		p = view.Shown(p)
		if diagnosis != nil && p.ID == diagnosis.Problem {
			t.line()
			t.line(t.problemTitle(p))
			t.chain(p, screenLinks)
			t.examples(p, connections, 1, screenSteps)
		} else if p.CausedBy == 0 {
			causes = append(causes, p)
		}
	}

	var left []string
	tell := func(count int, noun string, write func(i int)) {
		told := 0
		for ; told < count && t.rows < faultsEndRow; told++ {
			t.line()
			write(told)
		}
		if told < count {
			left = append(left, words.Count(count-told, "more "+noun))
		}
	}
	tell(len(violations), "broken rule", func(i int) { t.briefFault(violations[i], connections) })
	tell(len(causes), "problem", func(i int) { t.briefProblem(causes[i]) })
	tell(len(warnings), "warning", func(i int) { t.briefFault(warnings[i], connections) })
	if len(left) > 0 {
		t.line(t.paint(view.Caution, "... and "+words.List(left)))
	}
}

func (t *terminal) faultTitle(g *view.Group, connections connectionsByID) {
	f := g.Findings[0]
	t.line(t.findingTitle(f, view.Record(connections[f.Connection])))
	if g.Repeat != nil {
		t.wrap("  ", view.Strong, view.RepeatSentence(g.Repeat))
	}
}

func (t *terminal) briefFault(g *view.Group, connections connectionsByID) {
	f := g.Findings[0]
	t.faultTitle(g, connections)
	t.wrap("  ", view.Plain, words.Sentence(f.Message))
	if rule, known := f.Rule.Rule(); known && f.Severity == dissect.Violation {
		t.wrap("  ", view.Plain, "Next: "+rule.Next)
	}
}

func (t *terminal) briefProblem(p *dissect.Problem) {
	t.problemHeading(p)
	t.wrap("  ", view.Plain, "Next: "+p.Next)
}

// notes gives the first note of each kind.
func (t *terminal) notes(doc *report.Document, notes []*view.Group) {
	if len(notes) > 0 {
		t.line()
	}
	var left []string
	for i, g := range notes {
		f := g.Findings[0]
		count := doc.Summary.Rules[f.Rule]
		switch {
		case f.Rule == dissect.Midstream:
			t.lateStart(doc)
		case i > 0 && t.rows >= notesEndRow:
			left = append(left, string(f.Rule))
		case count > 1:
			t.hang(view.Plain, fmt.Sprintf("note %s, the first of %s%s: %s.", f.Rule, words.Number(count), t.place(f), onConnection(f)+f.Message))
		default:
			t.hang(view.Plain, fmt.Sprintf("note %s%s: %s.", f.Rule, t.place(f), onConnection(f)+f.Message))
		}
	}
	if len(left) > 0 {
		t.hang(view.Plain, "... and notes of "+strings.Join(left, ", "))
	}
}

func (t *terminal) lateStart(doc *report.Document) {
	late := words.Count(doc.Summary.Rules[dissect.Midstream], "connection")
	t.line(t.paint(view.Quiet, "note midstream: the capture began after "+late+" had opened, which is normal."))
}

// daemons writes a row for each daemon, while the screen has room. The worst one is always there.
func (t *terminal) daemons(doc *report.Document) {
	work, extent := view.ShownWork(&doc.Summary)
	if text := view.OtherRequests(work); text != "" {
		t.line()
		t.hang(view.Plain, text)
	}
	standings := view.Standings(doc)
	if len(standings) == 0 {
		return
	}
	t.heading("Daemons, the worst first" + extent)
	rows, shown := view.StandingTitles(), 0
	// One row is kept for those that are left out.
	for room := screenRows - footerRows - t.rows - len(rows) - 1; shown < min(len(standings), screenDaemons); shown++ {
		next := standings[shown].Rows()
		for _, r := range next {
			room -= rowsOf("  " + r.Cells[0])
		}
		if room < 0 && shown > 0 {
			break
		}
		rows = append(rows, next...)
	}
	t.table("  ", rows)
	if hidden := len(standings) - shown; hidden > 0 {
		more := words.Count(hidden, "more daemon")
		if work.ByDaemon.Others != nil {
			more = "over " + more
		}
		t.line("  ", t.paint(view.Quiet, "... and "+more))
	}
}
