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
)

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

func (t *Text) connectDetail(s *dissect.Scope) {
	const indent = "    "
	for _, text := range story(s) {
		t.wrap(indent, plain, text)
	}
	t.table(indent+"  ", relayRows(s.Relay))
	t.calls(indent, s.Calls, s.CallsOmitted)
}

func (t *Text) calls(indent string, calls []dissect.Call, omitted uint64) {
	shown := mostTelling(calls, shownCalls, func(c dissect.Call) int {
		if unfinished(c) {
			return 1
		}
		return 0
	})
	t.table(indent, callRows(shown))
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
			t.line("    ", t.paint(plain, acceptedLine(a)))
			if a.PeerScope == nil {
				t.calls("      ", a.Calls, a.CallsOmitted)
			}
		}
		t.more("    ", uint64(len(s.Accepted)-len(shown))+s.AcceptedOmitted, "connection")
	}
	t.more("  ", uint64(max(0, len(accepts)-shownDetails)), "accept scope")
}
