package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Concern ranks scopes by how much they have to do with an incident.
type Concern int

// The ranks, from the least.
const (
	Routine    Concern = iota
	Unfinished         // a call was in flight
	Abrupt             // cut, or its end is not known
	Slow               // it waited a second or more
	TurnedDown         // it was, or one of its calls failed
	HeldUp             // it counts towards a problem
	Violated
)

// ConcernOf ranks a scope. Accused gives the second argument.
func ConcernOf(s *dissect.Scope, accused bool) Concern {
	switch {
	case accused:
		return Violated
	case len(s.Problems) > 0:
		return HeldUp
	case report.Failed(s), s.Failed && s.Result != dissect.ResultCut && s.Result != dissect.ResultAbandoned, slices.ContainsFunc(s.Calls, CallFailed):
		return TurnedDown
	case report.Wait(s) != nil && report.Wait(s).Duration() >= time.Second:
		return Slow
	case s.Outcome == dissect.Cut, s.Outcome == dissect.Unknown:
		return Abrupt
	case report.Unanswered(s), inFlight(s):
		return Unfinished
	}
	return Routine
}

// ByConcern sorts scopes, the worst first and then in order of time. It returns each one's rank.
func ByConcern(doc *report.Document, scopes []*dissect.Scope) map[*dissect.Scope]Concern {
	accused, ranks := Accused(doc, scopes), make(map[*dissect.Scope]Concern, len(scopes))
	for _, s := range scopes {
		ranks[s] = ConcernOf(s, accused[s])
	}
	clocks := report.ClocksOf(doc.Inputs)
	slices.SortStableFunc(scopes, func(a, b *dissect.Scope) int {
		return cmp.Or(cmp.Compare(ranks[b], ranks[a]), cmp.Compare(clocks.Common(a.Input, a.Start), clocks.Common(b.Input, b.Start)))
	})
	return ranks
}

// ConnectRows returns the titles, and a row for each connect. Times are on the first input's clock.
func ConnectRows(doc *report.Document, connects []*dissect.Scope, ranks map[*dissect.Scope]Concern) []Row {
	callers, clocks := Callers(doc), report.ClocksOf(doc.Inputs)
	rows := titles("", "TIME (UTC)", "CONN", "SCOPE", "CALLER", "DAEMON", "OUTCOME", "ENDED BY", "WAITED", "LASTED", "IDLE", "PACKET")
	for _, s := range connects {
		rows = append(rows, marked(ranks[s],
			words.ShortTime(clocks.Common(s.Input, s.Start)), fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), callers[s.Connection], DaemonName(s.Daemon), OutcomeAndResult(s), cmp.Or(string(s.EndedBy), "-"),
			words.OptionalDuration(report.Wait(s)), words.Duration(s.Duration), words.OptionalDuration(s.Idle), Packet(doc, s.Input, s.FirstPacket)))
	}
	return rows
}

// RequestRows returns the titles, and a row for each scope of another endpoint than connect and accept.
func RequestRows(doc *report.Document, scopes []*dissect.Scope, ranks map[*dissect.Scope]Concern) []Row {
	callers, clocks := Callers(doc), report.ClocksOf(doc.Inputs)
	rows := titles("", "TIME (UTC)", "CONN", "SCOPE", "CALLER", "ENDPOINT", "RESULT", "OUTCOME", "WAITED", "LASTED", "IDLE", "PACKET")
	for _, s := range scopes {
		rows = append(rows, marked(ranks[s],
			words.ShortTime(clocks.Common(s.Input, s.Start)), fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), callers[s.Connection], strings.TrimSpace(EndpointName(s.Endpoint, s.Tag)+" "+s.Subject), Result(s.Result, s.Reason), Outcome(s),
			words.OptionalDuration(report.Wait(s)), words.Duration(s.Duration), words.OptionalDuration(s.Idle), Packet(doc, s.Input, s.FirstPacket)))
	}
	return rows
}

// Marks explains the first column of ConnectRows and RequestRows.
const Marks = "V has a violation, P counts towards a problem"

func marked(rank Concern, cells ...string) Row {
	switch rank {
	case Violated:
		return Row{Bad, append([]string{"V"}, cells...)}
	case HeldUp:
		return Row{Caution, append([]string{"P"}, cells...)}
	}
	return Row{Plain, append([]string{" "}, cells...)}
}
