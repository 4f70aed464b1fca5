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
	LeftOut []string // the frames that no mark between the arrows stands for
	Inputs  []string // what the letters beside packet numbers stand for
}

type arrow struct {
	Packet, Elapsed string
	What, Title     string
	Class           string // which gaps it crosses, and which way
	Skipped         string // the frames before it that are left out
	Remark          string
	Kind            beatKind
}

// story is what a diagram is to show.
type story struct {
	beats     []beat
	scope     *dissect.Scope // may be nil
	own, peer uint64         // the scope's socket, and the other one of its tunnel
}

// beat is a frame, or an event if it has no receiver. One without an input has its time on the first input's clock.
type beat struct {
	dissect.Step
	kind   beatKind
	remark string
}

// beatKind is also the class of its row. It is empty for an ordinary frame.
type beatKind string

const (
	atFault   beatKind = "marked"
	cited     beatKind = "cited" // it begins work that failed or was slow, and is itself in order
	overdue   beatKind = "marked overdue"
	recovered beatKind = "marked good"
)

// laneOf puts whoever asks on the left, and whoever is behind the provider on the right.
var laneOf = map[dissect.Party]int{
	dissect.Provider: 1, dissect.Server: 1, dissect.Listener: 1,
	dissect.Acceptor: 2, dissect.FarSide: 2,
}

func (a *atlas) storyOf(steps []dissect.Step, s *dissect.Scope, own, peer uint64) *story {
	if s != nil && s.Relay != nil && s.Relay.Pairing == dissect.Certain {
		peer = cmp.Or(peer, s.Relay.Connection)
	}
	story := &story{scope: s, own: own, peer: peer}
	for _, step := range a.withAnnouncement(slices.Clone(steps), s) {
		story.beats = append(story.beats, beat{Step: step})
	}
	return story
}

func (a *atlas) timeOf(b beat) dissect.Time {
	if b.Input == "" {
		return b.Time
	}
	return a.clocks.Common(b.Input, b.Time)
}

// insert puts a beat in its place in time.
func (a *atlas) insert(s *story, b beat) {
	later := slices.IndexFunc(s.beats, func(other beat) bool { return a.timeOf(other) > a.timeOf(b) })
	if later < 0 {
		later = len(s.beats)
	}
	s.beats = slices.Insert(s.beats, later, b)
}

func (a *atlas) diagram(s *story) *diagram {
	var inputs []string
	for _, b := range s.beats {
		if b.Input != "" && !slices.Contains(inputs, b.Input) {
			inputs = append(inputs, b.Input)
		}
	}
	d, layout := &diagram{}, lanes{record: view.Record(a.connections[s.own])}
	letter := func(input string) string { return string(rune('A' + slices.Index(inputs, input))) }
	for _, b := range s.beats {
		next := layout.arrow(b.From, b.To, b.What, b.Connection)
		next.Kind, next.Remark = b.kind, b.remark
		if b.Input != "" {
			next.Packet = fmt.Sprint(b.Packet)
			if len(inputs) > 1 {
				next.Packet += " " + letter(b.Input)
			}
		}
		if since := a.timeOf(b) - a.timeOf(s.beats[0]); b.kind == overdue {
			next.Packet = "overdue"
		} else if since >= 0 {
			next.Elapsed = "+" + words.Duration(dissect.Millis(since)/1e6)
		}
		if b.Omitted > 0 {
			next.Skipped = fmt.Sprintf("%s on connection %d left out", words.Count(b.Omitted, "earlier frame"), b.Connection)
		}
		// A frame that crossed to another tunnel is on a third socket.
		if gap := layout.gapOf(b.From, b.To); b.Connection != 0 && gap >= 0 && layout.sockets[gap] != b.Connection {
			next.What += fmt.Sprintf(" (on connection %d)", b.Connection)
		}
		d.Arrows = append(d.Arrows, next)
	}
	var sockets []uint64
	d.Lanes, sockets = layout.columns(s.own, s.peer)
	for _, id := range sockets {
		var socket link
		if id != 0 {
			socket = link{fmt.Sprint("connection ", id), a.connectionLink(id).Target}
		}
		d.Sockets = append(d.Sockets, socket)
	}
	d.LeftOut = s.leftOut(sockets)
	for _, input := range inputs {
		if len(inputs) > 1 {
			d.Inputs = append(d.Inputs, letter(input)+" is "+input)
		} else if len(a.doc.Inputs) > 1 {
			d.Inputs = append(d.Inputs, "All in "+input)
		}
	}
	return d
}

// leftOut keeps an empty stretch of a diagram from reading as silence.
func (s *story) leftOut(sockets []uint64) (notes []string) {
	for _, id := range sockets {
		var told uint64
		for _, b := range s.beats {
			if b.Connection == id && b.kind != overdue {
				told += 1 + b.Omitted
			}
		}
		switch {
		case id == 0 && len(sockets) > 1:
			notes = append(notes, "the tunnel's other socket is not known, so its frames are left out")
		case id == 0:
		case s.scope != nil && id == s.scope.Connection:
			if s.scope.FromClient.Frames+s.scope.FromServer.Frames > told {
				notes = append(notes, fmt.Sprintf("other frames of scope %d on connection %d are left out", s.scope.Scope, id))
			}
		default:
			notes = append(notes, fmt.Sprintf("any other frames on connection %d are left out", id))
		}
	}
	return notes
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
	for _, party := range []dissect.Party{from, to} {
		if party != "" {
			l.parties[laneOf[party]] = cmp.Or(l.parties[laneOf[party]], report.Role(party, l.record))
		}
	}
	if from == "" || to == "" || laneOf[from] == laneOf[to] {
		return arrow{What: what, Class: "event"}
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

// columns returns the parties from left to right, and the socket in each gap between them.
func (l *lanes) columns(own, peer uint64) ([]dissect.Party, []uint64) {
	left, middle, right := l.parties[0], l.parties[1], l.parties[2]
	switch {
	case left == "" && right != "" && peer == 0:
		return []dissect.Party{cmp.Or(middle, dissect.Provider), right}, l.sockets[1:]
	case right != "", left == dissect.Connector && peer != 0:
		return []dissect.Party{cmp.Or(left, dissect.Connector), cmp.Or(middle, dissect.Provider), cmp.Or(right, dissect.Acceptor)}, l.socketsWith(own, peer)
	}
	return []dissect.Party{cmp.Or(left, dissect.Client), cmp.Or(middle, dissect.Server)}, l.sockets[:1]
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
