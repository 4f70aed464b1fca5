package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect"
)

// This file words the parts of a document that the text report and the page both show.

// shownDaemon bounds the characters of a name in a table.
const shownDaemon = 40

func daemonName(name string) string {
	runes := []rune(name)
	if len(runes) > shownDaemon {
		return string(runes[:shownDaemon-3]) + "..."
	}
	return cmp.Or(name, "(not seen)")
}

func scopesOf(doc *Document, endpoint string) []*dissect.Scope {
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

// accused returns the connects that a listed violation is about: the latest use of the number to start before it.
func accused(doc *Document, connects []*dissect.Scope) map[*dissect.Scope]bool {
	type key struct {
		connection uint64
		scope      uint32
	}
	uses := map[key][]*dissect.Scope{}
	for _, s := range connects {
		uses[key{s.Connection, s.Scope}] = append(uses[key{s.Connection, s.Scope}], s)
	}
	result := map[*dissect.Scope]bool{}
	for _, f := range doc.Findings {
		if f.Severity != dissect.Violation || f.Scope == nil {
			continue
		}
		for _, s := range slices.Backward(uses[key{f.Connection, *f.Scope}]) {
			if s.Start <= f.Time {
				result[s] = true
				break
			}
		}
	}
	return result
}

func outcome(s *dissect.Scope) string {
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

// facts lists what qualifies the verdict.
func facts(s *Summary) []string {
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
	if s.Capture.Unrecognised > 0 && s.Verdict != dissect.Unchecked {
		facts = append(facts, count(s.Capture.Unrecognised, "other connection")+" joined midstream with no sign of Diverge")
	}
	return facts
}

// story tells how a scope ended, and where its other end is.
func story(s *dissect.Scope) []string {
	var texts []string
	if s.Error != nil {
		texts = append(texts, "Error: "+string(s.Error))
	}
	switch {
	case s.Ending != "":
		texts = append(texts, sentence(s.Ending))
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

func relayRows(r *dissect.Relay) []row {
	if r == nil {
		return nil
	}
	return []row{legRow("to acceptor", r.ToAcceptor), legRow("to connector", r.ToConnector)}
}

func legRow(name string, leg dissect.Leg) row {
	r := row{plain, []string{name, number(leg.Matched) + " matched", "", "", ""}}
	if leg.Mismatched > 0 {
		r.style, r.cells[2] = yellow, number(leg.Mismatched)+" mismatched"
	}
	if leg.Unverified > 0 {
		r.cells[3] = number(leg.Unverified) + " unverified"
	}
	if leg.Delay != nil {
		r.cells[4] = "delay " + spread(leg.Delay)
	}
	return r
}

func unfinished(c dissect.Call) bool { return !c.Finished }

func callRows(calls []dissect.Call) []row {
	var rows []row
	for _, c := range calls {
		name, answer := c.Endpoint, "no response"
		if name == "" && c.Tag != nil {
			name = fmt.Sprintf("tag %d", *c.Tag)
		}
		if c.TimeToFirstResponse != nil {
			answer = "first response " + duration(*c.TimeToFirstResponse)
		} else if c.Inferred {
			answer = ""
		}
		r := row{dim, []string{
			fmt.Sprintf("call %d", c.InnerScope), cmp.Or(name, "(request not seen)"), "finished", answer,
			"sent " + traffic(c.FromConnector), "received " + traffic(c.FromAcceptor),
		}}
		if unfinished(c) {
			r.style, r.cells[2] = yellow, "IN FLIGHT"
		}
		rows = append(rows, r)
	}
	return rows
}

func acceptedLine(a *dissect.Accepted) string {
	text := fmt.Sprintf("id %d from %s at %s: %s", a.ConnectionID, daemonName(a.Connector), cmp.Or(a.Address, "no address"), a.Outcome)
	if a.EndedBy != "" {
		text += ", ended by " + string(a.EndedBy)
	}
	if a.PeerScope != nil {
		text += fmt.Sprintf(" (connection %d, scope %d)", a.PeerConnection, *a.PeerScope)
	}
	return text
}

// daemonRows returns the titles, and the n daemons that were asked for most.
func daemonRows(daemons []Daemon, n int) []row {
	rows := []row{{dim, []string{"DAEMON", "ATTEMPTS", "OUTCOMES", "TIME TO CONNECT"}}}
	daemons = slices.SortedStableFunc(slices.Values(daemons), func(a, b Daemon) int { return cmp.Compare(b.Attempts, a.Attempts) })
	for _, d := range daemons[:min(len(daemons), n)] {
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
	return rows
}

func connectionRows(connections []*ListedConnection) []row {
	rows := []row{{dim, []string{"CONN", "DIALER", "LISTENER", "CLIENT", "FRAMES", "END", "TRAITS"}}}
	for _, c := range connections {
		end := c.End
		if c.EndedBy != "" {
			end += " by " + string(c.EndedBy)
		}
		rows = append(rows, row{plain, []string{
			fmt.Sprint(c.ID), c.Dialer, c.Listener, string(c.Client), number(c.FromDialer.Frames + c.FromListener.Frames), end, traits(c),
		}})
	}
	return rows
}

func handshakeTitle(c *ListedConnection) string {
	return fmt.Sprintf("Handshake of connection %d (%s, %s): %s", c.ID, c.Handshake.Scheme, count(c.Handshake.Frames, "auth frame"), c.Handshake.Progress)
}

func handshakeRows(c *ListedConnection) []row {
	return []row{partyRow("dialer", c.Handshake.Dialer, c.FromDialer), partyRow("listener", c.Handshake.Listener, c.FromListener)}
}

func traits(c *ListedConnection) string {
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

// where names a finding's connection and daemon. The connection is nil if it is not listed.
func where(f *dissect.Finding, c *ListedConnection) string {
	if c == nil {
		return ""
	}
	text := fmt.Sprintf("Connection %d, %s > %s", c.ID, c.Dialer, c.Listener)
	if f.Daemon != "" {
		text += ", daemon " + f.Daemon
	}
	return text
}

func connectionsByID(doc *Document) map[uint64]*ListedConnection {
	connections := map[uint64]*ListedConnection{}
	for _, c := range doc.Connections {
		connections[c.ID] = c
	}
	return connections
}

func frameWords(f *dissect.Frame) (scope, meaning string) {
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
