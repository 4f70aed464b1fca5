package html

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// diagram is a sequence of frames between two parties, or three where there is a tunnel.
type diagram struct {
	Lanes   []dissect.Party
	Sockets []link // one for each gap between lanes; empty where that socket is not known
	Arrows  []arrow
	Inputs  []string // what the letters beside packet numbers stand for
}

type arrow struct {
	Packet, Elapsed string
	What, Title     string
	Class           string // which gaps it crosses, and which way
	Skipped         string // the frames before it that are left out
	Remark          string // on the one that it is all about
	Overdue         bool
}

// laneOf puts whoever asks on the left, and whoever is behind the provider on the right.
var laneOf = map[dissect.Party]int{
	dissect.Provider: 1, dissect.Server: 1, dissect.Listener: 1,
	dissect.Acceptor: 2, dissect.FarSide: 2,
}

func (a *atlas) findingDiagram(f *dissect.Finding, s *dissect.Scope, meaning string) *diagram {
	steps := slices.Clone(f.Context)
	if !slices.ContainsFunc(steps, func(s dissect.Step) bool { return s.Offending }) {
		// Its packet carries no frame of the scope.
		what := "the packet of this finding"
		if c := a.connections[f.Connection]; c != nil && c.End != "open" && f.Rule == dissect.ErrorWithoutFinish {
			what = "the socket ends"
		}
		steps = append(steps, dissect.Step{Input: f.Input, Packet: f.Packet, Time: f.Time, What: what, Offending: true})
	}
	d := a.diagram(steps, nil, s, f.Connection, f.PeerConnection)
	for i := range d.Arrows {
		if d.Arrows[i].Remark != "" {
			d.Arrows[i].Remark = meaning
		}
	}
	return d
}

func (a *atlas) exampleDiagram(e *dissect.Example) *diagram {
	if len(e.Context) == 0 && e.Missing == nil {
		return nil
	}
	d := a.diagram(slices.Clone(e.Context), e.Missing, a.scopeOf(e), e.Connection, e.PeerConnection)
	if e.Missing != nil {
		last := &d.Arrows[len(d.Arrows)-1]
		last.Remark = "This was due from the " + string(e.Missing.From)
		if e.Waited > 0 {
			last.Remark += ", and had not come after " + words.Duration(e.Waited)
		}
		last.Remark += "."
	}
	return d
}

// diagram draws steps on the sockets own and peer. The scope may be nil.
func (a *atlas) diagram(steps []dissect.Step, missing *dissect.Awaited, s *dissect.Scope, own, peer uint64) *diagram {
	steps = a.withAnnouncement(steps, s)
	if s != nil && s.Relay != nil && s.Relay.Pairing == dissect.Certain {
		peer = cmp.Or(peer, s.Relay.Connection)
	}
	var inputs []string
	for _, step := range steps {
		if !slices.Contains(inputs, step.Input) {
			inputs = append(inputs, step.Input)
		}
	}
	d, layout := &diagram{}, lanes{record: view.Record(a.connections[own])}
	letter := func(input string) string { return string(rune('A' + slices.Index(inputs, input))) }
	for _, step := range steps {
		next := layout.arrow(step.From, step.To, step.What, step.Connection)
		next.Packet = fmt.Sprint(step.Packet)
		if len(inputs) > 1 {
			next.Packet += " " + letter(step.Input)
		}
		if since := a.clocks.Common(step.Input, step.Time) - a.clocks.Common(steps[0].Input, steps[0].Time); since >= 0 {
			next.Elapsed = "+" + words.Duration(dissect.Millis(since)/1e6)
		}
		if step.Omitted > 0 {
			next.Skipped = words.Count(step.Omitted, "more frame")
		}
		if step.Offending {
			next.Remark = "This is the packet."
		}
		// A frame that crossed to another tunnel is on a third socket.
		if gap := layout.gapOf(step.From, step.To); step.Connection != 0 && gap >= 0 && layout.sockets[gap] != step.Connection {
			next.What += fmt.Sprintf(" (on connection %d)", step.Connection)
		}
		d.Arrows = append(d.Arrows, next)
	}
	if missing != nil {
		next := layout.arrow(missing.From, missing.To, missing.What, 0)
		next.Packet, next.Overdue = "overdue", true
		d.Arrows = append(d.Arrows, next)
	}
	d.Lanes = layout.names()
	for _, id := range layout.socketsWith(own, peer)[:len(d.Lanes)-1] {
		var socket link
		if id != 0 {
			socket = link{fmt.Sprint("connection ", id), a.connectionLink(id).Target}
		}
		d.Sockets = append(d.Sockets, socket)
	}
	for _, input := range inputs {
		if len(inputs) > 1 {
			d.Inputs = append(d.Inputs, letter(input)+" is "+input)
		} else if len(a.doc.Inputs) > 1 {
			d.Inputs = append(d.Inputs, "All in "+input)
		}
	}
	return d
}

