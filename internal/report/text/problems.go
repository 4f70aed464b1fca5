package text

import (
	"fmt"
	"math"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

const shownProblems = 15

func (t *terminal) problems(doc *report.Document, connections connectionsByID) {
	leads := func(p *dissect.Problem) bool {
		return doc.Summary.Diagnosis != nil && p.ID == doc.Summary.Diagnosis.Problem
	}
	shown := foremost(doc.Problems, shownProblems, leads)
	for _, p := range shown {
		p = view.Shown(p)
		t.line()
		t.problemHeading(p)
		if p.CausedBy == 0 {
			t.cause(p, connections)
		}
	}
	if hidden := uint64(len(doc.Problems)-len(shown)) + doc.ProblemsOmitted; hidden > 0 {
		t.line()
		t.more("", hidden, "problem")
	}
}

func (t *terminal) problemHeading(p *dissect.Problem) {
	t.line(t.problemTitle(p), t.paint(view.Plain, ", "+view.Lasting(p.Since, p.Until, p.State)))
	t.wrap("  ", view.Plain, words.ProblemSentence(p.Message, p.Daemon))
}

func (t *terminal) problemTitle(p *dissect.Problem) string {
	tone := view.Bad
	if p.CausedBy != 0 {
		tone = view.Caution
	}
	return t.paint(tone, fmt.Sprintf("problem %d %s", p.ID, p.Kind)) + t.paint(view.Plain, view.Whose(p))
}

// cause writes what a problem held up, the frames that show it, and what to do.
func (t *terminal) cause(p *dissect.Problem, connections connectionsByID) {
	t.chain(p, len(p.Chain))
	t.examples(p, connections, 1+shownRepeats, math.MaxInt)
	t.wrap("  ", view.Plain, "Next: "+p.Next)
	t.filter(p.Filter)
}

func (t *terminal) chain(p *dissect.Problem, links int) {
	for _, link := range view.Chain(p)[:min(len(p.Chain), links)] {
		t.wrap("  ", view.Plain, link)
	}
}

// examples writes up to so many, the first with up to so many of its frames.
func (t *terminal) examples(p *dissect.Problem, connections connectionsByID, examples, steps int) {
	for i := range min(len(p.Examples), examples) {
		e := &p.Examples[i]
		text := t.packet(e.Input, e.Packet) + " at " + words.ShortTime(e.Time) + ": " + view.Place(e)
		if e.Waited > 0 {
			text += ", for " + words.Duration(e.Waited)
		}
		if i > 0 {
			t.wrap("  ", view.Quiet, "Also in "+text)
			continue
		}
		t.wrap("  ", view.Quiet, "In "+text)
		c := view.Record(connections[e.Connection])
		rows := t.steps(fewSteps(e.Context, steps), e.Input, view.Bad, c)
		if m := e.Missing; m != nil {
			rows = append(rows, view.Row{Tone: view.Bad, Cells: []string{"?", "overdue", "", view.Direction(m.From, m.To, c), m.What}})
		}
		t.table("  ", rows)
	}
}
