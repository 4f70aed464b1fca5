package dissect

import (
	"context"
	"time"

	"dvsniff/capture"
	"dvsniff/dissect/internal/timeline/offset"
	"dvsniff/reassembly"
)

// knownDrops is a span of an input's own times in which it dropped packets.
type knownDrops struct {
	input       int
	from, until int64
}

// firstPass reads one file ahead of the analysis, and notes its drops. Segments may be nil. A file that cannot be read
// is left to the analysis to report.
func (r *Reader) firstPass(ctx context.Context, input int, segments *offset.Segments) (drops []knownDrops) {
	file := r.files.Again(input)
	defer file.Close()
	headers := reassembly.NewHeaderReader(r.options.Reassembly)
	var times inputTimes
	for packets := uint64(0); r.options.MaxPackets == 0 || packets < r.options.MaxPackets; {
		batch, err := file.Next(ctx)
		if err != nil {
			break
		}
		packets += uint64(len(batch.Packets))
		times.take(batch)
		if batch.Dropped > 0 {
			from, until := times.dropSpan(batch)
			if last := len(drops) - 1; last >= 0 && from <= drops[last].until+int64(time.Second) {
				from, drops = min(from, drops[last].from), drops[:last]
			}
			drops = append(drops, knownDrops{input, from, until})
		}
		if segments != nil {
			sampleSegments(batch, headers, segments, times.last)
		}
	}
	return drops
}

func sampleSegments(batch *capture.Batch, headers *reassembly.HeaderReader, segments *offset.Segments, last int64) {
	for i := range batch.Packets {
		at := batch.Packets[i].At.Time + int64(batch.Offset)
		if h := headers.Read(&batch.Packets[i]); h != nil {
			segments.Add(h, at)
		} else {
			segments.Cover(at)
		}
	}
	switch {
	case batch.Idle > 0 && last != 0:
		segments.Cover(last + int64(batch.Idle))
	case len(batch.Packets) > 0 && batch.Jump.Kind != capture.StrayTime:
		segments.Stepped(batch.Offset)
	}
}

// foreseeDrops tells the timeline of drops before the waits that they bear on come due.
func (r *Reader) foreseeDrops(drops []knownDrops) {
	for _, d := range drops {
		var moved int64
		if r.offsets != nil {
			moved = int64(r.offsets[d.input])
		}
		r.dissector.timeline.Dropped(d.input, d.from+moved, d.until+moved)
	}
}
