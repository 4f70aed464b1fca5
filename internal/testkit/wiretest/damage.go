package wiretest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// Resegment joins runs of data from one sender and cuts them anew, into pieces of up to largest bytes.
func Resegment(rng *rand.Rand, segments []Segment, largest int) []Segment {
	var out []Segment
	for i := 0; i < len(segments); {
		run := segments[i]
		for i++; i < len(segments) && continues(&run, &segments[i]) && rng.IntN(4) > 0; i++ {
			run.Payload = slices.Concat(run.Payload, segments[i].Payload)
		}
		for rest := run.Payload; ; {
			n := min(len(rest), 1+rng.IntN(largest))
			run.Payload, rest = rest[:n], rest[n:]
			out = append(out, run)
			run.Seq += uint32(n)
			if len(rest) == 0 {
				break
			}
		}
	}
	return out
}

func continues(run, next *Segment) bool {
	return len(run.Payload) > 0 && len(next.Payload) > 0 && run.Src == next.Src && run.Dst == next.Dst &&
		run.Ack == next.Ack && run.Seq+uint32(len(run.Payload)) == next.Seq
}

// Duplicate repeats about one segment in every n a little later, whole or in part.
func Duplicate(rng *rand.Rand, segments []Segment, n int) []Segment {
	out := slices.Clone(segments)
	for i := len(segments) - 1; i >= 0; i-- {
		if rng.IntN(n) > 0 {
			continue
		}
		again := segments[i]
		if len(again.Payload) > 1 && rng.IntN(2) == 0 {
			skipped := rng.IntN(len(again.Payload))
			again.Seq, again.Payload = again.Seq+uint32(skipped), again.Payload[skipped:]
		}
		out = slices.Insert(out, min(len(out), i+1+rng.IntN(4)), again)
	}
	return out
}

// Reorder moves about one segment in every n by up to reach places.
func Reorder(rng *rand.Rand, segments []Segment, n, reach int) []Segment {
	out := slices.Clone(segments)
	for i := len(out) - 1; i >= 0; i-- {
		if rng.IntN(n) == 0 {
			moved, to := out[i], min(len(out)-1, i+1+rng.IntN(reach))
			copy(out[i:], out[i+1:to+1])
			out[to] = moved
		}
	}
	return out
}

// Lose drops about one burst of up to burst segments in every n segments.
func Lose(rng *rand.Rand, segments []Segment, n, burst int) []Segment {
	var out []Segment
	for i := 0; i < len(segments); i++ {
		if rng.IntN(n) == 0 {
			i += rng.IntN(burst)
		} else {
			out = append(out, segments[i])
		}
	}
	return out
}

// Snap applies a snap length.
func Snap(segments []Segment, length int) []Segment {
	out := slices.Clone(segments)
	for i := range out {
		out[i].Snap = length
	}
	return out
}

// Retime stamps the segments in the order in which they stand, as one capturing host does.
func Retime(segments []Segment) []Segment {
	out := slices.Clone(segments)
	for i := range out {
		out[i].Time = Start + int64(i)*int64(Step)
	}
	return out
}

// Lag has the segments from one address reach the capture late, and be stamped so.
func Lag(segments []Segment, from string, by time.Duration) []Segment {
	out := slices.Clone(segments)
	for i := range out {
		if out[i].Src.String() == from {
			out[i].Time += int64(by)
		}
	}
	slices.SortStableFunc(out, func(a, b Segment) int { return cmp.Compare(a.Time, b.Time) })
	return out
}

// Misdate moves the times of the segments from one index up to another, as a step of the clock or a stray time does.
func Misdate(segments []Segment, from, until int, by time.Duration) []Segment {
	out := slices.Clone(segments)
	for i := from; i < min(until, len(out)); i++ {
		out[i].Time += int64(by)
	}
	return out
}
