package dissect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/offset"
)

// leastApart is the pause between two files that makes them captures of different times.
const leastApart = Time(5 * time.Second)

// Stretch is the time that one capture covers: a file, the files rotated from one recording, or several hosts' files of
// one time.
type Stretch struct {
	Inputs []string `json:"inputs"`
	First  Time     `json:"first"`
	Last   Time     `json:"last"`
}

func stretchesOf(coverage []timeline.Coverage, clocks offset.Clocks, names []string) (stretches []Stretch) {
	var order []int
	ends := map[int]Time{} // by group of clocks
	for i, c := range coverage {
		if c.Until != 0 {
			order, ends[clocks[i].Group] = append(order, i), max(ends[clocks[i].Group], Time(c.Until))
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(coverage[a].From, coverage[b].From) })
	for _, i := range order {
		if first := Time(coverage[i].From); len(stretches) == 0 || first-stretches[len(stretches)-1].Last >= leastApart {
			stretches = append(stretches, Stretch{First: first})
		}
		s := &stretches[len(stretches)-1]
		s.Inputs, s.Last = append(s.Inputs, names[i]), max(s.Last, ends[clocks[i].Group])
	}
	return stretches
}

// Stretches returns the separate captures among several files, oldest first. It is nil for one input and for pipes, and
// until Read or FindEnd has been called.
func (r *Reader) Stretches() []Stretch { return slices.Clone(r.stretches) }

// FindEnd reads ahead to the time of the last packet. It returns false for a pipe or an interface. Call it before Read.
func (r *Reader) FindEnd(ctx context.Context) (end Time, known bool) {
	if r.files == nil || !r.files.Rereadable() {
		return 0, false
	}
	if r.lookAhead(ctx); len(r.stretches) > 0 {
		return r.stretches[len(r.stretches)-1].Last, true
	}
	file := r.files.Again(0)
	defer file.Close()
	for packets := uint64(0); r.options.MaxPackets == 0 || packets < r.options.MaxPackets; {
		batch, err := file.Next(ctx)
		if err != nil {
			break // The analysis reports it.
		}
		taken := batch.Packets
		if limit := r.options.MaxPackets; limit > 0 {
			taken = taken[:min(uint64(len(taken)), limit-packets)]
		}
		if packets += uint64(len(taken)); len(taken) > 0 && batch.Jump.Kind != capture.StrayTime {
			end = max(end, Time(taken[len(taken)-1].At.Time+int64(batch.Offset)))
		}
	}
	return end, true
}
