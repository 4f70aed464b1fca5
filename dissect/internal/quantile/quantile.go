// Package quantile summarises any number of durations in bounded memory.
package quantile

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// exactValues is how many durations are kept as they are.
	exactValues = 256
	firstValues = 8 // room that is made at once
	// With 1<<binBits bins for each doubling, a quantile of more is at most 0.8% too low.
	binBits = 7
)

// Sketch counts durations that are not negative. The zero value is empty.
type Sketch struct {
	exact   []time.Duration // until there are too many
	octaves []*octave       // from then on; nil where nothing fell
	total   uint64
	worst   time.Duration
}

type octave [1 << binBits]bin

type bin struct {
	count uint64
	least time.Duration
}

// Add counts one duration.
func (s *Sketch) Add(d time.Duration) {
	d = max(d, 0)
	s.total++
	s.worst = max(s.worst, d)
	if s.octaves == nil && len(s.exact) < exactValues {
		if s.exact == nil {
			s.exact = make([]time.Duration, 0, firstValues)
		}
		s.exact = append(s.exact, d)
		return
	}
	s.addToBin(d, 1)
}

func (s *Sketch) addToBin(d time.Duration, count uint64) {
	level := max(0, bits.Len64(uint64(d))-binBits)
	if level >= len(s.octaves) || s.octaves[level] == nil {
		s.addOctave(level)
	}
	b := &s.octaves[level][d>>(max(0, level-1)&63)&(1<<binBits-1)]
	if b.count == 0 || d < b.least {
		b.least = d
	}
	b.count += count
}

// addOctave also moves the exact values to their bins, the first time.
func (s *Sketch) addOctave(level int) {
	for len(s.octaves) <= level {
		s.octaves = append(s.octaves, nil)
	}
	s.octaves[level] = new(octave)
	exact := s.exact
	s.exact = nil
	for _, earlier := range exact {
		s.addToBin(earlier, 1)
	}
}

// Merge adds all that other has counted. The two share nothing afterwards.
func (s *Sketch) Merge(other *Sketch) {
	for _, d := range other.exact {
		s.Add(d)
	}
	for b := range other.bins {
		s.total += b.count
		s.addToBin(b.least, b.count)
	}
	s.worst = max(s.worst, other.worst)
}

// bins yields those that are in use, in rising order.
func (s *Sketch) bins(yield func(bin) bool) {
	for _, o := range s.octaves {
		for i := 0; o != nil && i < len(o); i++ {
			if o[i].count > 0 && !yield(o[i]) {
				return
			}
		}
	}
}

// Count returns how many durations were added.
func (s *Sketch) Count() uint64 { return s.total }

// Worst returns the longest duration, exactly.
func (s *Sketch) Worst() time.Duration { return s.worst }

// At returns the quantile q, from 0 to 1, by nearest rank.
func (s *Sketch) At(q float64) time.Duration {
	rank := max(1, uint64(math.Ceil(q*float64(s.total))))
	if len(s.exact) > 0 {
		slices.Sort(s.exact)
		return s.exact[rank-1]
	}
	var seen uint64
	for b := range s.bins {
		seen += b.count
		if seen >= rank {
			return b.least
		}
	}
	return 0
}
