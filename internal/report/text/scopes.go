package text

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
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

func (t *terminal) connects(doc *report.Document) {
	connects := view.ScopesOf(doc, codec.EndpointConnect)
	if len(connects) == 0 {
		return
	}
	faulty := view.Accused(doc, connects)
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
	rows := []view.Row{{Tone: view.Quiet, Cells: []string{" ", "CONN", "SCOPE", "DAEMON", "OUTCOME", "ENDED BY", "PACKETS", "CONNECT", "LASTED", "SENT", "RECEIVED"}}}
	for _, s := range shown {
		r := view.Row{Tone: view.Plain, Cells: []string{
			" ", fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), view.DaemonName(s.Daemon), view.Outcome(s), cmp.Or(string(s.EndedBy), "-"),
			fmt.Sprintf("%d-%d", s.FirstPacket, s.LastPacket), words.OptionalDuration(s.TimeToConnect), words.Duration(s.Duration), words.Traffic(s.FromClient), words.Traffic(s.FromServer),
		}}
		if faulty[s] {
			r.Tone, r.Cells[0] = view.Bad, "*"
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
		t.line("  ", t.paint(view.Strong, fmt.Sprintf("Connection %d, scope %d", s.Connection, s.Scope)), t.paint(view.Plain, fmt.Sprintf(", from %s", t.packet(s.Input, s.FirstPacket))))
		t.connectDetail(s)
	}
	if len(shown) > shownDetails {
		t.line()
		t.line("  ", t.paint(view.Quiet, "For the details of another connect, add --connection and --scope."))
	}
}

func (t *terminal) connectDetail(s *dissect.Scope) {
	const indent = "    "
	for _, text := range view.Story(s) {
		t.wrap(indent, view.Plain, text)
	}
	t.table(indent+"  ", view.RelayRows(s.Relay))
	t.calls(indent, s.Calls, s.CallsOmitted)
}

func (t *terminal) calls(indent string, calls []dissect.Call, omitted uint64) {
	shown := mostTelling(calls, shownCalls, func(c dissect.Call) int {
		if unfinished(c) {
			return 1
		}
		return 0
	})
	t.table(indent, view.CallRows(shown))
	t.more(indent, uint64(len(calls)-len(shown))+omitted, "call")
}

func (t *terminal) accepts(doc *report.Document) {
	accepts := view.ScopesOf(doc, codec.EndpointAccept)
	if len(accepts) == 0 {
		return
	}
	t.heading("Accept scopes")
	for _, s := range accepts[:min(len(accepts), shownDetails)] {
		t.line("  ", t.paint(view.Strong, fmt.Sprintf("Connection %d, scope %d", s.Connection, s.Scope)), t.paint(view.Plain, fmt.Sprintf(
			": identity %s, %s, %s announced", view.DaemonName(s.Daemon), view.Outcome(s), words.Count(uint64(len(s.Accepted))+s.AcceptedOmitted, "connection"))))
		shown := s.Accepted[max(0, len(s.Accepted)-shownCalls):]
		for _, a := range shown {
			t.line("    ", t.paint(view.Plain, view.AcceptedLine(a)))
			if a.PeerScope == nil {
				t.calls("      ", a.Calls, a.CallsOmitted)
			}
		}
		t.more("    ", uint64(len(s.Accepted)-len(shown))+s.AcceptedOmitted, "connection")
	}
	t.more("  ", uint64(max(0, len(accepts)-shownDetails)), "accept scope")
}

func unfinished(c dissect.Call) bool { return !c.Finished }
