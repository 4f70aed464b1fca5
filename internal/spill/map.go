package spill

import "hash/maphash"

const firstSlots = 16

// Map is a hash table in a Store. As in a List, a V must hold no pointer.
type Map[V any] struct {
	slots  List[slot[V]]
	length int
	seed   maphash.Seed // random, since a peer may choose the keys
}

type slot[V any] struct {
	key   uint64
	value V
	taken bool
}

// NewMap returns an empty Map.
func NewMap[V any](store *Store) Map[V] {
	m := Map[V]{slots: NewList[slot[V]](store), seed: maphash.MakeSeed()}
	m.slots.Grow(firstSlots)
	return m
}

// Len returns the number of keys.
func (m *Map[V]) Len() int { return m.length }

// find returns a key's slot, or the free one where it belongs.
func (m *Map[V]) find(key uint64) (int, slot[V]) {
	mask := m.slots.Len() - 1
	for i := int(maphash.Comparable(m.seed, key)) & mask; ; i = (i + 1) & mask {
		if s := m.slots.At(i); !s.taken || s.key == key {
			return i, s
		}
	}
}

// Get returns a key's value, or the zero value.
func (m *Map[V]) Get(key uint64) (value V, found bool) {
	_, s := m.find(key)
	return s.value, s.taken
}

// Set gives a key its value.
func (m *Map[V]) Set(key uint64, value V) {
	i, old := m.find(key)
	m.slots.Set(i, slot[V]{key, value, true})
	if old.taken {
		return
	}
	if m.length++; m.length > m.slots.Len()/4*3 {
		m.grow()
	}
}

func (m *Map[V]) grow() {
	old := m.slots
	m.slots = NewList[slot[V]](old.store)
	m.slots.Grow(2 * old.Len())
	for i := range old.Len() {
		if s := old.At(i); s.taken {
			place, _ := m.find(s.key)
			m.slots.Set(place, s)
		}
	}
}
