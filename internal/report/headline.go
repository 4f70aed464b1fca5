package report

import (
	"fmt"
	"maps"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

// headline returns the first line and, if that is about a problem, the verdict's reason too.
func (t *tally) headline(s *Summary) (first, displaced string) {
	reason := t.verdictReason(s)
	if d := s.Diagnosis; d != nil && s.Verdict != dissect.Violations {
		return words.ProblemSentence(d.Message, d.Daemon), reason
	}
	return reason, ""
}

func (t *tally) verdictReason(s *Summary) string {
	switch s.Verdict {
	case dissect.Violations:
		blamed := maps.Clone(t.blamed)
		if len(t.accusedServers) > 0 {
			blamed[dissect.Server] = true
		}
		var parties []string
		for _, party := range slices.Sorted(maps.Keys(blamed)) {
			parties = append(parties, "the "+string(party))
		}
		return fmt.Sprintf("%s by %s, in a capture with %s.", words.Count(s.Violations, "violation"), words.List(parties), t.extent(s)) + t.audit(s)
	case dissect.Unchecked:
		return "No Diverge frame could be checked. " + t.whatWasThere(s)
	case dissect.Partial:
		return successes(s) + t.unread(s) + t.waiting(s) + t.audit(s)
	}
	return successes(s) + t.waiting(s) + t.audit(s)
}

func (t *tally) extent(s *Summary) string {
	connects := words.Count(s.ConnectScopes, "connect")
	if t.onlyAcceptors(s) {
		connects = words.Count(t.announced, "announced connect")
	}
	return connects + " on " + words.Count(s.DivergeConnections, "connection")
}

// unread says what made a verdict partial.
func (t *tally) unread(s *Summary) string {
	var parts []string
	for _, part := range []struct {
		n                   uint64
		before, noun, after string
	}{
		{s.Capture.Midstream, "the start of ", "connection", ""},
		{s.Capture.Gaps, "", "gap", ""},
		{s.Capture.KernelDrops, "", "packet", " that the kernel dropped"},
		{s.Rules[dissect.InputTruncated], "part of ", "input", ""},
		{t.builds[dissect.Sealed], "", "sealed connection", ""},
		{t.builds[dissect.Later], "", "connection", " of a later build"},
	} {
		if part.n > 0 {
			parts = append(parts, part.before+words.Count(part.n, part.noun)+part.after)
		}
	}
	if s.Rules[dissect.LimitReached] > 0 {
		parts = append(parts, "what was past a limit")
	}
	if len(parts) == 0 {
		return " Not everything could be read or checked; the notes say why."
	}
	return " Not read: " + words.List(parts) + "."
}

// onlyAcceptors reports whether connects were seen on acceptors' sockets alone, as on an acceptor's host.
func (t *tally) onlyAcceptors(s *Summary) bool { return s.ConnectScopes == 0 && t.announced > 0 }

// waiting speaks of unanswered connects where no problem does, as in a capture that is shorter than --stall.
func (t *tally) waiting(s *Summary) string {
	switch {
	case s.Unanswered == 0 || s.Problems > 0:
		return ""
	case s.Unanswered == 1:
		return fmt.Sprintf(" The unanswered connect waited %s.", words.Duration(t.longestInVain))
	}
	return fmt.Sprintf(" The unanswered connects waited up to %s.", words.Duration(t.longestInVain))
}

func (t *tally) whatWasThere(s *Summary) string {
	if s.Packets == 0 {
		return "The capture has no packets."
	}
	var undecoded uint64
	for _, n := range s.Capture.PacketsUndecoded {
		undecoded += n
	}
	var found []string
	for _, kind := range []struct {
		n               uint64
		noun, qualifier string
	}{
		{s.TCPConnections, "TCP connection", ""},
		{t.builds[dissect.Sealed], "sealed Diverge connection", ""},
		{t.builds[dissect.Later], "connection", " of a later Diverge build"},
		{s.WebSocketConnections - s.DivergeConnections, "WebSocket", " with no sign of Diverge"},
		{s.Capture.TLSConnections, "TLS connection", ""},
		{s.Capture.Unrecognised, "connection", " that began before the capture and showed no Diverge frame"},
		{s.Capture.PacketsNotTCP, "packet", " of other protocols than TCP"},
		{s.Capture.PacketsFiltered, "packet", " left out by --port or --host"},
		{undecoded, "packet", " that could not be decoded"},
	} {
		if kind.n > 0 {
			found = append(found, words.Count(kind.n, kind.noun)+kind.qualifier)
		}
	}
	if len(found) == 0 {
		return fmt.Sprintf("The capture has %s.", words.Count(s.Packets, "packet"))
	}
	return fmt.Sprintf("The capture has %s, with %s.", words.Count(s.Packets, "packet"), words.List(found))
}

func diagnosis(problems []*dissect.Problem) *Diagnosis {
	if len(problems) == 0 {
		return nil
	}
	p := problems[max(0, slices.IndexFunc(problems, func(p *dissect.Problem) bool { return p.Ongoing && p.CausedBy == 0 }))]
	d := &Diagnosis{Problem: p.ID, Kind: p.Kind, OwedBy: p.OwedBy, Daemon: p.Daemon, Since: p.Since, Until: p.Until, State: p.State, Count: p.Count, Message: p.Message, Next: p.Next}
	if len(p.Examples) > 0 {
		d.Example = &p.Examples[0]
	}
	causes := causesOf(problems)
	for _, other := range problems {
		// The count of links guards against a loop.
		for id, links := other.CausedBy, 0; id != 0 && links < len(problems); id, links = causes[id], links+1 {
			if id == p.ID {
				d.Victims++
				break
			}
		}
	}
	return d
}

func causesOf(problems []*dissect.Problem) map[int]int {
	causes := make(map[int]int, len(problems))
	for _, p := range problems {
		causes[p.ID] = p.CausedBy
	}
	return causes
}

// audit says how much of the relaying was compared, since no violation among none would mean little.
func (t *tally) audit(s *Summary) string {
	switch tunnels := max(s.Tunnels, s.Relays); {
	case tunnels == 0 && !t.onlyAcceptors(s):
		return ""
	case s.Relays == 0 && s.Capture.Gaps > 0:
		return " No tunnel was audited, which takes whole frames on both its sockets."
	case s.Relays == 0:
		return " No tunnel was audited, which takes both its sockets."
	case s.RelaysAudited == 1:
		return fmt.Sprintf(" 1 of %s was audited.", words.Count(tunnels, "tunnel"))
	default:
		return fmt.Sprintf(" %s of %s were audited.", words.Number(s.RelaysAudited), words.Count(tunnels, "tunnel"))
	}
}

// Role calls the server of a connection the provider, if it is one. The connection may be nil.
func Role(party dissect.Party, c *dissect.Connection) dissect.Party {
	if party == dissect.Server && c != nil && c.Protocol == codec.ProviderProtocol {
		return dissect.Provider
	}
	return party
}

// Blamed returns the party that a finding blames, as a sentence should name it. The connection may be nil.
func Blamed(f *dissect.Finding, c *dissect.Connection) dissect.Party {
	if f.Blame == dissect.Server && slices.ContainsFunc(f.Context, func(s dissect.Step) bool { return s.From == dissect.Provider || s.To == dissect.Provider }) {
		return dissect.Provider
	}
	return Role(f.Blame, c)
}
