package model

// Slot is a small number that no other living object of its type has. Readers of the model keep their own state under it.
type Slot int32

// Slots hands out the slots of one type. The zero value is ready to use.
type Slots struct {
	next Slot
	free []Slot
}

// Take returns a slot that is not in use.
func (s *Slots) Take() (slot Slot) {
	if last := len(s.free) - 1; last >= 0 {
		slot, s.free = s.free[last], s.free[:last]
		return slot
	}
	s.next++
	return s.next - 1
}

// Free takes a slot back, after the last event about its object.
func (s *Slots) Free(slot Slot) { s.free = append(s.free, slot) }

// Table is one reader's state by Slot. The zero value is empty.
type Table[T any] []T

// Get returns a slot's state, which is zero if it has never had one.
func (t Table[T]) Get(slot Slot) (state T) {
	if uint(slot) < uint(len(t)) {
		state = t[slot]
	}
	return state
}

// At returns the place of a slot's state, which is good until the next call.
func (t *Table[T]) At(slot Slot) *T {
	for int(slot) >= len(*t) {
		var zero T
		*t = append(*t, zero)
	}
	return &(*t)[slot]
}
