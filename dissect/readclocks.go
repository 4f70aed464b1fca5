package dissect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/dissect/internal/offset"
	"dvsniff/reassembly"
)

// alignClocks looks through several files before they are analysed, and puts them on one timeline as far as their
// traffic allows. A file that cannot be read is left to the analysis to report.
func (r *Reader) alignClocks(ctx context.Context) {
	if r.files == nil || len(r.taken) < 2 || !r.files.Rereadable() {
		return
	}
	inputs := r.files.Inputs()
	survey, extents := offset.NewSurvey(len(inputs)), make([]offset.Extent, len(inputs))
	for _, alone := range smallestFirst(offset.Unrelated(len(inputs)).Groups(), inputs) {
		i := alone[0]
		segments := survey.Segments(i, inputs[i].Name)
		r.sampleSegments(ctx, i, segments)
		extents[i] = segments.Extent()
	}
	clocks := offset.Rotated(extents, survey)
	clocks.Align(survey)
	r.adopt(clocks)
}

func smallestFirst(groups [][]int, inputs []capture.Input) [][]int {
	size := func(group []int) (bytes int64) {
		for _, i := range group {
			bytes += inputs[i].Bytes
		}
		return bytes
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(size(a), size(b)) })
	return groups
}

func (r *Reader) sampleSegments(ctx context.Context, input int, segments *offset.Segments) {
	file := r.files.Again(input)
	defer file.Close()
	headers := reassembly.NewHeaderReader(r.options.Reassembly)
	for packets := uint64(0); r.options.MaxPackets == 0 || packets < r.options.MaxPackets; {
		batch, err := file.Next(ctx)
		if err != nil {
			return
		}
		packets += uint64(len(batch.Packets))
		for i := range batch.Packets {
			if h := headers.Read(&batch.Packets[i]); h != nil {
				segments.Add(h, batch.Packets[i].At.Time)
			}
		}
	}
}

func (r *Reader) adopt(clocks offset.Clocks) {
	r.options.Clocks = make([]Clock, len(clocks))
	for i, clock := range clocks {
		r.options.Clocks[i] = Clock(clock)
	}
	r.dissector.setClocks(r.options.Clocks)
	r.files.Align(offsetsOf(r.options.Clocks))
}

func offsetsOf(clocks []Clock) []time.Duration {
	offsets := make([]time.Duration, len(clocks))
	for i, clock := range clocks {
		offsets[i] = clock.Offset
	}
	return offsets
}

// Offsets returns what was added to each input's times, for capture.Files.Align.
func (r *Reader) Offsets() []time.Duration { return offsetsOf(r.options.Clocks) }

// describeClock says how an input's clock stands to that of the first one named.
func (r *Reader) describeClock(index int, input *Input) {
	if r.options.Clocks == nil {
		return
	}
	clock := r.options.Clocks[index]
	input.ClockUnrelated = clock.Group != 0 && input.Packets > 0
	if clock.Offset == 0 {
		return
	}
	input.ClockOffset, input.ClockUncertainty = MillisOf(clock.Offset), MillisOf(clock.Uncertainty)
	if clock.Group != 0 {
		input.ClockReference = r.options.Inputs[clock.Group]
	}
}
