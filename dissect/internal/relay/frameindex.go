package relay

import (
	"math"

	"dvsniff/dissect/internal/relay/compare"
	"dvsniff/reassembly"
)

const (
	// maxIndexed is how many frames are remembered, unless another takes a frame's slot sooner.
	maxIndexed = 1 << 15
	indexSlots = 4 * maxIndexed
	// The ring reaches that size in three steps, since each leaves the storage before it as garbage.
	firstRing, ringGrowth = maxIndexed >> 9, 8
)

// way says whether a frame was seen on its way into the provider or out of it.
type way uint8

const (
	entering way = iota
	leaving
)

// frameIndex remembers the latest distinctive frames of all tunnels, to tell a frame that only one tunnel has carried
// from one that any might.
type frameIndex struct {
	// Frames are kept in order of arrival behind a small table, so that a busy run stays in the processor's cache.
	ring  []indexedFrame
	slots *[indexSlots]uint16 // places in the ring
	next  int                 // the place of the oldest, once the ring is full
}

type indexedFrame struct {
	digest uint64
	// These are by way. The first two are of the first copy, and an end is nil if that was on no known tunnel.
	ends    [2]*end
	at      [2]reassembly.Position
	latest  *end // where the latest copy entered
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

func slotOf(digest uint64) uint64 { return digest >> 1 % indexSlots }

// add returns the end at which a leaving frame entered, if no other copy was in the provider. Otherwise it returns nil.
func (x *frameIndex) add(r *compare.Record, w way, e *end) (entry *end) {
	if !r.Distinctive() {
		return nil
	}
	f := x.find(r.Digest)
	if f == nil {
		f = x.enter(r.Digest)
	}
	if f.copies[w] == 0 {
		f.ends[w], f.at[w] = e, r.At
	}
	if f.copies[w] < math.MaxUint8 {
		f.copies[w]++
	}
	if w == entering {
		f.latest = e
	} else if f.copies[entering] == f.copies[leaving] && f.copies[leaving] < math.MaxUint8 {
		return f.latest
	}
	return nil
}

// enter remembers a new frame, in place of the oldest if need be.
func (x *frameIndex) enter(digest uint64) *indexedFrame {
	if x.slots == nil {
		x.slots = new([indexSlots]uint16)
	}
	place := len(x.ring)
	if place < maxIndexed {
		if place == cap(x.ring) {
			x.ring = append(make([]indexedFrame, 0, max(ringGrowth*place, firstRing)), x.ring...)
		}
		x.ring = append(x.ring, indexedFrame{digest: digest})
	} else {
		place, x.next = x.next, (x.next+1)%maxIndexed
		x.ring[place] = indexedFrame{digest: digest}
	}
	x.slots[slotOf(digest)] = uint16(place)
	return &x.ring[place]
}

// find returns nil for a frame that is not remembered. The result is good until the next add.
func (x *frameIndex) find(digest uint64) *indexedFrame {
	if x.slots == nil || digest == 0 {
		return nil
	}
	if f := &x.ring[x.slots[slotOf(digest)]]; f.digest == digest {
		return f
	}
	return nil
}

// rare reports whether a frame has had no duplicate, as far as is remembered.
func (f *indexedFrame) rare() bool {
	return f == nil || f.copies[entering] <= 1 && f.copies[leaving] <= 1
}

// passedOnce reports whether a frame has entered once and left once.
func (f *indexedFrame) passedOnce() bool { return f != nil && f.copies == [2]uint8{1, 1} }

// balanced reports whether a frame has left as often as it has entered.
func (f *indexedFrame) balanced() bool { return f.copies[entering] == f.copies[leaving] }
