package html

import (
	"fmt"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// This file chooses what a diagram shows of a finding or a problem. diagram.go lays it out.

func (a *atlas) findingDiagram(f *dissect.Finding, s *dissect.Scope, meaning string) *diagram {
	story := a.storyOf(f.Context, s, f.Connection, f.PeerConnection)
	if !slices.ContainsFunc(story.beats, func(b beat) bool { return b.Offending }) {
		// Its packet carries no frame of the scope.
		what := "the packet of this finding"
		if c := a.connections[f.Connection]; c != nil && c.End != "open" && f.Rule == dissect.ErrorWithoutFinish {
			what = "the socket ends"
		}
		story.beats = append(story.beats, beat{Step: dissect.Step{Input: f.Input, Packet: f.Packet, Time: f.Time, What: what, Offending: true}})
	}
	for i := range story.beats {
		if b := &story.beats[i]; b.Offending {
			b.kind, b.remark = atFault, meaning
		}
	}
	return a.diagram(story)
}

// acceptEnded tells whether a kind of problem begins with the end of an accept scope. The two connections of its
// example are then not the two sides of a tunnel.
func acceptEnded(kind dissect.ProblemKind) bool {
	return kind == dissect.IdentityHeld || kind == dissect.AcceptorFlapping || kind == dissect.DaemonDown
}

// problemDiagram returns nil if the example has no exchange to draw.
func (a *atlas) problemDiagram(p *dissect.Problem, e *dissect.Example) *diagram {
	if len(e.Context) == 0 && e.Missing == nil && !acceptEnded(p.Kind) {
		return nil
	}
	s, peer := a.scopeOf(e), e.PeerConnection
	if acceptEnded(p.Kind) {
		peer = 0
	}
	story := a.storyOf(e.Context, s, e.Connection, peer)
	here := beat{Step: dissect.Step{Input: e.Input, Packet: e.Packet, Time: e.Time}}
	at := slices.IndexFunc(story.beats, func(b beat) bool { return b.Input == e.Input && b.Packet == e.Packet })
	switch {
	case p.Kind == dissect.IdentityHeld:
		ended := dissect.Step{Time: p.Since, From: dissect.Acceptor, What: fmt.Sprintf("the earlier accept scope ends, on connection %d", e.PeerConnection)}
		a.insert(story, beat{Step: ended})
	case acceptEnded(p.Kind):
		here.From, here.kind = dissect.Acceptor, atFault
		here.What = fmt.Sprintf("the accept scope ends, on connection %d", e.Connection)
		story.beats = append(story.beats, here)
	case e.Missing == nil && at >= 0:
		story.beats[at].kind, story.beats[at].remark = cited, workRemark(e, s)
	case e.Missing == nil:
		here.What, here.kind, here.remark = "a frame among those left out", cited, workRemark(e, s)
		a.insert(story, here)
	case at < 0:
		here.What = "the wait begins"
		a.insert(story, here)
	}
	if m := e.Missing; m != nil {
		due := beat{Step: dissect.Step{From: m.From, To: m.To, What: m.What}, kind: overdue, remark: "This was due from the " + string(m.From)}
		if len(e.Context) == 0 {
			due.Connection = e.Connection
		}
		if e.Waited > 0 {
			due.remark += ", and had not come after " + words.Duration(e.Waited)
		}
		due.remark += "."
		story.beats = append(story.beats, due)
	}
	if after, ok := a.sequel(p, e, s); ok && e.Missing != nil {
		story.beats = append(story.beats, after)
	} else if ok {
		a.insert(story, after)
	}
	return a.diagram(story)
}

// workRemark tells how the failed or slow work that an example stands for fared. The scope may be nil.
func workRemark(e *dissect.Example, s *dissect.Scope) string {
	name, result := "This one", ""
	if e.InnerScope != nil {
		name = fmt.Sprint("Call ", *e.InnerScope)
		if c := callOf(e, s); c != nil {
			result = view.Result(c.Result, c.Reason) + ", "
		}
	} else if s != nil {
		result = view.Result(s.Result, s.Reason) + ", "
	}
	return name + " counts towards the problem: " + result + "after " + words.Duration(e.Waited) + "."
}

// callOf returns the listed call that an example is about, or nil.
func callOf(e *dissect.Example, s *dissect.Scope) *dissect.Call {
	if s == nil || e.InnerScope == nil {
		return nil
	}
	// A number can be used again, so this takes the last use that had begun.
	for i, c := range slices.Backward(s.Calls) {
		if c.InnerScope == *e.InnerScope && c.Start <= e.Time {
			return &s.Calls[i]
		}
	}
	return nil
}

// sequel returns what the records show to have ended an example's wait. A problem's end alone is no recovery: the
// callers may have given up.
func (a *atlas) sequel(p *dissect.Problem, e *dissect.Example, s *dissect.Scope) (beat, bool) {
	began := a.clocks.Common(e.Input, e.Time)
	if acceptEnded(p.Kind) {
		return a.acceptsAgain(p.Daemon, began)
	}
	last := lastSign(p, began)
	if e.Missing == nil {
		return last, last.Time != 0
	}
	came := func(start dissect.Time, wait dissect.Millis, to dissect.Party, what string) (beat, bool) {
		step := dissect.Step{Time: start + dissect.Time(wait.Duration()), From: dissect.Provider, To: to, What: what}
		return beat{step, recovered, "It came after " + words.Duration(wait) + "."}, true
	}
	waitEnds := began + dissect.Time(e.Waited.Duration())
	answered := func(start dissect.Time, wait *dissect.Millis) bool {
		// An answer from before the wait was half over is not the one that was waited for.
		return wait != nil && start+dissect.Time(wait.Duration()) > (began/2+waitEnds/2)
	}
	if c := callOf(e, s); c != nil && answered(a.clocks.Common(s.Input, c.Start), c.TimeToFirstResponse) {
		return came(a.clocks.Common(s.Input, c.Start), *c.TimeToFirstResponse, dissect.Connector, fmt.Sprint("the first reply to call ", c.InnerScope))
	}
	switch {
	case s == nil:
	case s.Endpoint == codec.EndpointConnect && answered(a.start(s), s.TimeToConnect):
		return came(a.start(s), *s.TimeToConnect, dissect.Connector, "connected (byte 0)")
	case answered(a.start(s), s.TimeToFirstResponse):
		return came(a.start(s), *s.TimeToFirstResponse, dissect.Client, "the first reply")
	}
	if p.Kind == dissect.ListenerDown {
		if next, ok := a.nextConnection(e.Listener, waitEnds); ok && a.timeOf(next) <= waitEnds+dissect.Time(dissect.SpanGap) {
			return next, true
		}
	}
	if s != nil && s.Outcome != dissect.Open && s.Outcome != dissect.Unknown && (last.Time == 0 || a.end(s) <= last.Time) {
		return beat{Step: dissect.Step{Time: a.end(s), What: "the scope ends: " + view.Outcome(s)}}, true
	}
	return last, last.Time != 0
}

var endings = map[dissect.ProblemState]string{
	dissect.StateOver:       "the problem is over",
	dissect.StateCeased:     "the work ceases, with no recovery seen",
	dissect.StateOutOfSight: "the capture loses sight of the problem",
}

// lastSign returns the end of the span that a time falls in. It has no time if that goes on, or is not listed.
func lastSign(p *dissect.Problem, at dissect.Time) beat {
	for _, span := range spansOf(p) {
		if span.Since <= at && at <= span.Until {
			return beat{Step: dissect.Step{Time: span.Until, What: endings[span.State]}}
		}
	}
	return beat{}
}

// acceptsAgain returns the end of the listed outage that a time falls in.
func (a *atlas) acceptsAgain(daemon string, at dissect.Time) (beat, bool) {
	for _, record := range a.doc.Summary.Availability {
		for _, o := range record.Outages {
			if back := o.Start + dissect.Time(o.Duration.Duration()); record.Daemon == daemon && !o.Ongoing && o.Start <= at && at <= back {
				step := dissect.Step{Time: back, From: dissect.Provider, To: dissect.Acceptor, What: "accepting"}
				return beat{step, recovered, "It accepts again, after " + words.Duration(o.Duration) + "."}, true
			}
		}
	}
	return beat{}, false
}

// nextConnection returns the first listed connection that was opened to a listener at about a time, or later.
func (a *atlas) nextConnection(listener string, at dissect.Time) (next beat, found bool) {
	const handshake = dissect.Time(1e9) // An outage ends with the answer to a dial, and a connection begins with the dial.
	for _, c := range a.doc.Connections {
		start := a.clocks.Common(c.Input, c.Start)
		if c.Listener == listener && !c.Midstream && start >= at-handshake && (!found || start < a.timeOf(next)) {
			step := dissect.Step{Input: c.Input, Packet: c.FirstPacket, Time: c.Start, From: dissect.Dialer, To: dissect.Listener, What: fmt.Sprintf("connection %d is opened", c.ID)}
			next, found = beat{step, recovered, "A dial gets through again."}, true
		}
	}
	return next, found
}

// proof says in words what a problem rests on.
func (a *atlas) proof(p *dissect.Problem) string {
	rule, _ := p.Kind.Rule()
	text := "What counts as " + string(p.Kind) + ": " + rule.Meaning
	if len(p.Examples) == 0 {
		return text
	}
	e := &p.Examples[0]
	return fmt.Sprintf("See packet %s, at %s UTC: %s. %s", view.Packet(a.doc, e.Input, e.Packet), words.ShortTime(e.Time), view.Place(e), text)
}
