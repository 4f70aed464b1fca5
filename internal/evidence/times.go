package evidence

import (
	"time"

	"dvsniff/reassembly"
)

// Times says how the packets' own times differ from the timeline. The zero value says that they do not.
type Times struct {
	Offsets    []time.Duration                         // from dissect.Reader.Offsets
	Correction func(reassembly.Position) time.Duration // from dissect.Reader.Correction
}

// correction returns what has to be added to a packet's own time to put it on the timeline.
func (t *Times) correction(at reassembly.Position) int64 {
	if t.Correction == nil {
		return 0
	}
	return int64(t.Correction(at))
}

// step returns the part of a correction that undoes steps of the clock within the packet's own input.
func (t *Times) step(at reassembly.Position) int64 {
	if at.Input < len(t.Offsets) {
		return t.correction(at) - int64(t.Offsets[at.Input])
	}
	return t.correction(at)
}
