package report

import (
	"math"

	"dvsniff/dissect"
)

// Clocks has what to add to the times of each input that is on another clock than the first. A record's times are
// those of its own file, so they go through Common before they are compared.
type Clocks map[string]dissect.Time

// ClocksOf returns nil if the inputs are on one clock.
func ClocksOf(inputs []dissect.Input) Clocks {
	var c Clocks
	for _, input := range inputs {
		if input.ClockOffset == 0 {
			continue
		}
		if c == nil {
			c = Clocks{}
		}
		c[input.Name] = dissect.Time(math.Round(float64(input.ClockOffset) * 1e6))
	}
	return c
}

// Common returns a time of an input as the first input would have it.
func (c Clocks) Common(input string, t dissect.Time) dissect.Time { return t + c[input] }
