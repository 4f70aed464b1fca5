package view

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// shownDaemon bounds the characters of a name in a table.
const shownDaemon = 40

// DaemonName fits a name into a table.
func DaemonName(name string) string {
	runes := []rune(name)
	if len(runes) > shownDaemon {
		return string(runes[:shownDaemon-3]) + "..."
	}
	return cmp.Or(name, "(not seen)")
}

// ScopesOf returns the listed scopes of one endpoint.
func ScopesOf(doc *report.Document, endpoint string) []*dissect.Scope {
	var scopes []*dissect.Scope
	for _, c := range doc.Connections {
		for _, s := range c.Scopes {
			if s.Endpoint == endpoint {
				scopes = append(scopes, s)
			}
		}
	}
	return scopes
}

// Outcome says how a scope ended, with the kind of its error.
func Outcome(s *dissect.Scope) string {
	text := string(s.Outcome)
	switch kind := codec.ErrorKind(s.Error); kind {
	case codec.KindMissing, codec.KindDenied, codec.KindHeld:
		text += " (" + kind + ")"
	}
	if s.Inferred {
		text += ", inferred"
	}
	return text
}

// Facts lists what qualifies the verdict.
func Facts(s *report.Summary) []string {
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
			facts = append(facts, words.Count(fact.n, fact.noun)+fact.qualifier)
		}
	}
	if s.Capture.Unrecognised > 0 && s.Verdict != dissect.Unchecked {
		facts = append(facts, words.Count(s.Capture.Unrecognised, "other connection")+" joined midstream with no sign of Diverge")
	}
	return facts
}

// Story tells how a scope ended, and where its other end is.
func Story(s *dissect.Scope) []string {
	var texts []string
	if s.Error != nil {
		texts = append(texts, "Error: "+string(s.Error))
	}
	switch {
	case s.Ending != "":
		texts = append(texts, words.Sentence(s.Ending))
	case s.Outcome == dissect.Open:
		texts = append(texts, "It was still open when the capture ended.")
	case s.Outcome == dissect.Unknown:
		texts = append(texts, "The capture does not show how it ended.")
	}
	if r := s.Relay; r != nil {
		texts = append(texts, fmt.Sprintf("Relayed to connection %d, scope %d, id %d (pairing %s):", r.Connection, r.Scope, r.ConnectionID, r.Pairing))
	}
	return texts
}

// RelayRows gives the audit of each direction, or nothing for nil.
func RelayRows(r *dissect.Relay) []Row {
	if r == nil {
		return nil
	}
	return []Row{legRow("to acceptor", r.ToAcceptor), legRow("to connector", r.ToConnector)}
}

func legRow(name string, leg dissect.Leg) Row {
	r := Row{Tone: Plain, Cells: []string{name, words.Number(leg.Matched) + " matched", "", "", ""}}
	if leg.Mismatched > 0 {
		r.Tone, r.Cells[2] = Caution, words.Number(leg.Mismatched)+" mismatched"
	}
	if leg.Unverified > 0 {
		r.Cells[3] = words.Number(leg.Unverified) + " unverified"
	}
	if leg.Delay != nil {
		r.Cells[4] = "delay " + words.Spread(leg.Delay)
	}
	return r
}

// CallRows gives a row for each call.
func CallRows(calls []dissect.Call) []Row {
	var rows []Row
	for _, c := range calls {
		name, answer := c.Endpoint, "no response"
		if name == "" && c.Tag != nil {
			name = fmt.Sprintf("tag %d", *c.Tag)
		}
		if c.TimeToFirstResponse != nil {
			answer = "first response " + words.Duration(*c.TimeToFirstResponse)
		} else if c.Inferred {
			answer = ""
		}
		r := Row{Tone: Quiet, Cells: []string{
			fmt.Sprintf("call %d", c.InnerScope), cmp.Or(name, "(request not seen)"), "finished", answer,
			"sent " + words.Traffic(c.FromConnector), "received " + words.Traffic(c.FromAcceptor),
		}}
		if !c.Finished {
			r.Tone, r.Cells[2] = Caution, "IN FLIGHT"
		}
		rows = append(rows, r)
	}
	return rows
}

// AcceptedLine describes a connection that was announced to an acceptor.
func AcceptedLine(a *dissect.Accepted) string {
	text := fmt.Sprintf("id %d from %s at %s: %s", a.ConnectionID, DaemonName(a.Connector), cmp.Or(a.Address, "no address"), a.Outcome)
	if a.EndedBy != "" {
		text += ", ended by " + string(a.EndedBy)
	}
	if a.PeerScope != nil {
		text += fmt.Sprintf(" (connection %d, scope %d)", a.PeerConnection, *a.PeerScope)
	}
	return text
}

