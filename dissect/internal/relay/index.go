package relay

import (
	"math/bits"
	"math/rand/v2"
)

// way says whether a frame was seen on its way into the provider or out of it.
type way uint8

const (
	entering way = iota
	leaving
)

// looseIndex finds frames by content, among those that wait for their end to be paired. Every frame of a young tunnel
// passes through it, so it is a table with linear probing, which takes a third of a map's time for keys that are digests.
type looseIndex struct {
	slots   []looseSlot // a power of two of them, at most half in use
	used    int
	scatter uint64          // an odd multiplier that the traffic cannot know
	ends    map[uint32]*End // by serial
}

type looseSlot struct {
	key uint64 // 0 if it is free
	holders
}

// holders counts the copies of a frame each way. With one copy, the sum of the serials names its end.
type holders [2]struct{ copies, serials uint32 }

func (x *looseIndex) home(key uint64) int {
	return int(key * x.scatter >> bits.LeadingZeros64(uint64(len(x.slots)-1)))
}

// find returns the index of a key's slot, or of the free one where it belongs.
func (x *looseIndex) find(key uint64) int {
	i := x.home(key)
	for x.slots[i].key != key && x.slots[i].key != 0 {
		i = (i + 1) & (len(x.slots) - 1)
	}
	return i
}

func (x *looseIndex) holders(key uint64) holders {
	if x.used == 0 {
		return holders{}
	}
	return x.slots[x.find(key)].holders
}

func (x *looseIndex) add(key uint64, w way, e *End) {
	if key == 0 {
		return
	}
	if 2*x.used >= len(x.slots) {
		x.grow()
	}
	if !e.indexed {
		e.indexed, x.ends[e.serial] = true, e
	}
	slot := &x.slots[x.find(key)]
	if slot.key == 0 {
		slot.key = key
		x.used++
	}
	slot.holders[w].copies++
	slot.holders[w].serials += e.serial
}

func (x *looseIndex) grow() {
	if x.slots == nil {
		x.scatter, x.ends = rand.Uint64()|1, map[uint32]*End{}
	}
	old := x.slots
	x.slots = make([]looseSlot, max(256, 2*len(old)))
	for _, slot := range old {
		if slot.key != 0 {
			x.slots[x.find(slot.key)] = slot
		}
	}
}

func (x *looseIndex) remove(key uint64, w way, e *End) {
	if key == 0 {
		return
	}
	hole := x.find(key)
	h := &x.slots[hole].holders
	h[w].copies--
	h[w].serials -= e.serial
	if h[entering].copies+h[leaving].copies > 0 {
		return
	}
	// Later keys of the run move up, where that keeps them at or after their home.
	mask := len(x.slots) - 1
	for i := (hole + 1) & mask; x.slots[i].key != 0; i = (i + 1) & mask {
		if (i-x.home(x.slots[i].key))&mask >= (i-hole)&mask {
			x.slots[hole], hole = x.slots[i], i
		}
	}
	x.slots[hole] = looseSlot{}
	x.used--
}

// counterpart returns the only end that has a frame the other way, if there is just one copy each way.
func (x *looseIndex) counterpart(key uint64, w way) *End {
	if h := x.holders(key); h[entering].copies == 1 && h[leaving].copies == 1 {
		return x.ends[h[w^1].serials]
	}
	return nil
}
