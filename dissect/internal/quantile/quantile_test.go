package quantile

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestSketchAgreesWithSorting(t *testing.T) {
	for count, tolerance := range map[int]float64{1: 0, 200: 0, 300: 0.008, 100_000: 0.008} {
		var s, part Sketch
		rng, all := rand.New(rand.NewPCG(1, 1)), make([]time.Duration, count)
		for i := range all {
			all[i] = time.Duration(rng.Int64N(1 << (10 + rng.IntN(30))))
			[]*Sketch{&s, &part}[i%2].Add(all[i])
		}
		s.Merge(&part)
		slices.Sort(all)
		for _, percent := range []int{50, 99} {
			got, want := s.At(float64(percent)/100), all[(count*percent+99)/100-1]
			if got > want || float64(want-got) > tolerance*float64(want) {
				t.Errorf("of %d, percentile %d is %v, want %v", count, percent, got, want)
			}
		}
		if s.Worst() != all[count-1] || s.Count() != uint64(count) || len(s.exact) > exactValues {
			t.Errorf("of %d, the worst is %v, and %d values are kept", count, s.Worst(), len(s.exact))
		}
	}
}
