package relay

import (
	"math"

	"dvsniff/reassembly"
)

// sightingSlots bounds the sightings. A frame is remembered until another takes its slot.
const sightingSlots = 1 << 15

// sightings remembers the latest distinctive frames of all tunnels, paired or not, to tell a frame that only one tunnel
// has carried from one that any might.
type sightings struct {
	slots *[sightingSlots]sighting
}

type sighting struct {
	key     uint64
	source  *End // where it first entered
	entered reassembly.Position
	left    int64 // the capture time at which it first left
	copies  [2]uint8
	leak    leak
	skipped bool // later frames of its own tunnel have left without it
}

// leak says whether a frame has left on another tunnel than its own.
type leak uint8

const (
	noLeak leak = iota
	leakSuspected
	leakReported
)

func (s *sightings) add(r *record, w way, e *End) {
	if !r.distinctive() {
		return
	}
	if s.slots == nil {
		s.slots = new([sightingSlots]sighting)
	}
	slot := &s.slots[r.key>>1%sightingSlots]
	if slot.key != r.key {
		*slot = sighting{key: r.key}
	}
	if w == entering && slot.source == nil {
		slot.source, slot.entered = e, r.At
	}
	if w == leaving && slot.copies[w] == 0 {
		slot.left = r.At.Time
	}
	if slot.copies[w] < math.MaxUint8 {
		slot.copies[w]++
	}
}

// find returns nil for a frame that is not remembered.
func (s *sightings) find(key uint64) *sighting {
	if s.slots == nil || key == 0 || s.slots[key>>1%sightingSlots].key != key {
		return nil
	}
	return &s.slots[key>>1%sightingSlots]
}

// once reports whether a frame has had no twin, as far as is remembered.
func (s *sightings) once(key uint64) bool {
	slot := s.find(key)
	return slot == nil || slot.copies[entering] <= 1 && slot.copies[leaving] <= 1
}

// neverLeft reports whether a rare frame has been seen only on its way in.
func (s *sightings) neverLeft(r *record) bool {
	slot := s.find(r.key)
	return s.rare(r) && slot != nil && slot.copies[leaving] == 0
}

// rare reports whether a frame can stand for its tunnel.
func (s *sightings) rare(r *record) bool { return r.distinctive() && s.once(r.key) }
