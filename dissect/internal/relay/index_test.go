package relay

import (
	"math/rand/v2"
	"testing"
)

func TestTheIndexCountsLikeAMap(t *testing.T) {
	var x looseIndex
	e, want, rng := &End{serial: 1}, map[uint64]uint32{}, rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		key := mix(rng.Uint64N(2000), 0) | 1
		if want[key] > 0 && rng.IntN(3) > 0 {
			x.remove(key, entering, e)
			want[key]--
		} else {
			x.add(key, entering, e)
			want[key]++
		}
		if got := x.holders(key)[entering].copies; got != want[key] {
			t.Fatalf("%d copies, want %d", got, want[key])
		}
	}
}
