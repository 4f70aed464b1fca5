package evidence

import (
	"fmt"
	"net/netip"

	"dvsniff/dissect"
	"dvsniff/reassembly"
)

const (
	maxComments = 50_000
	maxStories  = 10_000
)

// place names a packet.
type place struct {
	input  int
	packet uint64
}

func placeOf(at reassembly.Position) place { return place{at.Input, at.Packet} }

// moment is a time on the clock of one input.
type moment struct {
	input string
	time  dissect.Time
}

// charges are the violations and problems that a file has to show.
type charges struct {
	tally
	unkept    int // violations that came after the memory for them had run out
	comments  map[place][]string
	commented int             // the comments in all
	accused   map[uint64]bool // the sockets with a violation
	sockets   map[uint64]bool // those, their peers, and the sockets of the problems' examples
	// listeners are those whose failed dials are a problem.
	listeners map[netip.AddrPort]bool
	// stories has, for each violation and example, the moments that it rests on.
	stories [][]moment
}

func newCharges() charges {
	return charges{
		tally: newTally(), comments: map[place][]string{},
		accused: map[uint64]bool{}, sockets: map[uint64]bool{}, listeners: map[netip.AddrPort]bool{},
	}
}

func (c *charges) touches(l link) bool { return c.accused[l.connector] || c.accused[l.acceptor] }

func (c *charges) want(sockets ...uint64) {
	for _, socket := range sockets {
		if socket != 0 {
			c.sockets[socket] = true
		}
	}
}

func (c *charges) addFinding(f *dissect.Finding) {
	violation := f.Severity == dissect.Violation
	if violation {
		c.addViolation(f)
		c.accused[f.Connection] = true
		c.want(f.Connection, f.PeerConnection)
	}
	// Lesser findings must leave room for the violations of a long capture.
	if room := maxComments - c.commented; f.Connection == 0 || room <= 0 || room <= maxComments/2 && !violation {
		return
	}
	text := fmt.Sprintf("%s %s: %s", f.Severity, f.Rule, f.Message)
	if f.Blame != "" {
		text += fmt.Sprintf(" (blame: %s)", f.Blame)
	}
	c.comment(place{f.InputIndex, f.InputPacket}, text, f.Input, f.Packet)
	if violation && len(c.stories) < maxStories {
		c.addStory(f.Context, moment{f.Input, f.Time})
	}
}

func (c *charges) addProblem(p *dissect.Problem) {
	c.tally.addProblem(p)
	text := fmt.Sprintf("problem %s: %s", p.Kind, p.Message)
	if p.OwedBy != "" {
		text += fmt.Sprintf(" (owed by: %s)", p.OwedBy)
	}
	for i := range p.Examples {
		e := &p.Examples[i]
		c.want(socketsOf(e)...)
		c.comment(place{e.InputIndex, e.InputPacket}, text, e.Input, e.Packet)
		if listener, err := netip.ParseAddrPort(e.Listener); err == nil && p.Kind == dissect.ListenerDown {
			c.listeners[listener] = true
		}
		c.addStory(e.Context, moment{e.Input, e.Time}, moment{e.Input, e.Time + dissect.Time(e.Waited.Duration())})
	}
}

func socketsOf(e *dissect.Example) []uint64 {
	return append([]uint64{e.Socket, e.Connection, e.PeerConnection}, e.Legs...)
}

func (c *charges) comment(at place, text, input string, packet uint64) {
	c.commented++
	c.comments[at] = append(c.comments[at], fmt.Sprintf("dvsniff %s [packet numbers are those of %s, where this is %d]", text, input, packet))
}

func (c *charges) addStory(steps []dissect.Step, moments ...moment) {
	for i := range steps {
		moments = append(moments, moment{steps[i].Input, steps[i].Time})
	}
	c.stories = append(c.stories, moments)
}
