package dissect

import (
	"slices"
	"time"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// idle lets a time pass without packets.
func (r *Reader) idle(span time.Duration) {
	// The diagnosis counts from the first tick after a packet, so that tick has to come before the span.
	r.assembler.Idle(0)
	r.coverOvertime()
	r.assembler.Idle(span)
}

// coverOvertime tells the diagnosis which files cover more time than their packets do. Among several files, a wait is
// measured only as far as its own go. Files are idle only once they have all ended.
func (r *Reader) coverOvertime() {
	if r.files == nil || r.options.Live {
		return
	}
	inputs, offsets := r.files.Inputs(), r.Offsets()
	if !slices.ContainsFunc(inputs, func(in capture.Input) bool { return in.Until != 0 }) {
		return
	}
	r.assembler.Idle(0) // It tells of the last packet, which has to come first.
	r.assembler.Wait()
	for i, in := range inputs {
		if in.Until == 0 {
			continue
		}
		end := reassembly.Position{Input: i, Time: in.Until}
		if i < len(offsets) {
			end.Time += int64(offsets[i])
		}
		r.dissector.diagnosis.Reached(end)
	}
}
