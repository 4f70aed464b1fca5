package offset

import (
	"cmp"
	"slices"
	"time"
)

// Limit is the largest offset that is believed. Files further apart may show the same job done twice.
const Limit = 10 * time.Minute

const (
	// minCalls must agree, since two hosts may each make one and the same call by chance. One segment is enough.
	minCalls   = 2
	maxDoubted = 2
	// timestampError allows for coarse timestamps, and for the time between the wire and the stamp.
	timestampError = time.Millisecond
	// Two clocks may drift apart by one part in driftRatio: 200 ppm, twice the tolerance of a cheap crystal.
	driftRatio = 5000
)

// bound is what one exchange says of an offset.
type bound struct {
	low, high time.Duration
	asked     int64
	relayed   bool
}

// estimate is an offset, and how far it may be wrong either way.
type estimate struct {
	offset, uncertainty time.Duration
}

// agree returns the offset that most of the bounds allow, if there is one.
func agree(bounds []bound) (estimate, bool) {
	agreed := largestOverlap(bounds)
	questions := map[int64]bool{}
	for _, b := range agreed {
		questions[b.asked] = true
	}
	if 2*len(agreed) <= len(bounds) || agreed[0].relayed && len(questions) < minCalls {
		return estimate{}, false
	}
	lows, highs, widths := make([]time.Duration, len(agreed)), make([]time.Duration, len(agreed)), make([]time.Duration, len(agreed))
	for i, b := range agreed {
		lows[i], highs[i], widths[i] = b.low, b.high, b.high-b.low
	}
	slices.Sort(lows)
	slices.Sort(highs)
	// Where packets were lost, two files may each have one of two equal answers. So the tightest bounds are not trusted.
	doubted := min((len(agreed)-1)/2, maxDoubted)
	low, high := lows[len(lows)-1-doubted], highs[doubted]
	if low > high {
		// The offset has drifted over at least this range, and at any moment is known to about one bound's width.
		slices.Sort(widths)
		margin := widths[len(widths)/2]
		low, high = high-margin, low+margin
	}
	switch {
	case low > Limit || high < -Limit:
		return estimate{}, false
	case low <= 0 && high >= 0: // Nothing shows a second clock.
		return estimate{0, max(-low, high)}, true
	}
	middle := (low + (high-low)/2).Round(time.Microsecond)
	return estimate{middle, max(middle-low, high-middle)}, true
}

// largestOverlap returns the most bounds that share an offset, given some drift. It is Marzullo's algorithm.
func largestOverlap(bounds []bound) []bound {
	if len(bounds) == 0 {
		return nil
	}
	byTime := func(a, b bound) int { return cmp.Compare(a.asked, b.asked) }
	span := time.Duration(slices.MaxFunc(bounds, byTime).asked - slices.MinFunc(bounds, byTime).asked)
	slack := timestampError + span/driftRatio/2

	lows, highs := make([]time.Duration, len(bounds)), make([]time.Duration, len(bounds))
	for i, b := range bounds {
		lows[i], highs[i] = b.low-slack, b.high+slack
	}
	slices.Sort(lows)
	slices.Sort(highs)
	var best time.Duration
	most, ended := 0, 0
	for i, low := range lows {
		for ended < i && highs[ended] < low {
			ended++
		}
		if open := i + 1 - ended; open > most {
			most, best = open, low
		}
	}
	return slices.DeleteFunc(slices.Clone(bounds), func(b bound) bool { return best < b.low-slack || best > b.high+slack })
}