// withAnnouncement adds the tunnel's start on the acceptor's socket to steps that are all on the connector's.
func (a *atlas) withAnnouncement(steps []dissect.Step, s *dissect.Scope) []dissect.Step {
	far := a.acceptScope(s)
	if far == nil || s.Inferred || slices.ContainsFunc(steps, func(s dissect.Step) bool { return s.From == dissect.Acceptor || s.To == dissect.Acceptor }) {
		return steps
	}
	for _, accepted := range far.Accepted {
		if accepted.ConnectionID != s.Relay.ConnectionID || accepted.Connector == "" {
			continue
		}
		at := a.clocks.Common(accepted.Input, accepted.Start)
		later := slices.IndexFunc(steps, func(s dissect.Step) bool { return a.clocks.Common(s.Input, s.Time) > at })
		if later > 0 {
			return slices.Insert(steps, later, dissect.Step{
				Connection: far.Connection, Input: accepted.Input, Packet: accepted.FirstPacket, Time: accepted.Start,
				From: dissect.Provider, To: dissect.Acceptor, What: "connection announced",
			})
		}
	}
	return steps
}

// lanes learns from the arrows who stands where, and which socket lies in each gap.
type lanes struct {
	record  *dissect.Connection
	parties [3]dissect.Party
	sockets [2]uint64
}

// gapOf returns -1 unless the parties are neighbours.
func (l *lanes) gapOf(from, to dissect.Party) int {
	if left, right := min(laneOf[from], laneOf[to]), max(laneOf[from], laneOf[to]); right == left+1 {
		return left
	}
	return -1
}

func (l *lanes) arrow(from, to dissect.Party, what string, connection uint64) arrow {
	if from == "" || laneOf[from] == laneOf[to] {
		return arrow{What: what, Class: "event"}
	}
	for _, party := range []dissect.Party{from, to} {
		l.parties[laneOf[party]] = cmp.Or(l.parties[laneOf[party]], report.Role(party, l.record))
	}
	next := arrow{What: what, Title: view.Direction(from, to, l.record), Class: "across"}
	if gap := l.gapOf(from, to); gap >= 0 {
		next.Class = []string{"first", "second"}[gap]
		l.sockets[gap] = cmp.Or(l.sockets[gap], connection)
	}
	if laneOf[to] < laneOf[from] {
		next.Class += " leftward"
	}
	return next
}

func (l *lanes) names() []dissect.Party {
	if l.parties[0] == dissect.Connector || l.parties[2] != "" {
		return []dissect.Party{cmp.Or(l.parties[0], dissect.Connector), cmp.Or(l.parties[1], dissect.Provider), cmp.Or(l.parties[2], dissect.Acceptor)}
	}
	return []dissect.Party{cmp.Or(l.parties[0], dissect.Client), cmp.Or(l.parties[1], dissect.Server)}
}

// socketsWith fills a gap that no arrow named, if the other gap has one of the two sockets.
func (l *lanes) socketsWith(own, peer uint64) []uint64 {
	sockets := l.sockets
	for gap := range sockets {
		switch other := l.sockets[1-gap]; {
		case sockets[gap] != 0 || other == 0:
		case other == own:
			sockets[gap] = peer
		case other == peer:
			sockets[gap] = own
		}
	}
	return sockets[:]
}
