package reassembly

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDirectoryKeepsTheNewestUnderEachKey(t *testing.T) {
	for seed := range uint64(60) {
		rng, d := rand.New(rand.NewPCG(seed, 0)), newDirectory()
		d.seed = rng.Uint64()
		want := make([][]*connection, 1+seed*3) // by key, newest first
		for step := range 1000 {
			i := rng.IntN(len(want))
			switch key, listed := indexKey(i+1), want[i]; {
			case rng.IntN(3) > 0:
				c := new(connection)
				d.add(key, c)
				want[i] = slices.Insert(listed, 0, c)[:min(len(listed)+1, maxListed)]
			case len(listed) > 0:
				gone := rng.IntN(len(listed))
				d.remove(key, listed[gone])
				want[i] = slices.Delete(listed, gone, gone+1)
			default:
				d.remove(key, new(connection))
			}
			used := 0
			for i, listed := range want {
				var padded [maxListed]*connection
				used += copy(padded[:], listed)
				if d.under(indexKey(i+1)) != padded {
					t.Fatalf("seed %d, step %d: key %d has the wrong connections", seed, step, i+1)
				}
			}
			if d.used != used {
				t.Fatalf("seed %d, step %d: %d entries are counted, want %d", seed, step, d.used, used)
			}
		}
	}
}
