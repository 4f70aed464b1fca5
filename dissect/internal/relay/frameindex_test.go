package relay

import (
	"math"
	"math/rand/v2"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/relay/compare"
)

// nthRecord returns a distinctive frame. The first indexSlots of them have a slot each.
func nthRecord(n int) *compare.Record {
	return &compare.Record{Frame: model.Frame{Size: codec.HeaderSize + 64, Digest: uint64(n)<<1 | 1}}
}

func TestTheIndexRemembersTheLatestFramesAndNoOthers(t *testing.T) {
	var x frameIndex
	const frames = maxIndexed + 100
	for i := range frames {
		x.add(nthRecord(i), entering, nil)
		if i%2 == 0 {
			x.add(nthRecord(i), leaving, nil)
		}
	}
	for i := range frames + 100 {
		found, want := x.find(nthRecord(i).Digest), i >= frames-maxIndexed && i < frames
		if (found != nil) != want || want && found.copies != [2]uint8{1, uint8(1 - i%2)} {
			t.Fatalf("frame %d: %+v, want remembered: %t", i, found, want)
		}
	}
	if found := x.find(nthRecord(frames - 1 + indexSlots).Digest); found != nil {
		t.Errorf("another frame of the same slot is found: %+v", found)
	}
}

func TestTheIndexCountsLikeAMap(t *testing.T) {
	var x frameIndex
	want, rng := map[int][2]int{}, rand.New(rand.NewPCG(1, 1))
	for range 30_000 {
		n, w := rng.IntN(1+rng.IntN(200)), way(rng.IntN(2))
		x.add(nthRecord(n), w, nil)
		copies := want[n]
		copies[w] = min(copies[w]+1, math.MaxUint8)
		want[n] = copies
		f := x.find(nthRecord(n).Digest)
		if int(f.copies[entering]) != copies[entering] || int(f.copies[leaving]) != copies[leaving] ||
			f.rare() != (max(copies[entering], copies[leaving]) == 1) || f.passedOnce() != (copies == [2]int{1, 1}) {
			t.Fatalf("frame %d: %+v, want the copies %v", n, f, copies)
		}
	}
}
