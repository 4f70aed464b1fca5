package report

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
)

const (
	shownConnects = 25
	shownDetails  = 6
	shownCalls    = 5
	shownDaemon   = 40 // characters of a name in a table
)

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

// mostTelling returns up to n items in their given order, leaving out first those of the lowest weight.
func mostTelling[T any](items []T, n int, weight func(T) int) []T {
	indices := make([]int, len(items))
	for i := range indices {
		indices[i] = i
	}
	slices.SortStableFunc(indices, func(a, b int) int { return weight(items[b]) - weight(items[a]) })
	indices = indices[:min(n, len(indices))]
	slices.Sort(indices)
	kept := make([]T, len(indices))
	for i, index := range indices {
		kept[i] = items[index]
	}
	return kept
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

func (t *Text) connects(doc *Document) {
	connects := scopesOf(doc, codec.EndpointConnect)
	if len(connects) == 0 {
		return
	}
	faulty := accused(doc, connects)
	weight := func(s *dissect.Scope) int {
		switch {
		case faulty[s]:
			return 3
		case s.Outcome != dissect.Closed && s.Outcome != dissect.Open:
			return 2
		case s.Relay != nil || slices.ContainsFunc(s.Calls, unfinished):
			return 1
		}
		return 0
	}
	t.heading("Connects")
	shown := mostTelling(connects, shownConnects, weight)
	rows := []row{{dim, []string{" ", "CONN", "SCOPE", "DAEMON", "OUTCOME", "ENDED BY", "PACKETS", "CONNECT", "LASTED", "SENT", "RECEIVED"}}}
	for _, s := range shown {
		r := row{plain, []string{
			" ", fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), daemonName(s.Daemon), outcome(s), cmp.Or(string(s.EndedBy), "-"),
			fmt.Sprintf("%d-%d", s.FirstPacket, s.LastPacket), optionalDuration(s.TimeToConnect), duration(s.Duration), traffic(s.FromClient), traffic(s.FromServer),
		}}
		if faulty[s] {
			r.style, r.cells[0] = red, "*"
		}
		rows = append(rows, r)
	}
	t.table("", rows)
	hidden := uint64(len(connects) - len(shown))
	if doc.ScopesOmitted > 0 {
		hidden = doc.Summary.ConnectScopes - uint64(len(shown))
	}
	t.more("   ", hidden, "connect")

	for _, s := range mostTelling(shown, shownDetails, weight) {
		t.line()
		t.line("  ", t.paint(bold, fmt.Sprintf("Connection %d, scope %d", s.Connection, s.Scope)), t.paint(plain, fmt.Sprintf(", from %s", t.packet(s.Input, s.FirstPacket))))
		t.connectDetail(s)
	}
	if len(shown) > shownDetails {
		t.line()
		t.line("  ", t.paint(dim, "For the details of another connect, add --connection and --scope."))
	}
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

func (t *Text) connectDetail(s *dissect.Scope) {
	const indent = "    "
	if s.Error != nil {
		t.wrap(indent, plain, "Error: "+string(s.Error))
	}
	switch {
	case s.Ending != "":
		t.wrap(indent, plain, sentence(s.Ending))
	case s.Outcome == dissect.Open:
		t.line(indent, "It was still open when the capture ended.")
	default:
		t.line(indent, "The capture does not show how it ended.")
	}
	if r := s.Relay; r != nil {
		t.line(indent, t.paint(plain, fmt.Sprintf("Relayed to connection %d, scope %d, id %d (pairing %s):", r.Connection, r.Scope, r.ConnectionID, r.Pairing)))
		t.table(indent+"  ", []row{legRow("to acceptor", r.ToAcceptor), legRow("to connector", r.ToConnector)})
	}
	t.calls(indent, s.Calls, s.CallsOmitted)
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

func (t *Text) calls(indent string, calls []dissect.Call, omitted uint64) {
	shown := mostTelling(calls, shownCalls, func(c dissect.Call) int {
		if unfinished(c) {
			return 1
		}
		return 0
	})
	var rows []row
	for _, c := range shown {
		name, answer := c.Endpoint, "no response"
		if name == "" && c.Tag != nil {
			name = fmt.Sprintf("tag %d", *c.Tag)
		}
		if c.TimeToFirstResponse != nil {
			answer = "first response " + duration(*c.TimeToFirstResponse)
		} else if c.Inferred {
			answer = ""
		}
		r := row{dim, []string{fmt.Sprintf("call %d", c.InnerScope), cmp.Or(name, "(request not seen)"), "finished", answer,
			"sent " + traffic(c.FromConnector), "received " + traffic(c.FromAcceptor)}}
		if unfinished(c) {
			r.style, r.cells[2] = yellow, "IN FLIGHT"
		}
		rows = append(rows, r)
	}
	t.table(indent, rows)
	t.more(indent, uint64(len(calls)-len(shown))+omitted, "call")
}

func (t *Text) accepts(doc *Document) {
	accepts := scopesOf(doc, codec.EndpointAccept)
	if len(accepts) == 0 {
		return
	}
	t.heading("Accept scopes")
	for _, s := range accepts[:min(len(accepts), shownDetails)] {
		t.line("  ", t.paint(bold, fmt.Sprintf("Connection %d, scope %d", s.Connection, s.Scope)), t.paint(plain, fmt.Sprintf(
			": identity %s, %s, %s announced", daemonName(s.Daemon), outcome(s), count(uint64(len(s.Accepted))+s.AcceptedOmitted, "connection"))))
		shown := s.Accepted[max(0, len(s.Accepted)-shownCalls):]
		for _, a := range shown {
			text := fmt.Sprintf("id %d from %s at %s: %s", a.ConnectionID, daemonName(a.Connector), cmp.Or(a.Address, "no address"), a.Outcome)
			if a.EndedBy != "" {
				text += ", ended by " + string(a.EndedBy)
			}
			if a.PeerScope != nil {
				t.line("    ", t.paint(plain, fmt.Sprintf("%s (connection %d, scope %d)", text, a.PeerConnection, *a.PeerScope)))
				continue
			}
			t.line("    ", t.paint(plain, text))
			t.calls("      ", a.Calls, a.CallsOmitted)
		}
		t.more("    ", uint64(len(s.Accepted)-len(shown))+s.AcceptedOmitted, "connection")
	}
	t.more("  ", uint64(max(0, len(accepts)-shownDetails)), "accept scope")
}
