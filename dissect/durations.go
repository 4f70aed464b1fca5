package dissect

import (
	"time"

	"dvsniff/dissect/internal/quantile"
)

// Durations summarises any number of durations in bounded memory. The zero value is empty.
type Durations struct{ sketch quantile.Sketch }

// Add counts a duration that is not negative.
func (d *Durations) Add(duration time.Duration) { d.sketch.Add(duration) }

// Merge adds all that other has counted. The two share nothing afterwards.
func (d *Durations) Merge(other *Durations) { d.sketch.Merge(&other.sketch) }

// Count returns how many were added.
func (d *Durations) Count() uint64 { return d.sketch.Count() }

// Spread returns their summary, or nil if there are none.
func (d *Durations) Spread() *Spread { return spreadOf(&d.sketch) }

func spreadOf(s *quantile.Sketch) *Spread {
	if s.Count() == 0 {
		return nil
	}
	return &Spread{Median: MillisOf(s.At(0.5)), P99: MillisOf(s.At(0.99)), Worst: MillisOf(s.Worst())}
}
