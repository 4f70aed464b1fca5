package text

import (
	"fmt"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

const (
	shownConnects = 20
	shownRequests = 10
	shownDetails  = 5
	shownCalls    = 5
)

func (t *terminal) connects(doc *report.Document, connections connectionsByID) {
	connects := view.ScopesOf(doc, codec.EndpointConnect)
	if len(connects) == 0 {
		return
	}
	ranks := view.ByConcern(doc, connects)
	shown := connects[:min(len(connects), shownConnects)]
	t.scopeHeading("Connects", ranks[shown[0]])
	t.table("", view.ConnectRows(doc, shown, ranks))
	hidden := uint64(len(connects) - len(shown))
	if doc.ScopesOmitted > 0 && doc.Summary.Selection == nil {
		hidden = doc.Summary.ConnectScopes - uint64(len(shown))
	} else {
		hidden += doc.ScopesOmitted
	}
	t.more("   ", hidden, "connect")

	// Details of connects that fared alike would say the same thing again.
	type fate struct {
		rank            view.Concern
		daemon, outcome string
	}
	told := map[fate]bool{}
	for _, s := range shown {
		f := fate{ranks[s], s.Daemon, view.OutcomeAndResult(s)}
		if len(shown) <= shownDetails || !told[f] && len(told) < shownDetails {
			told[f] = true
			t.line()
			t.connectDetail(s, connections[s.Connection].Connection)
		}
	}
	if len(shown) > shownDetails {
		t.line()
		t.line("  ", t.paint(view.Quiet, "For the details of another connect, add --connection and --scope."))
	}
}

func (t *terminal) scopeHeading(title string, worst view.Concern) {
	if worst > view.Routine {
		title += ", the worst first"
	}
	if worst >= view.HeldUp {
		title += " (" + view.Marks + ")"
	}
	t.heading(title)
}

func (t *terminal) scopeTitle(s *dissect.Scope) string {
	return t.paint(view.Strong, fmt.Sprintf("Connection %d, scope %d", s.Connection, s.Scope))
}

func (t *terminal) connectDetail(s *dissect.Scope, c *dissect.Connection) {
	const indent = "    "
	t.line("  ", t.scopeTitle(s), t.paint(view.Plain, fmt.Sprintf(", from %s: sent %s, received %s",
		t.packet(s.Input, s.FirstPacket), words.Traffic(s.FromClient), words.Traffic(s.FromServer))))
	t.story(indent, s, c)
	t.calls(indent, s.Outcome, s.EndedBy, s.Calls, s.CallsOmitted)
}

func (t *terminal) story(indent string, s *dissect.Scope, c *dissect.Connection) {
	for _, text := range view.Story(s, c) {
		t.wrap(indent, view.Plain, text)
	}
	t.table(indent+"  ", view.RelayRows(s.Relay))
}

func (t *terminal) calls(indent string, tunnel dissect.Outcome, endedBy dissect.Ender, calls []dissect.Call, omitted uint64) {
	shown := foremost(calls, shownCalls, func(c dissect.Call) bool { return !c.Finished }, view.CallFailed,
		func(c dissect.Call) bool { return c.Result != dissect.ResultOK })
	t.table(indent, view.CallRows(shown, tunnel, endedBy))
	t.more(indent, uint64(len(calls)-len(shown))+omitted, "call")
}

func (t *terminal) accepts(doc *report.Document) {
	accepts := view.ScopesOf(doc, codec.EndpointAccept)
	if len(accepts) == 0 {
		return
	}
	t.heading("Accept scopes")
	view.ByConcern(doc, accepts)
	for _, s := range accepts[:min(len(accepts), shownDetails)] {
		t.line("  ", t.scopeTitle(s), t.paint(view.Plain, fmt.Sprintf(", from %s for %s: identity %s, %s, %s announced",
			words.ShortTime(report.ClocksOf(doc.Inputs).Common(s.Input, s.Start)), words.Duration(s.Duration), view.DaemonName(s.Daemon), view.Outcome(s), words.Count(uint64(len(s.Accepted))+s.AcceptedOmitted, "connection"))))
		t.accepted(s)
	}
	t.more("  ", uint64(max(0, len(accepts)-shownDetails)), "accept scope")
}

// accepted lists the connections of an accept scope or a run.
func (t *terminal) accepted(s *dissect.Scope) {
	shown := foremost(s.Accepted, shownCalls, func(a *dissect.Accepted) bool { return a.Outcome != dissect.Closed })
	for _, a := range shown {
		t.line("    ", t.paint(view.Plain, view.AcceptedLine(a)))
		if a.PeerScope == nil {
			t.calls("      ", a.Outcome, a.EndedBy, a.Calls, a.CallsOmitted)
		}
	}
	t.more("    ", uint64(len(s.Accepted)-len(shown))+s.AcceptedOmitted, "connection")
}

// requests lists the scopes of every other endpoint.
func (t *terminal) requests(doc *report.Document) {
	var scopes []*dissect.Scope
	for _, c := range doc.Connections {
		for _, s := range c.Scopes {
			if s.Endpoint != codec.EndpointConnect && s.Endpoint != codec.EndpointAccept {
				scopes = append(scopes, s)
			}
		}
	}
	if len(scopes) == 0 {
		return
	}
	ranks := view.ByConcern(doc, scopes)
	shown := scopes[:min(len(scopes), shownRequests)]
	t.scopeHeading("Other scopes", ranks[shown[0]])
	t.table("", view.RequestRows(doc, shown, ranks))
	t.more("   ", uint64(len(scopes)-len(shown)), "scope")
	for _, s := range shown {
		if len(s.Accepted) > 0 {
			t.line("  ", t.scopeTitle(s), t.paint(view.Plain, ": its container's connections to the daemon"))
			t.accepted(s)
		}
	}
}
