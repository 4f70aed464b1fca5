package timeline

import (
	"slices"
	"sort"
	"time"

	"dvsniff/reassembly"
)

// Corrections remembers what was added to each packet's time to put it on the timeline. The zero value has added nothing.
type Corrections struct {
	byInput [][]correction // each is only ever appended to
}

// correction holds from one packet up to the next correction.
type correction struct {
	packet uint64
	offset time.Duration
}

// Set says what is added from a packet on. An input's packets must come in order.
func (c *Corrections) Set(input int, packet uint64, offset time.Duration) {
	for input >= len(c.byInput) {
		c.byInput = append(c.byInput, nil)
	}
	c.byInput[input] = append(c.byInput[input], correction{packet, offset})
}

// Of returns what was added to a packet's time.
func (c *Corrections) Of(at reassembly.Position) time.Duration {
	if at.Input < 0 || at.Input >= len(c.byInput) {
		return 0
	}
	list := c.byInput[at.Input]
	if i := sort.Search(len(list), func(i int) bool { return list[i].packet > at.Packet }); i > 0 {
		return list[i-1].offset
	}
	return 0
}

// None reports whether Set was never called.
func (c *Corrections) None() bool { return c.byInput == nil }

// Snapshot returns the corrections so far, for use on any goroutine.
func (c *Corrections) Snapshot() *Corrections { return &Corrections{slices.Clone(c.byInput)} }
