package html

import (
	"fmt"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// pageFinding is a violation or a warning, with its sequence diagram.
type pageFinding struct {
	*dissect.Finding
	Explanation         dissect.Rule
	Sentence, At, Where string
	Lanes               []dissect.Party
	Arrows              []arrow
}

// arrow is one step of a diagram. It lies in the first or the second gap between the lanes.
type arrow struct {
	dissect.Step
	At, Elapsed, Skipped string
	SecondGap, Leftward  bool
}

var (
	tunnelLanes = []dissect.Party{dissect.Connector, dissect.Provider, dissect.Acceptor}
	socketLanes = []dissect.Party{dissect.Client, dissect.Server}
)

func pageFindings(doc *report.Document) (findings []pageFinding, notes []view.Row) {
	connections := view.ConnectionsByID(doc)
	for _, f := range doc.Findings {
		at := f.Input
		if f.Packet != 0 {
			at = "packet " + view.Packet(doc, f.Input, f.Packet)
		}
		if f.Severity == dissect.Note {
			if f.Connection != 0 {
				at = fmt.Sprintf("connection %d, %s", f.Connection, at)
			}
			notes = append(notes, view.Row{Tone: view.Plain, Cells: []string{string(f.Rule), at, words.Sentence(f.Message)}})
			continue
		}
		rule, _ := f.Rule.Rule()
		p := pageFinding{
			Finding: f, Explanation: rule, Sentence: report.Printable(words.Sentence(f.Message)), Where: report.Printable(view.Where(f, connections[f.Connection])),
			At: report.Printable(at) + ", " + words.DateAndTime(f.Time) + " UTC", Lanes: tunnelLanes,
		}
		if len(f.Context) > 0 && slices.Contains(socketLanes, f.Context[0].From) {
			p.Lanes = socketLanes
		}
		for _, step := range f.Context {
			from, to := slices.Index(p.Lanes, step.From), slices.Index(p.Lanes, step.To)
			a := arrow{Step: step, At: report.Printable(view.Packet(doc, step.Input, step.Packet)), SecondGap: max(from, to) == 2, Leftward: to < from}
			if since := step.Time - f.Context[0].Time; since >= 0 {
				a.Elapsed = "+" + words.Duration(dissect.Millis(since)/1e6)
			}
			if step.Omitted > 0 {
				a.Skipped = words.Count(step.Omitted, "more frame")
			}
			p.Arrows = append(p.Arrows, a)
		}
		findings = append(findings, p)
	}
	return findings, notes
}
