package markdown

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// shownOutages is how many of one daemon's latest outages the chronology has, and of one problem's latest spans.
const shownOutages = 5

var endings = map[dissect.ProblemState]string{
	dissect.StateOver:       "Problem %d is over.",
	dissect.StateCeased:     "The work behind problem %d ceases, with no recovery seen.",
	dissect.StateOutOfSight: "The capture loses sight of problem %d.",
}

// chronology returns the titles, and the turning points in order, on the first input's clock.
func chronology(doc *report.Document, groups []*view.Group, connections map[uint64]*report.ListedConnection) []view.Row {
	type event struct {
		at   dissect.Time
		what string
	}
	var events []event
	add := func(at dissect.Time, format string, args ...any) {
		if at != 0 {
			events = append(events, event{at, fmt.Sprintf(format, args...)})
		}
	}
	first, last := view.Extent(doc)
	add(first, "The capture begins.")
	for _, p := range doc.Problems[:min(len(doc.Problems), shownBlocks)] {
		spans := p.Spans[max(0, len(p.Spans)-shownOutages):]
		if len(spans) == 0 { // as in a report of an earlier release
			spans = []dissect.ProblemSpan{{Since: p.Since, Until: p.Until, State: dissect.StateOver}}
		}
		for _, s := range spans {
			add(s.Since, "Problem %d begins: %s%s%s.", p.ID, p.Kind, forDaemon(p.Daemon), view.Whose(p))
			add(s.Until, endings[s.State], p.ID)
		}
	}
	clocks := report.ClocksOf(doc.Inputs)
	for _, g := range groups {
		f := g.Findings[0]
		switch title := view.FindingTitle(f, view.Record(connections[f.Connection])); {
		case f.Severity == dissect.Note:
		case g.Repeat == nil:
			add(clocks.Common(f.Input, f.Time), "%s", words.Sentence(title+", in packet "+view.Packet(doc, f.Input, f.Packet)))
		default:
			add(g.Repeat.First, "First of %s: %s.", words.Number(g.Repeat.Count), title)
			add(g.Repeat.Last, "Last %s.", f.Rule)
		}
	}
	for _, a := range doc.Summary.Availability {
		for _, o := range a.Outages[max(0, len(a.Outages)-shownOutages):] {
			add(o.Start, "The acceptor %s leaves.", a.Daemon)
			if !o.Ongoing {
				add(o.Start+dissect.Time(o.Duration.Duration()), "The acceptor %s is back after %s.", a.Daemon, words.Duration(o.Duration))
			}
		}
	}
	add(last, "The capture ends.")
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	rows := []view.Row{{Cells: []string{"TIME (UTC)", "EVENT"}}}
	for _, e := range events {
		rows = append(rows, view.Row{Cells: []string{words.Date(e.at) + " " + words.ShortTime(e.at), e.what}})
	}
	return rows
}

func forDaemon(name string) string {
	if name == "" {
		return ""
	}
	return " for " + name
}
