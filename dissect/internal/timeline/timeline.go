// Package timeline answers two questions for every layer above it: whether one packet came before another, and whether
// all that a party sent in some time was captured.
package timeline

import (
	"time"

	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

// MaxOffset is how far apart two clocks may be.
const MaxOffset = 10 * time.Minute

// Answer is what the capture says to a question.
type Answer uint8

// The answers.
const (
	No Answer = iota
	Unknown
	Yes
)

// InputClock says how well an input's times compare with those of the others.
type InputClock struct {
	Group       int // times of different groups cannot be compared
	Uncertainty time.Duration
}

// Timeline is the time of one run. The zero value has one input.
type Timeline struct {
	// Clock is the one timer queue. Its Present and AtTime go by capture time.
	clock.Clock

	inputs        []InputClock
	severalGroups bool
	widestSlack   int64
	// split says that some sockets have shown a second clock, so that times compare only between tied sockets.
	split bool

	progress
	lastLoss int64
}

// Socket is what the Timeline knows of one connection.
type Socket struct {
	Losses *Losses
	// Drained says, by role, that the party's FIN was seen, so that nothing of it is missing without a loss to say so.
	Drained [2]bool

	heard  reassembly.Position
	domain *domain // shared with the sockets that are known to be on its clock; nil if there are none
}

// domain is a node of a union-find forest.
type domain struct{ parent *domain }

func (d *domain) root() *domain {
	for d != nil && d.parent != nil {
		if d.parent.parent != nil {
			d.parent = d.parent.parent
		}
		d = d.parent
	}
	return d
}

// Stamp is a packet on a socket.
type Stamp struct {
	On *Socket
	reassembly.Position
}

// At returns one of the socket's packets.
func (s *Socket) At(at reassembly.Position) Stamp { return Stamp{s, at} }

// SetClocks describes the inputs' clocks, before the first packet.
func (t *Timeline) SetClocks(inputs []InputClock) {
	t.inputs, t.severalGroups, t.widestSlack = inputs, false, 0
	for _, input := range inputs {
		t.severalGroups = t.severalGroups || input.Group != inputs[0].Group
		t.widestSlack = max(t.widestSlack, 2*int64(input.Uncertainty))
	}
}

// SeveralClocks reports whether some inputs are known to be on clocks that cannot be compared.
func (t *Timeline) SeveralClocks() bool { return t.severalGroups }

// WidestSlack returns the largest Slack of two packets that can be compared.
func (t *Timeline) WidestSlack() int64 { return t.widestSlack }

// Slack returns by how much the difference between two packets' times may be wrong, and whether they are on one clock
// or on clocks whose offset is known.
func (t *Timeline) Slack(x, y Stamp) (slack int64, related bool) {
	switch {
	case t.split && !t.Tied(x.On, y.On):
	case x.Input == y.Input:
		return 0, true
	case max(x.Input, y.Input) < len(t.inputs) && t.inputs[x.Input].Group == t.inputs[y.Input].Group:
		return int64(t.inputs[x.Input].Uncertainty + t.inputs[y.Input].Uncertainty), true
	}
	return int64(MaxOffset), false
}

// Before says whether one packet came before another.
func (t *Timeline) Before(x, y Stamp) Answer {
	switch slack, _ := t.Slack(x, y); {
	case x.Time+slack < y.Time:
		return Yes
	case x.Time-slack >= y.Time:
		return No
	}
	return Unknown
}

// Concurrent reports whether two packets' inputs are known to be of the same time, by something other than relayed
// frames. Otherwise they may be of two runs of one job.
func (t *Timeline) Concurrent(x, y Stamp) bool {
	return x.Input == y.Input || max(x.Input, y.Input) < len(t.inputs) && t.inputs[x.Input].Group == t.inputs[y.Input].Group
}

// Split says that a frame left the provider before it entered, so the capture has a second clock.
func (t *Timeline) Split() { t.split = true }

// Tie says that frames passed both ways between two sockets in the time that a provider takes, so they are on one clock.
func (t *Timeline) Tie(x, y *Socket) {
	for _, s := range [...]*Socket{x, y} {
		if s.domain == nil {
			s.domain = new(domain)
		}
	}
	if a, b := x.domain.root(), y.domain.root(); a != b {
		a.parent = b
	}
}

// Tied reports whether traffic has shown two sockets to be on one clock.
func (t *Timeline) Tied(x, y *Socket) bool {
	return x == y || x.domain != nil && x.domain.root() == y.domain.root()
}
