package dissect

import (
	"time"

	"dvsniff/capture"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

// maxJumpNotes is how many jumps of one kind get a note each.
const maxJumpNotes = 3

// inputTimes is how far the Reader has got in one input.
type inputTimes struct {
	offset time.Duration // of its latest batch
	packet uint64        // the number of its latest packet
	// These are on the timeline.
	first, previous, last int64
	counted               int64 // when it last counted drops that it did not place
}

// take moves on to the end of a batch.
func (t *inputTimes) take(batch *capture.Batch) {
	for _, p := range batch.Packets[max(0, len(batch.Packets)-2):] {
		t.previous, t.last, t.packet = t.last, p.At.Time+int64(batch.Offset), p.At.Packet
	}
	if t.first == 0 && len(batch.Packets) > 0 {
		t.first = batch.Packets[0].At.Time + int64(batch.Offset)
	}
}

// dropSpan returns when the drops of the latest batch may have happened.
func (t *inputTimes) dropSpan(batch *capture.Batch) (from, until int64) {
	if batch.DroppedEarlier {
		from, t.counted = max(t.first, t.counted), t.last
		return min(from, t.last), t.last
	}
	return min(max(t.first, t.previous), t.last), t.last
}

func inputOf(batch *capture.Batch) int {
	if len(batch.Packets) > 0 {
		return batch.Packets[0].At.Input
	}
	return batch.Input
}

// tellTimeline passes on what a batch says beside its packets. It comes before them.
func (r *Reader) tellTimeline(batch *capture.Batch) {
	input, d := inputOf(batch), r.dissector
	if len(batch.Packets) == 0 && batch.Dropped == 0 {
		return
	}
	t := &r.times[input]
	if len(batch.Packets) > 0 && batch.Offset != t.offset {
		r.assembler.Wait()
		// A hook may have given the first packets the number of an earlier one.
		t.offset = batch.Offset
		d.corrections.Set(input, max(batch.Packets[0].At.Packet, t.packet+1), batch.Offset)
	}
	if batch.Jump.Kind != capture.NoJump {
		r.assembler.Wait()
		at := batch.Packets[0].At
		at.Time += int64(batch.Offset)
		r.jumped(batch.Jump, t.last, at)
	}
	t.take(batch)
	if batch.Dropped > 0 {
		r.assembler.Wait()
		from, until := t.dropSpan(batch)
		d.timeline.Dropped(input, from, until)
	}
}

func (r *Reader) jumped(jump capture.Jump, before int64, at reassembly.Position) {
	d := r.dissector
	switch jump.Kind {
	case capture.PossibleStep:
		d.timeline.Mistimed(at.Input, before, at.Time)
	case capture.Restart:
		d.timeline.Interrupted(at.Input, before)
	}
	if r.jumpNotes[jump.Kind]++; r.jumpNotes[jump.Kind] <= maxJumpNotes {
		d.emit(d.finding(ClockJump, at, words.Jump(jump, r.jumpNotes[jump.Kind] == maxJumpNotes)))
	}
}

// Correction returns a function that tells what was added to the time of any packet so far, to put it on the timeline.
// That function may be used on any goroutine. It is nil if no time was changed.
func (r *Reader) Correction() func(reassembly.Position) time.Duration {
	if r.dissector.corrections.None() {
		return nil
	}
	return r.dissector.corrections.Snapshot().Of
}
