// Package markdown writes a report as the start of a post-mortem.
package markdown

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// It is pasted into tickets, so it shows only this much and says what it left out.
const (
	shownBlocks = 20
	shownRows   = 20
	shownEvents = 100
)

// New returns a writer of the format.
func New(w io.Writer, _ report.Settings) report.Writer { return report.AtTheEnd(w, write) }

type postMortem struct {
	sheet
	doc         *report.Document
	groups      []*view.Group
	connections map[uint64]*report.ListedConnection
}

func write(w io.Writer, doc *report.Document) error {
	p := postMortem{doc: doc, groups: view.Groups(doc), connections: view.ConnectionsByID(doc)}
	p.opening()
	p.history()
	p.heading(2, "What happened, and when")
	p.table(chronology(doc, p.groups, p.connections), shownEvents)
	p.debts()
	p.impact()
	p.errorBodies()
	p.exercised()
	p.quality()
	p.frames()
	p.repeat()
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *postMortem) opening() {
	p.heading(1, view.Title(p.doc))
	if warning := view.SecretsWarning(p.doc); warning != "" {
		p.labelled("Do not share.", warning)
	}
	for _, lead := range view.Leads(p.doc) {
		if lead.Word == "" {
			p.paragraph(lead.Text)
		} else {
			p.labelled(lead.Word, lead.Text)
		}
	}
	if text := view.NothingSelected(&p.doc.Summary); text != "" {
		p.paragraph(text)
	}
}

func (p *postMortem) history() {
	if t := view.Episodes(&p.doc.Summary); len(t.Rows) > 0 {
		p.heading(2, t.Title)
		p.table(t.Rows, shownEvents)
	}
	if t, sentences := view.Comparison(&p.doc.Summary); len(t.Rows) > 0 {
		p.heading(2, t.Title)
		p.paragraph(strings.Join(sentences, " "))
		p.table(t.Rows, shownRows)
	}
}

func (p *postMortem) debts() {
	p.heading(2, "Who owed what")
	before := p.Len()
	p.findings(dissect.Violation)
	for _, problem := range p.doc.Problems[:min(len(p.doc.Problems), shownBlocks)] {
		p.problem(view.Shown(problem))
	}
	p.more(uint64(max(0, len(p.doc.Problems)-shownBlocks))+p.doc.ProblemsOmitted, "problem")
	p.findings(dissect.Warning)
	if p.Len() == before {
		p.paragraph("No violation, problem or warning is listed.")
	}
}

func (p *postMortem) findings(severity dissect.Severity) {
	for _, g := range p.groups {
		f := g.Findings[0]
		if f.Severity != severity {
			continue
		}
		c := p.connections[f.Connection]
		p.heading(3, words.Capital(view.FindingTitle(f, view.Record(c))))
		if g.Repeat != nil {
			p.paragraph("It came " + view.RepeatSentence(g.Repeat) + " This is the first listed.")
		}
		p.paragraph(words.Sentence(f.Message) + " " + words.Sentence(view.Where(f, c)))
		p.steps(f.Context, nil, view.Record(c))
		rule, _ := f.Rule.Rule()
		p.advice(rule.Next, f.Filter)
	}
}

func (p *postMortem) problem(problem *dissect.Problem) {
	p.heading(3, fmt.Sprintf("Problem %d: %s%s", problem.ID, problem.Kind, view.Whose(problem)))
	p.paragraph(words.ProblemSentence(problem.Message, problem.Daemon) + " " + words.Sentence(view.Lasting(problem.Since, problem.Until, problem.State)))
	if problem.CausedBy != 0 {
		return
	}
	p.list(view.Chain(problem))
	if len(problem.Examples) > 0 {
		e := &problem.Examples[0]
		p.paragraph("For example, in packet " + view.Packet(p.doc, e.Input, e.Packet) + ": " + view.Place(e) + ".")
		p.steps(e.Context, e.Missing, view.Record(p.connections[e.Connection]))
	}
	p.advice(problem.Next, problem.Filter)
}