// DaemonRows returns the titles, and the n daemons that were asked for most.
func DaemonRows(daemons []report.Daemon, n int) []Row {
	rows := []Row{{Tone: Quiet, Cells: []string{"DAEMON", "ATTEMPTS", "OUTCOMES", "TIME TO CONNECT"}}}
	daemons = slices.SortedStableFunc(slices.Values(daemons), func(a, b report.Daemon) int { return cmp.Compare(b.Attempts, a.Attempts) })
	for _, d := range daemons[:min(len(daemons), n)] {
		var outcomes []string
		for _, outcome := range slices.Sorted(maps.Keys(d.Outcomes)) {
			outcomes = append(outcomes, words.Number(d.Outcomes[outcome])+" "+string(outcome))
		}
		times := "-"
		if d.TimeToConnect != nil {
			times = words.Spread(d.TimeToConnect)
		}
		rows = append(rows, Row{Tone: Plain, Cells: []string{DaemonName(d.Name), words.Number(d.Attempts), strings.Join(outcomes, ", "), times}})
	}
	return rows
}

// ConnectionRows returns the titles, and a row for each connection.
func ConnectionRows(connections []*report.ListedConnection) []Row {
	rows := []Row{{Tone: Quiet, Cells: []string{"CONN", "DIALER", "LISTENER", "CLIENT", "FRAMES", "END", "TRAITS"}}}
	for _, c := range connections {
		end := c.End
		if c.EndedBy != "" {
			end += " by " + string(c.EndedBy)
		}
		rows = append(rows, Row{Tone: Plain, Cells: []string{
			fmt.Sprint(c.ID), c.Dialer, c.Listener, string(c.Client), words.Number(c.FromDialer.Frames + c.FromListener.Frames), end, traits(c),
		}})
	}
	return rows
}

// HandshakeTitle says how far a later build's handshake got.
func HandshakeTitle(c *report.ListedConnection) string {
	return fmt.Sprintf("Handshake of connection %d (%s, %s): %s", c.ID, c.Handshake.Scheme, words.Count(c.Handshake.Frames, "auth frame"), c.Handshake.Progress)
}

// HandshakeRows gives what each party of a handshake sent and claimed.
func HandshakeRows(c *report.ListedConnection) []Row {
	return []Row{partyRow("dialer", c.Handshake.Dialer, c.FromDialer), partyRow("listener", c.Handshake.Listener, c.FromListener)}
}

func traits(c *report.ListedConnection) string {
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
	add(c.Gaps > 0, words.Count(c.Gaps, "gap"))
	add(c.ProbablyRejected, "probably rejected")
	return strings.Join(traits, ", ")
}

func partyRow(party string, token *dissect.Token, sent dissect.Traffic) Row {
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
	return Row{Tone: Plain, Cells: []string{party, words.Count(sent.Frames, "message"), words.Size(sent.Bytes), claims}}
}

// Where names a finding's connection and daemon. The connection is nil if it is not listed.
func Where(f *dissect.Finding, c *report.ListedConnection) string {
	if c == nil {
		return ""
	}
	text := fmt.Sprintf("Connection %d, %s > %s", c.ID, c.Dialer, c.Listener)
	if f.Daemon != "" {
		text += ", daemon " + f.Daemon
	}
	return text
}

// ConnectionsByID indexes the listed connections.
func ConnectionsByID(doc *report.Document) map[uint64]*report.ListedConnection {
	connections := map[uint64]*report.ListedConnection{}
	for _, c := range doc.Connections {
		connections[c.ID] = c
	}
	return connections
}

// FrameWords gives the scope and the meaning of a frame in a listing.
func FrameWords(f *dissect.Frame) (scope, meaning string) {
	scope, meaning = "-", f.Meaning
	if f.Scope != nil {
		scope = fmt.Sprint(*f.Scope)
	}
	channel := f.Channel
	if f.Inner != nil {
		channel = f.Inner.Channel
	}
	if channel != nil {
		meaning += fmt.Sprintf(", channel %d", *channel)
	}
	if f.Cut {
		meaning += " (partly captured)"
	}
	return scope, meaning
}

// PayloadLines shows JSON as it is, and anything else as a hex dump.
func PayloadLines(p *dissect.Payload) []string {
	switch {
	case p == nil:
		return nil
	case p.JSON != nil && p.Tag != nil:
		return []string{fmt.Sprintf("[%d] %s", *p.Tag, p.JSON)}
	case p.JSON != nil:
		return []string{string(p.JSON)}
	}
	raw, _ := hex.DecodeString(p.Hex) // The dissector encoded it.
	lines := strings.Split(strings.TrimSuffix(hex.Dump(raw), "\n"), "\n")
	if p.Omitted > 0 {
		lines = append(lines, "... "+words.Count(uint64(p.Omitted), "more byte"))
	}
	return lines
}

// Accused returns the scopes that a listed violation is about.
func Accused(doc *report.Document, scopes []*dissect.Scope) map[*dissect.Scope]bool {
	index, accused := report.IndexScopes(scopes), map[*dissect.Scope]bool{}
	for _, f := range doc.Findings {
		if s := index.Find(f.Connection, f.Scope, f.Time); s != nil && f.Severity == dissect.Violation {
			accused[s] = true
		}
	}
	return accused
}
