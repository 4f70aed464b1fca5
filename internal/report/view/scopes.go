package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// shownDaemon bounds the characters of a name in a table.
const shownDaemon = 60

// DaemonName fits a name into a table.
func DaemonName(name string) string {
	runes := []rune(name)
	if len(runes) > shownDaemon {
		// Long names tend to differ at either end.
		return string(runes[:shownDaemon/2-2]) + "..." + string(runes[len(runes)-shownDaemon/2+1:])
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
	if report.Unanswered(s) {
		text += ", no answer"
	}
	if s.Inferred {
		text += ", inferred"
	}
	return text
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
	case s.Outcome == dissect.Open && report.Unanswered(s):
		texts = append(texts, "It had waited "+words.Duration(s.Duration)+" for an answer when the capture ended.")
	case s.Outcome == dissect.Open:
		texts = append(texts, "It was still open when the capture ended.")
	case s.Outcome == dissect.Unknown:
		texts = append(texts, "The capture does not show how it ended.")
	}
	if s.Split != nil {
		texts = append(texts, "Its wait: "+connectSplit(s.Split)+".")
	}
	if len(s.Problems) > 0 {
		texts = append(texts, "It counts towards "+problemNumbers(s.Problems)+".")
	}
	switch r := s.Relay; {
	case r == nil:
	case r.Pairing != dissect.Certain:
		texts = append(texts, "It cannot be told from other tunnels, so its far end is not known. Its frames:")
	case r.JoinedLate:
		texts = append(texts, fmt.Sprintf("Relayed to connection %d, scope %d, since before the capture:", r.Connection, r.Scope))
	default:
		texts = append(texts, fmt.Sprintf("Relayed to connection %d, scope %d, id %d:", r.Connection, r.Scope, r.ConnectionID))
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

func connectSplit(s *dissect.ConnectSplit) string {
	text := fmt.Sprintf("provider announcing %s, acceptor deciding %s", words.Duration(s.Announcing), words.Duration(s.Deciding))
	if s.Answering != nil {
		text += ", provider answering " + words.Duration(*s.Answering)
	}
	return text + blocked(s.Blocked)
}

func callSplit(s *dissect.CallSplit) string {
	return fmt.Sprintf("relay %s, acceptor %s, relay back %s", words.Duration(s.ToAcceptor), words.Duration(s.Acceptor), words.Duration(s.ToConnector)) + blocked(s.Blocked)
}

func blocked(ms dissect.Millis) string {
	if ms == 0 {
		return ""
	}
	return ", behind a full socket " + words.Duration(ms)
}

// EndpointName names a scope's or a call's endpoint, or gives its tag.
func EndpointName(endpoint string, tag *uint8) string {
	if endpoint == "" && tag != nil {
		return fmt.Sprint("tag ", *tag)
	}
	return cmp.Or(endpoint, "(request not seen)")
}

// CallRows gives a row for each call, and one under it for who held its wait.
func CallRows(calls []dissect.Call) []Row {
	var rows []Row
	for _, c := range calls {
		answer, last := "no response", ""
		if c.TimeToFirstResponse != nil {
			answer = "first response " + words.Duration(*c.TimeToFirstResponse)
		} else if c.Inferred {
			answer = ""
		}
		if c.LastResponseTag != nil {
			last = fmt.Sprint("last tag ", *c.LastResponseTag)
		}
		r := Row{Tone: Quiet, Cells: []string{
			fmt.Sprintf("call %d", c.InnerScope), EndpointName(c.Endpoint, c.Tag), "finished", answer, last,
			"sent " + words.Traffic(c.FromConnector), "received " + words.Traffic(c.FromAcceptor),
		}}
		if !c.Finished {
			r.Tone, r.Cells[2] = Caution, "IN FLIGHT"
		}
		if c.Age != nil {
			r.Cells[2] += " for " + words.Duration(*c.Age)
		}
		rows = append(rows, r)
		if c.Split != nil {
			rows = append(rows, Row{Tone: Quiet, Cells: []string{"  its wait: " + callSplit(c.Split)}})
		}
	}
	return rows
}

// Callers names who opened each scope: by the name that any scope of its connection shows, or else by address.
func Callers(doc *report.Document) map[uint64]string {
	callers := map[uint64]string{}
	for _, c := range doc.Connections {
		var name, address string
		for _, s := range c.Scopes {
			name, address = cmp.Or(name, s.Caller), cmp.Or(address, s.Address)
			if s.Endpoint == codec.EndpointAccept {
				name = cmp.Or(name, s.Daemon)
			}
		}
		callers[c.ID] = DaemonName(cmp.Or(name, address, c.Dialer))
	}
	return callers
}

// Concern ranks scopes by how much they have to do with an incident.
type Concern int

// The ranks, from the least.
const (
	Routine    Concern = iota
	Unfinished         // a call was in flight
	Abrupt             // cut, or its end is not known
	Slow               // it waited a second or more
	TurnedDown
	HeldUp // it counts towards a problem
	Violated
)

// ConcernOf ranks a scope. Accused gives the second argument.
func ConcernOf(s *dissect.Scope, accused bool) Concern {
	switch {
	case accused:
		return Violated
	case len(s.Problems) > 0:
		return HeldUp
	case report.Failed(s):
		return TurnedDown
	case report.Wait(s) != nil && report.Wait(s).Duration() >= time.Second:
		return Slow
	case s.Outcome == dissect.Cut, s.Outcome == dissect.Unknown:
		return Abrupt
	case report.Unanswered(s), slices.ContainsFunc(s.Calls, func(c dissect.Call) bool { return !c.Finished }):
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

// ConnectRows returns the titles, and a row for each connect.
func ConnectRows(connects []*dissect.Scope, ranks map[*dissect.Scope]Concern, callers map[uint64]string) []Row {
	rows := titles("", "TIME (UTC)", "CONN", "SCOPE", "CALLER", "DAEMON", "OUTCOME", "ENDED BY", "WAITED", "LASTED", "IDLE", "PACKET")
	for _, s := range connects {
		rows = append(rows, marked(ranks[s],
			words.ShortTime(s.Start), fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), callers[s.Connection], DaemonName(s.Daemon), Outcome(s), cmp.Or(string(s.EndedBy), "-"),
			words.OptionalDuration(report.Wait(s)), words.Duration(s.Duration), words.OptionalDuration(s.Idle), fmt.Sprint(s.FirstPacket)))
	}
	return rows
}

// RequestRows returns the titles, and a row for each scope of another endpoint than connect and accept.
func RequestRows(scopes []*dissect.Scope, ranks map[*dissect.Scope]Concern, callers map[uint64]string) []Row {
	rows := titles("", "TIME (UTC)", "CONN", "SCOPE", "CALLER", "ENDPOINT", "OUTCOME", "WAITED", "LASTED", "IDLE", "LAST TAG", "PACKET")
	for _, s := range scopes {
		tag := "-"
		if s.LastResponseTag != nil {
			tag = fmt.Sprint(*s.LastResponseTag)
		}
		rows = append(rows, marked(ranks[s],
			words.ShortTime(s.Start), fmt.Sprint(s.Connection), fmt.Sprint(s.Scope), callers[s.Connection], EndpointName(s.Endpoint, s.Tag), Outcome(s),
			words.OptionalDuration(report.Wait(s)), words.Duration(s.Duration), words.OptionalDuration(s.Idle), tag, fmt.Sprint(s.FirstPacket)))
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

// AcceptedLine describes a connection that was announced to an acceptor.
func AcceptedLine(a *dissect.Accepted) string {
	text := fmt.Sprintf("id %d from %s at %s: %s", a.ConnectionID, DaemonName(a.Connector), cmp.Or(a.Address, "no address"), a.Outcome)
	if a.EndedBy != "" {
		text += ", ended by " + string(a.EndedBy)
	}
	if a.Idle != nil {
		text += fmt.Sprintf(", after %s, idle for %s", words.Duration(a.Duration), words.Duration(*a.Idle))
	}
	if a.PeerScope != nil {
		text += fmt.Sprintf(" (connection %d, scope %d)", a.PeerConnection, *a.PeerScope)
	}
	return text
}
