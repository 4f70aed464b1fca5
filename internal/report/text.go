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

var verdictStyles = map[Verdict]style{Clean: green, Partial: yellow, Violations: red, Unchecked: yellow}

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

	var facts []string
	for _, fact := range []struct {
		n               uint64
		noun, qualifier string
	}{
		{s.FramesChecked, "frame", " checked"}, {s.Relays, "relay", " audited"}, {s.Warnings, "warning", ""}, {s.Notes, "note", ""},
		{s.Capture.Gaps, "gap", ""}, {s.Capture.KernelDrops, "kernel drop", ""},
		{s.Ignored, "finding", " ignored"}, {s.NarrowedOut, "finding", " outside the selection"},
	} {
		if fact.n > 0 {
			facts = append(facts, count(fact.n, fact.noun)+fact.qualifier)
		}
	}
	if s.Capture.Unrecognised > 0 && s.Verdict != Unchecked {
		facts = append(facts, count(s.Capture.Unrecognised, "other connection")+" joined midstream with no sign of Diverge")
	}
	if len(facts) > 0 {
		t.wrap("", dim, strings.Join(facts, ", "))
	}
}

func (t *Text) findings(doc *Document) {
	connections := map[uint64]*Connection{}
	for _, c := range doc.Connections {
		connections[c.ID] = c
	}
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

func (t *Text) finding(f *dissect.Finding, c *Connection) {
	t.line(t.findingTitle(f))
	t.wrap("  ", plain, sentence(f.Message))
	if c != nil {
		where := fmt.Sprintf("Connection %d, %s > %s", c.ID, c.Dialer, c.Listener)
		if f.Daemon != "" {
			where += ", daemon " + f.Daemon
		}
		t.line("  ", t.paint(dim, where))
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
	rows := []row{{dim, []string{"DAEMON", "ATTEMPTS", "OUTCOMES", "TIME TO CONNECT"}}}
	daemons := slices.Clone(doc.Summary.Daemons)
	slices.SortStableFunc(daemons, func(a, b Daemon) int { return int(b.Attempts) - int(a.Attempts) })
	for _, d := range daemons[:min(len(daemons), shownConnects)] {
		var outcomes []string
		for _, outcome := range slices.Sorted(maps.Keys(d.Outcomes)) {
			outcomes = append(outcomes, number(d.Outcomes[outcome])+" "+string(outcome))
		}
		times := "-"
		if d.TimeToConnect != nil {
			times = spread(d.TimeToConnect)
		}
		rows = append(rows, row{plain, []string{daemonName(d.Name), number(d.Attempts), strings.Join(outcomes, ", "), times}})
	}
	t.table("  ", rows)
	t.more("  ", uint64(max(0, len(daemons)-shownConnects)), "daemon")
}

func (t *Text) connections(doc *Document) {
	if len(doc.Connections) == 0 {
		return
	}
	t.heading("Connections")
	shown := doc.Connections[:min(len(doc.Connections), shownConnections)]
	rows := []row{{dim, []string{"CONN", "DIALER", "LISTENER", "CLIENT", "FRAMES", "END", "TRAITS"}}}
	for _, c := range shown {
		end := c.End
		if c.EndedBy != "" {
			end += " by " + string(c.EndedBy)
		}
		rows = append(rows, row{plain, []string{
			fmt.Sprint(c.ID), c.Dialer, c.Listener, string(c.Client), number(c.FromDialer.Frames + c.FromListener.Frames), end, traits(c),
		}})
	}
	t.table("  ", rows)
	t.more("  ", uint64(len(doc.Connections)-len(shown))+doc.ConnectionsOmitted, "connection")
	for _, c := range shown {
		if h := c.Handshake; h != nil {
			t.heading(fmt.Sprintf("Handshake of connection %d", c.ID))
			t.line(t.paint(plain, fmt.Sprintf("  %s, %s: %s", h.Scheme, count(h.Frames, "auth frame"), h.Progress)))
			t.table("  ", []row{partyRow("dialer", h.Dialer, c.FromDialer), partyRow("listener", h.Listener, c.FromListener)})
		}
	}
}

func traits(c *Connection) string {
	var traits []string
	add := func(when bool, trait string) {
		if when {
			traits = append(traits, trait)
		}
	}
	add(c.Build != dissect.Checked, string(c.Build)+" build")
	add(c.Protocol != "", strings.TrimSpace(string(c.Protocol)+" "+string(c.Layout)))
	add(c.TLS != nil, "TLS")
	add(c.Deflate, "deflate")
	add(c.TrueClient != "", "proxied for "+c.TrueClient)
	add(c.Midstream, "midstream")
	add(c.Gaps > 0, count(c.Gaps, "gap"))
	add(c.ProbablyRejected, "probably rejected")
	return strings.Join(traits, ", ")
}

func partyRow(party string, token *dissect.Token, sent dissect.Traffic) row {
	claims := "no token seen"
	if token != nil {
		claims = fmt.Sprintf("%s from %s (unverified)", token.Subject, token.Issuer)
		switch expiry := token.Expires.UTC().Format("2006-01-02 15:04:05 UTC"); {
		case token.Expired:
			claims += ", EXPIRED " + expiry
		case token.Expires != 0:
			claims += ", expires " + expiry
		}
	}
	return row{plain, []string{party, count(sent.Frames, "message"), Size(sent.Bytes), claims}}
}