func (p *postMortem) steps(steps []dissect.Step, missing *dissect.Awaited, c *dissect.Connection) {
	rows := []view.Row{{Cells: []string{"PACKET", "TIME (UTC)", "DIRECTION", "FRAME"}}}
	add := func(cells ...string) { rows = append(rows, view.Row{Cells: cells}) }
	for _, step := range steps {
		if step.Omitted > 0 {
			add("", "", "", words.Count(step.Omitted, "more frame"))
		}
		what := step.What
		if step.Offending {
			what += " (this one)"
		}
		add(view.Packet(p.doc, step.Input, step.Packet), words.TimeOfDay(step.Time), view.Direction(step.From, step.To, c), what)
	}
	if missing != nil {
		add("overdue", "", view.Direction(missing.From, missing.To, c), missing.What)
	}
	p.table(rows, len(rows))
}

func (p *postMortem) advice(next, filter string) {
	p.labelled("Next:", next)
	if filter != "" {
		p.block("In Wireshark: " + code(report.Printable(filter)))
	}
}

func (p *postMortem) impact() {
	s := &p.doc.Summary
	connects := view.ScopesOf(p.doc, codec.EndpointConnect)
	ranks := view.ByConcern(p.doc, connects)
	connects = slices.DeleteFunc(connects, func(s *dissect.Scope) bool { return ranks[s] < view.Abrupt })
	tables := view.FigureTables(s)
	if len(connects) > 0 {
		tables = append(tables, view.Table{Title: "Connects that went wrong (" + view.Marks + ")", Rows: view.ConnectRows(p.doc, connects, ranks)})
	}
	if len(tables) > 0 {
		p.heading(2, "Impact")
	}
	for _, t := range tables {
		p.heading(3, t.Title)
		p.table(t.Rows, shownRows)
	}
}

func (p *postMortem) errorBodies() {
	for i, body := range view.ErrorBodies(p.doc) {
		if i == 0 {
			p.heading(2, view.ErrorBodiesTitle)
		}
		p.paragraph(body.Where + ":")
		p.verbatim("text", body.Text)
	}
}

func (p *postMortem) exercised() {
	if t, sentence := view.Exercised(&p.doc.Summary); len(t.Rows) > 0 {
		p.heading(2, t.Title)
		p.paragraph(sentence)
		p.table(t.Rows, len(t.Rows))
	}
}

func (p *postMortem) quality() {
	p.heading(2, "Quality of the capture")
	var items []string
	for i := range min(len(p.doc.Inputs), shownRows) {
		items = append(items, view.InputLine(&p.doc.Inputs[i]))
	}
	var measures []string
	for _, r := range view.QualityRows(p.doc) {
		measures = append(measures, strings.Join(r.Cells, " "))
	}
	for _, facts := range [][]string{view.Facts(&p.doc.Summary), measures} {
		if len(facts) > 0 {
			items = append(items, strings.Join(facts, ", "))
		}
	}
	for _, g := range p.groups {
		if f := g.Findings[0]; f.Severity == dissect.Note {
			item := fmt.Sprintf("Note %s: %s.", f.Rule, f.Message)
			if g.Repeat != nil {
				item += " Such a note came " + view.RepeatSentence(g.Repeat)
			}
			items = append(items, item)
		}
	}
	p.list(items)
	p.more(uint64(max(0, len(p.doc.Inputs)-shownRows)), "input")
}

func (p *postMortem) frames() {
	if rows := view.FrameRows(p.doc); len(rows) > 1 {
		p.heading(2, "Frames")
		p.table(rows, len(rows))
		p.more(p.doc.FramesOmitted, "frame")
	}
}

func (p *postMortem) repeat() {
	tool := &p.doc.Tool
	p.heading(2, "How to repeat the run")
	p.paragraph(fmt.Sprintf("Made by %s %s, which checks the Diverge Provider Protocol %s.", tool.Name, tool.Version, tool.Protocol))
	arguments := append([]string{tool.Name, "--format=markdown"}, tool.Flags...)
	live := slices.ContainsFunc(tool.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--interface=") })
	if !live {
		for _, input := range p.doc.Inputs {
			arguments = append(arguments, input.Name)
		}
	}
	for i, argument := range arguments {
		arguments[i] = shellWord(argument)
	}
	p.verbatim("sh", strings.Join(arguments, " "))
	switch {
	case live:
		p.paragraph("That captures anew. To look at the same traffic again, read the packets that -w saved.")
	case !slices.ContainsFunc(p.doc.Inputs, func(input dissect.Input) bool { return input.SHA256 != "" }):
		p.paragraph("The same files give the same report. With --hash, it also records their SHA-256.")
	}
}
