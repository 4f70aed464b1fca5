// Package quantile summarises any number of durations in bounded memory.
package quantile

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// exactValues is how many distinct durations are kept as they are.
	exactValues = 256
	// significantBits makes later durations at most 0.8% too low.
	significantBits = 8
)

// Sketch counts durations that are not negative. The zero value is empty.
type Sketch struct {
	counts map[time.Duration]uint64
	total  uint64
	worst  time.Duration
}

// Add counts one duration.
func (s *Sketch) Add(d time.Duration) {
	if s.counts == nil {
		s.counts = map[time.Duration]uint64{}
	}
	s.total++
	s.worst = max(s.worst, d)
	if len(s.counts) >= exactValues {
		shift := max(0, bits.Len64(uint64(d))-significantBits)
		d = d >> shift << shift
	}
	s.counts[d]++
}

// Count returns how many durations were added.
func (s *Sketch) Count() uint64 { return s.total }

// Worst returns the longest duration, exactly.
func (s *Sketch) Worst() time.Duration { return s.worst }

// At returns the quantile q, from 0 to 1, by nearest rank.
func (s *Sketch) At(q float64) time.Duration {
	rank := uint64(math.Ceil(q * float64(s.total)))
	var seen uint64
	for _, d := range slices.Sorted(maps.Keys(s.counts)) {
		if seen += s.counts[d]; seen >= rank {
			return d
		}
	}
	return 0
}
