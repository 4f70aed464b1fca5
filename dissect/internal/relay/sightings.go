package relay

import (
	"math"

	"dvsniff/reassembly"
)

const (
	// maxSightings is how many frames are remembered, unless another takes a frame's slot sooner.
	maxSightings  = 1 << 15
	sightingSlots = 2 * maxSightings
)

// sightings remembers the latest distinctive frames of all tunnels, paired or not, to tell a frame that only one tunnel
// has carried from one that any might.
type sightings struct {
	// Frames are kept in order of arrival behind a small table, so that a busy run stays in the processor's cache.
	ring  *[maxSightings]sighting
	slots *[sightingSlots]sightingSlot
	next  uint16 // the place in ring of the oldest
}

type sightingSlot struct {
	check uint16 // more bits of the key
	place uint16
}

func slotOf(key uint64) (slot uint64, check uint16) {
	return key >> 1 % sightingSlots, uint16(key >> 48)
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
	slot := s.find(r.key)
	if slot == nil {
		slot = s.enter(r.key)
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

// enter remembers a new frame in place of the oldest.
func (s *sightings) enter(key uint64) *sighting {
	if s.slots == nil {
		s.ring, s.slots = new([maxSightings]sighting), new([sightingSlots]sightingSlot)
	}
	place := s.next
	slot, check := slotOf(key)
	s.ring[place], s.slots[slot], s.next = sighting{key: key}, sightingSlot{check, place}, (place+1)%maxSightings
	return &s.ring[place]
}

// find returns nil for a frame that is not remembered.
func (s *sightings) find(key uint64) *sighting {
	slot, check := slotOf(key)
	if s.slots == nil || key == 0 || s.slots[slot].check != check || s.ring[s.slots[slot].place].key != key {
		return nil
	}
	return &s.ring[s.slots[slot].place]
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
