package text

import (
	"fmt"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// shownRepeats is how many more instances of a fault or a problem follow the one that is shown in full.
const shownRepeats = 4

type connectionsByID = map[uint64]*report.ListedConnection

// findings writes one block for each fault.
func (t *terminal) findings(groups []*view.Group, connections connectionsByID) {
	for _, g := range groups {
		f := g.Findings[0]
		t.line()
		t.faultTitle(g, connections)
		t.wrap("  ", view.Plain, words.Sentence(f.Message))
		t.proof(f, connections[f.Connection], len(f.Context))
		if g.Repeat == nil {
			continue
		}
		others := g.Others(shownRepeats)
		for _, other := range others {
			t.wrap("  ", view.Plain, "Also"+t.place(other)+": "+onConnection(other)+other.Message+".")
		}
		t.more("  ", g.Repeat.Count-1-uint64(len(others)), string(f.Rule)+" finding")
	}
}

func (t *terminal) place(f *dissect.Finding) string {
	switch {
	case f.Packet != 0:
		return " in " + t.packet(f.Input, f.Packet)
	case f.Input != "":
		return " in " + f.Input
	}
	return ""
}

func onConnection(f *dissect.Finding) string {
	if f.Connection == 0 {
		return ""
	}
	return fmt.Sprintf("connection %d: ", f.Connection)
}

// findingTitle takes nil for a connection that is not known.
func (t *terminal) findingTitle(f *dissect.Finding, c *dissect.Connection) string {
	title := t.paint(severityTones[f.Severity], string(f.Severity)+" "+view.FaultName(f)) + t.paint(view.Plain, t.place(f))
	if f.Blame != "" {
		title += t.paint(view.Plain, ", by the "+string(report.Blamed(f, c)))
	}
	return title
}

// proof writes where a finding is, and up to so many of the frames that led to it.
func (t *terminal) proof(f *dissect.Finding, c *report.ListedConnection, steps int) {
	if c != nil {
		t.wrap("  ", view.Quiet, view.Where(f, c))
	}
	t.table("  ", t.steps(fewSteps(f.Context, steps), f.Input, severityTones[f.Severity], view.Record(c)))
	if f.Severity != dissect.Note {
		t.filter(f.Filter)
	}
}

// filter does not wrap it, so that it can be copied.
func (t *terminal) filter(filter string) {
	if filter != "" {
		t.line("  ", t.paint(view.Quiet, "Wireshark: "+filter))
	}
}

// fewSteps keeps n steps: the offending ones, the first, and then the latest. Each counts those left out before it.
func fewSteps(steps []dissect.Step, n int) []dissect.Step {
	if len(steps) <= n {
		return steps
	}
	latestFirst := make([]int, len(steps))
	for i := range steps {
		latestFirst[i] = len(steps) - 1 - i
	}
	chosen := foremost(latestFirst, n, func(i int) bool { return i == 0 }, func(i int) bool { return steps[i].Offending })
	var kept []dissect.Step
	var omitted uint64
	for i, step := range steps {
		if !slices.Contains(chosen, i) {
			omitted += 1 + step.Omitted
			continue
		}
		step.Omitted += omitted
		kept, omitted = append(kept, step), 0
	}
	return kept
}

// steps leaves out the name of their input if they are all from the one that has just been named.
func (t *terminal) steps(steps []dissect.Step, named string, offending view.Tone, c *dissect.Connection) []view.Row {
	var rows []view.Row
	elsewhere := slices.ContainsFunc(steps, func(s dissect.Step) bool { return s.Input != named })
	for _, step := range steps {
		if !elsewhere {
			step.Input = t.onlyInput
		}
		if step.Omitted > 0 {
			rows = append(rows, view.Row{Tone: view.Quiet, Cells: []string{"", "", "", "", "... " + words.Count(step.Omitted, "more frame")}})
		}
		r := view.Row{Tone: view.Quiet, Cells: []string{" ", t.packet(step.Input, step.Packet), words.TimeOfDay(step.Time), view.Direction(step.From, step.To, c), step.What}}
		if step.Offending {
			r.Tone, r.Cells[0] = offending, "*"
		}
		rows = append(rows, r)
	}
	return rows
}
