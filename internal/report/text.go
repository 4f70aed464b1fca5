package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dvsniff/dissect"
)

// The text report is for reading, so it shows only this much and says what it left out.
const (
	shownFindings    = 10 // per rule
	shownInputs      = 5
	shownConnections = 10
)

var verdictStyles = map[dissect.Verdict]style{dissect.Clean: green, dissect.Partial: yellow, dissect.Violations: red, dissect.Unchecked: yellow}

// Report writes the document: the verdict, the findings, the connects, and then the rest.
func (t *Text) Report(doc *Document) {
	if len(doc.Frames) > 0 {
		t.frameHeader()
		for _, f := range doc.Frames {
			t.frame(f)
		}
		t.more("", doc.FramesOmitted, "frame")
		t.line()
	}
	t.verdict(doc)
	t.findings(doc)
	t.connects(doc)
	t.accepts(doc)
	t.daemons(doc)
	t.connections(doc)
}

func (t *Text) more(indent string, n uint64, noun string) {
	if n > 0 {
		t.line(indent, t.paint(dim, "... and "+count(n, "more "+noun)+" (see --format json or ndjson)"))
	}
}

func (t *Text) verdict(doc *Document) {
	s := &doc.Summary
	word := strings.ToUpper(string(s.Verdict))
	first, rest, _ := strings.Cut(s.Headline, ". ")
	if rest != "" {
		first += "."
	}
	t.line(t.paint(verdictStyles[s.Verdict], word), "  ", t.paint(bold, first))
	if rest != "" {
		t.wrap("", plain, rest)
	}
	for _, input := range doc.Inputs[:min(len(doc.Inputs), shownInputs)] {
		text := input.Name + ": " + count(input.Packets, "packet")
		if input.Packets > 0 {
			text += fmt.Sprintf(" over %s from %s", duration(dissect.Millis(input.Last-input.First)/1e6), input.First.UTC().Format("2006-01-02 15:04:05 UTC"))
		}
		if input.SHA256 != "" {
			text += ", SHA-256 " + input.SHA256
		}
		t.line(t.paint(dim, text))
	}
	t.more("", uint64(max(0, len(doc.Inputs)-shownInputs)), "input")

	if facts := facts(s); len(facts) > 0 {
		t.wrap("", dim, strings.Join(facts, ", "))
	}
}

func (t *Text) findings(doc *Document) {
	connections := connectionsByID(doc)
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

func (t *Text) findingTitle(f *dissect.Finding) string {
	title := t.paint(severityStyles[f.Severity], string(f.Severity)+" "+string(f.Rule))
	switch {
	case f.Packet != 0:
		title += t.paint(plain, " in "+t.packet(f.Input, f.Packet))
	case f.Input != "":
		title += t.paint(plain, " in "+f.Input)
	}
	if f.Blame != "" {
		title += t.paint(plain, ", by the "+string(f.Blame))
	}
	return title
}

func (t *Text) finding(f *dissect.Finding, c *ListedConnection) {
	t.line(t.findingTitle(f))
	t.wrap("  ", plain, sentence(f.Message))
	if c != nil {
		t.line("  ", t.paint(dim, where(f, c)))
	}
	var rows []row
	for _, step := range f.Context {
		if step.Omitted > 0 {
			rows = append(rows, row{dim, []string{"", "", "", "", "... " + count(step.Omitted, "more frame")}})
		}
		r := row{dim, []string{" ", t.packet(step.Input, step.Packet), timeOfDay(step.Time), string(step.From) + " > " + string(step.To), step.What}}
		if step.Offending {
			r.style, r.cells[0] = severityStyles[f.Severity], "*"
		}
		rows = append(rows, r)
	}
	t.table("  ", rows)
	if f.Severity != dissect.Note {
		t.line("  ", t.paint(dim, "Wireshark: "+f.Filter))
	}
}

func (t *Text) daemons(doc *Document) {
	if doc.Summary.ConnectScopes < 2 {
		return
	}
	t.heading("Daemons asked for")
	daemons := doc.Summary.Daemons
	t.table("  ", daemonRows(daemons, shownConnects))
	t.more("  ", uint64(max(0, len(daemons)-shownConnects)), "daemon")
}

func (t *Text) connections(doc *Document) {
	if len(doc.Connections) == 0 {
		return
	}
	t.heading("Connections")
	shown := doc.Connections[:min(len(doc.Connections), shownConnections)]
	t.table("  ", connectionRows(shown))
	t.more("  ", uint64(len(doc.Connections)-len(shown))+doc.ConnectionsOmitted, "connection")
	for _, c := range shown {
		if c.Handshake != nil {
			t.heading(handshakeTitle(c))
			t.table("  ", handshakeRows(c))
		}
	}
}
