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

	widestLag int64

	progress
	recordings []*recording // by input
	live       bool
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

// SetClocks describes the inputs' clocks, before the first packet.
func (t *Timeline) SetClocks(inputs []InputClock) {
	t.inputs, t.severalGroups, t.widestSlack, t.recordings = inputs, false, 0, nil
	for _, input := range inputs {
		t.severalGroups = t.severalGroups || input.Group != inputs[0].Group
		t.widestSlack = max(t.widestSlack, 2*int64(input.Uncertainty))
	}
}

// SeveralClocks reports whether some inputs are known to be on clocks that cannot be compared.
func (t *Timeline) SeveralClocks() bool { return t.severalGroups }

// WidestSlack returns the largest Slack of two packets that can be compared.
func (t *Timeline) WidestSlack() int64 { return t.widestSlack + t.widestLag }

// Slack returns by how much the difference between two packets' times may be wrong, and whether they are on one clock
// or on clocks whose offset is known.
func (t *Timeline) Slack(x, y Stamp) (slack int64, related bool) {
	return t.slack(x.On, y.On, x.Input, y.Input)
}

func (t *Timeline) slack(x, y *Socket, xInput, yInput int) (slack int64, related bool) {
	switch {
	case t.split && !t.Tied(x, y):
	case xInput == yInput || t.recordingOf(xInput) == t.recordingOf(yInput):
		return lagBetween(x, y), true
	case max(xInput, yInput) < len(t.inputs) && t.inputs[xInput].Group == t.inputs[yInput].Group:
		return int64(t.inputs[xInput].Uncertainty+t.inputs[yInput].Uncertainty) + lagBetween(x, y), true
	}
	return int64(MaxOffset), false
}

// OneRecording reports whether two packets are of one input, or of files that were rotated from one.
func (t *Timeline) OneRecording(x, y reassembly.Position) bool {
	return x.Input == y.Input || t.recordingOf(x.Input) == t.recordingOf(y.Input)
}

func lagBetween(x, y *Socket) (lag int64) {
	if x != nil {
		lag = x.lag
	}
	if y != nil {
		lag = max(lag, y.lag)
	}
	return lag
}

// Before says whether one packet came before another.
func (t *Timeline) Before(x, y Stamp) Answer {
	switch slack, _ := t.slack(x.On, y.On, x.Input, y.Input); {
	case x.Time+slack < y.Time:
		return Yes
	case x.Time-slack >= y.Time:
		return No
	}
	return Unknown
}

// Split says that a frame left the provider before it entered, so the capture has a second clock.
func (t *Timeline) Split() { t.split = true }

// SplitBetween is Split for a frame that is known to have passed between two sockets. Their clocks may differ by less than
// the provider takes for other frames, so this overrules a tie.
func (t *Timeline) SplitBetween(x, y *Socket) {
	t.Split()
	x.shifted, y.shifted = true, true
}

// IsSplit reports whether Split has been called. Such a capture was merged, which hides where each part ends.
func (t *Timeline) IsSplit() bool { return t.split }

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
	return x == y || x.domain != nil && x.domain.root() == y.domain.root() && (!x.shifted || !y.shifted)
}
