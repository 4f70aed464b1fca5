package evidence

import (
	"fmt"
	"net/netip"
	"slices"

	"dvsniff/dissect"
	"dvsniff/reassembly"
)

const (
	// maxComments bounds the memory for comments. The second half is kept for violations.
	maxComments       = 50_000
	maxTimestampLists = 10_000
)

// place names a packet.
type place struct {
	input  int
	packet uint64
}

func placeOf(at reassembly.Position) place { return place{at.Input, at.Packet} }

// timestamp is a time on the clock of one input.
type timestamp struct {
	packet uint64 // at or just before it
	input  string
	time   dissect.Time
}

// targets are the violations, problems and scopes that a file has to show.
type targets struct {
	tally
	unkept    int // violations that came after the memory for them had run out
	comments  map[place][]string
	commented int             // the comments in all
	violating map[uint64]bool // the sockets with a violation
	sockets   map[uint64]bool // those, their peers, and the sockets of the problems' examples
	// listeners are those whose failed dials are a problem.
	listeners map[netip.AddrPort]bool
	// timestamps has, for each violation and example, the times of the packets that it rests on.
	timestamps [][]timestamp
	scopes     selectedScopes
}

func newTargets() targets {
	return targets{
		tally: newTally(), comments: map[place][]string{},
		violating: map[uint64]bool{}, sockets: map[uint64]bool{}, listeners: map[netip.AddrPort]bool{},
	}
}

func (t *targets) touches(l link) bool { return t.violating[l.connector] || t.violating[l.acceptor] }

func (t *targets) want(sockets ...uint64) {
	for _, socket := range sockets {
		if socket != 0 {
			t.sockets[socket] = true
		}
	}
}

func (t *targets) addFinding(f *dissect.Finding) {
	violation := f.Severity == dissect.Violation
	if violation {
		t.addViolation(f)
		t.violating[f.Connection] = true
		t.want(f.Connection, f.PeerConnection)
	}
	// Lesser findings must leave room for the violations of a long capture.
	if room := maxComments - t.commented; f.Connection == 0 || room <= 0 || room <= maxComments/2 && !violation {
		return
	}
	text := fmt.Sprintf("%s %s: %s", f.Severity, f.Rule, f.Message)
	if f.Blame != "" {
		text += fmt.Sprintf(" (blame: %s)", f.Blame)
	}
	t.comment(place{f.InputIndex, f.InputPacket}, text, f.Input, f.Packet)
	if violation && len(t.timestamps) < maxTimestampLists {
		t.addTimestamps(f.Context, timestamp{f.InputPacket, f.Input, f.Time})
	}
}

func (t *targets) addProblem(p *dissect.Problem) {
	t.tally.addProblem(p)
	text := fmt.Sprintf("problem %s: %s", p.Kind, p.Message)
	if p.OwedBy != "" {
		text += fmt.Sprintf(" (owed by: %s)", p.OwedBy)
	}
	for i := range p.Examples {
		e := &p.Examples[i]
		t.want(socketsOf(e)...)
		t.comment(place{e.InputIndex, e.InputPacket}, text, e.Input, e.Packet)
		if listener, err := netip.ParseAddrPort(e.Listener); err == nil && p.Kind == dissect.ListenerDown {
			t.listeners[listener] = true
		}
		t.addTimestamps(e.Context, timestamp{e.InputPacket, e.Input, e.Time}, timestamp{e.InputPacket, e.Input, e.Time + dissect.Time(e.Waited.Duration())})
	}
}

func socketsOf(e *dissect.Example) []uint64 {
	return slices.Concat([]uint64{e.Socket, e.Connection, e.PeerConnection}, e.Legs, e.Attempts)
}

func (t *targets) comment(at place, text, input string, packet uint64) {
	t.commented++
	t.comments[at] = append(t.comments[at], fmt.Sprintf("dvsniff %s [packet numbers are those of %s, where this is %d]", text, input, packet))
}

func (t *targets) addTimestamps(steps []dissect.Step, times ...timestamp) {
	for i := range steps {
		times = append(times, timestamp{steps[i].Packet, steps[i].Input, steps[i].Time})
	}
	t.timestamps = append(t.timestamps, times)
}
