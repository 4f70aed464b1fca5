package view

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// shownDaemon bounds the characters of a name in a table.
const shownDaemon = 60

// DaemonName fits a name into a table.
func DaemonName(name string) string { return shortened(cmp.Or(name, "(not seen)"), shownDaemon) }

func shortened(name string, length int) string {
	runes := []rune(name)
	if len(runes) <= length {
		return name
	}
	// Long names tend to differ at either end.
	return string(runes[:length/2-2]) + "..." + string(runes[len(runes)-length/2+1:])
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
	if kind := codec.ShownKind(s.Error); kind != "" {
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

// OutcomeAndResult adds to Outcome a result other than ok that it does not imply, and that of the first listed call that
// failed or was abandoned.
func OutcomeAndResult(s *dissect.Scope) string {
	text := Outcome(s)
	implied := slices.Contains([]dissect.WorkResult{"", dissect.ResultOK, dissect.ResultPending, dissect.WorkResult(s.Outcome)}, s.Result)
	if !implied && s.ErrorBytes == nil {
		text += "; " + Result(s.Result, s.Reason)
	}
	if i := slices.IndexFunc(s.Calls, func(c dissect.Call) bool { return CallFailed(c) || c.Result == dissect.ResultAbandoned }); i >= 0 {
		text += "; call " + Result(s.Calls[i].Result, s.Calls[i].Reason)
	}
	return text
}

// Story tells how a scope ended, and where its other end is.
func Story(s *dissect.Scope, c *dissect.Connection) []string {
	var texts []string
	if sentence := errorSentence(s); sentence != "" {
		texts = append(texts, sentence)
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
	if c.Gaps > 0 && inFlight(s) {
		texts = append(texts, "Its connection has gaps, so a call that seems unfinished may have finished unseen.")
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
	return text + blocked(s.Blocked) + onNetwork(s.Network)
}

func onNetwork(ms dissect.Millis) string {
	if ms == 0 {
		return ""
	}
	return ", network " + words.Duration(ms)
}

func blocked(ms dissect.Millis) string {
	if ms == 0 {
		return ""
	}
	return ", behind a full socket " + words.Duration(ms)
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
