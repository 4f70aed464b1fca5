package text

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// The text report is for reading, so it shows only this much and says what it left out.
const (
	shownFindings    = 10 // per rule
	shownInputs      = 5
	shownConnections = 10
)

var verdictTones = map[dissect.Verdict]view.Tone{dissect.Clean: view.Good, dissect.Partial: view.Caution, dissect.Violations: view.Bad, dissect.Unchecked: view.Caution}

// report writes the document: the verdict, the findings, the connects, and then the rest.
func (t *terminal) report(doc *report.Document) {
	t.verdict(doc)
	t.findings(doc)
	t.connects(doc)
	t.accepts(doc)
	t.daemons(doc)
	t.connections(doc)
}

func (t *terminal) more(indent string, n uint64, noun string) {
	if n > 0 {
		t.line(indent, t.paint(view.Quiet, "... and "+words.Count(n, "more "+noun)+" (see --format json or ndjson)"))
	}
}

func (t *terminal) verdict(doc *report.Document) {
	s := &doc.Summary
	word := strings.ToUpper(string(s.Verdict))
	first, rest, _ := strings.Cut(s.Headline, ". ")
	if rest != "" {
		first += "."
	}
	t.line(t.paint(verdictTones[s.Verdict], word), "  ", t.paint(view.Strong, first))
	if rest != "" {
		t.wrap("", view.Plain, rest)
	}
	for _, input := range doc.Inputs[:min(len(doc.Inputs), shownInputs)] {
		text := input.Name + ": " + words.Count(input.Packets, "packet")
		if input.Packets > 0 {
			text += fmt.Sprintf(" over %s from %s", words.Duration(dissect.Millis(input.Last-input.First)/1e6), input.First.UTC().Format("2006-01-02 15:04:05 UTC"))
		}
		if clock := words.Clock(&input); clock != "" {
			text += ", " + clock
		}
		if input.SHA256 != "" {
			text += ", SHA-256 " + input.SHA256
		}
		t.line(t.paint(view.Quiet, text))
	}
	t.more("", uint64(max(0, len(doc.Inputs)-shownInputs)), "input")

	if facts := view.Facts(s); len(facts) > 0 {
		t.wrap("", view.Quiet, strings.Join(facts, ", "))
	}
}

func (t *terminal) findings(doc *report.Document) {
	connections := view.ConnectionsByID(doc)
	shown, hidden := map[string]int{}, maps.Clone(doc.FindingsOmitted)
	if hidden == nil {
		hidden = map[dissect.RuleID]uint64{}
	}
	for _, f := range doc.Findings {
		key := string(f.Rule) + string(f.Severity)
		if shown[key]++; shown[key] > shownFindings {
			hidden[f.Rule]++
			continue
		}
		t.line()
		t.finding(f, connections[f.Connection])
	}
	if len(hidden) > 0 {
		t.line()
	}
	for _, rule := range slices.Sorted(maps.Keys(hidden)) {
		t.more("", hidden[rule], string(rule)+" finding")
	}
}

func (t *terminal) findingTitle(f *dissect.Finding) string {
	title := t.paint(severityTones[f.Severity], string(f.Severity)+" "+string(f.Rule))
	switch {
	case f.Packet != 0:
		title += t.paint(view.Plain, " in "+t.packet(f.Input, f.Packet))
	case f.Input != "":
		title += t.paint(view.Plain, " in "+f.Input)
	}
	if f.Blame != "" {
		title += t.paint(view.Plain, ", by the "+string(f.Blame))
	}
	return title
}

func (t *terminal) finding(f *dissect.Finding, c *report.ListedConnection) {
	t.line(t.findingTitle(f))
	t.wrap("  ", view.Plain, words.Sentence(f.Message))
	if c != nil {
		t.line("  ", t.paint(view.Quiet, view.Where(f, c)))
	}
	var rows []view.Row
	for _, step := range f.Context {
		if step.Omitted > 0 {
			rows = append(rows, view.Row{Tone: view.Quiet, Cells: []string{"", "", "", "", "... " + words.Count(step.Omitted, "more frame")}})
		}
		r := view.Row{Tone: view.Quiet, Cells: []string{" ", t.packet(step.Input, step.Packet), words.TimeOfDay(step.Time), string(step.From) + " > " + string(step.To), step.What}}
		if step.Offending {
			r.Tone, r.Cells[0] = severityTones[f.Severity], "*"
		}
		rows = append(rows, r)
	}
	t.table("  ", rows)
	if f.Severity != dissect.Note {
		t.line("  ", t.paint(view.Quiet, "Wireshark: "+f.Filter))
	}
}

func (t *terminal) daemons(doc *report.Document) {
	if doc.Summary.ConnectScopes < 2 {
		return
	}
	t.heading("Daemons asked for")
	daemons := doc.Summary.Daemons
	t.table("  ", view.DaemonRows(daemons, shownConnects))
	t.more("  ", uint64(max(0, len(daemons)-shownConnects)), "daemon")
}

func (t *terminal) connections(doc *report.Document) {
	if len(doc.Connections) == 0 {
		return
	}
	t.heading("Connections")
	shown := doc.Connections[:min(len(doc.Connections), shownConnections)]
	t.table("  ", view.ConnectionRows(shown))
	t.more("  ", uint64(len(doc.Connections)-len(shown))+doc.ConnectionsOmitted, "connection")
	for _, c := range shown {
		if c.Handshake != nil {
			t.heading(view.HandshakeTitle(c))
			t.table("  ", view.HandshakeRows(c))
		}
	}
}
