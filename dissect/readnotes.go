package dissect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dvsniff/capture"
)

const (
	dropPollInterval = 100 * time.Millisecond
	dropNoteSpacing  = 10 * time.Second
)

// dropNotes remembers which kernel drops have been reported.
type dropNotes struct {
	noted    []uint64 // by input
	nextPoll time.Time
}

// note reports something about the capture as a whole. Partial says that Diverge traffic may have gone unread.
func (r *Reader) note(rule RuleID, input string, partial bool, format string, args ...any) {
	r.findings.add(&Finding{
		Rule: rule, Severity: Note, Input: input, Partial: partial, Message: fmt.Sprintf(format, args...), Related: []Related{},
	})
}

// pollDrops reports an interface's drops while it runs, without a note for each burst.
func (r *Reader) pollDrops() {
	now := time.Now()
	if now.Before(r.drops.nextPoll) {
		return
	}
	pause := dropPollInterval
	if r.noteDrops(r.source.Inputs()) > 0 {
		pause = dropNoteSpacing
	}
	r.drops.nextPoll = now.Add(pause)
}

// noteDrops reports the kernel drops since the last such note, and returns their number.
func (r *Reader) noteDrops(inputs []capture.Input) (total uint64) {
	for i, input := range inputs {
		if input.Dropped <= r.drops.noted[i] {
			continue
		}
		fresh := input.Dropped - r.drops.noted[i]
		r.drops.noted[i], total = input.Dropped, total+fresh
		r.note(CaptureGap, input.Name, true,
			"the kernel dropped %d packets before they were captured; use a larger buffer (--ring-size, tcpdump -B), or capture less with --port or --host", fresh)
	}
	return total
}

// noteUnread says what was left of the inputs once they have ended.
func (r *Reader) noteUnread() {
	inputs := r.source.Inputs()
	r.noteDrops(inputs)
	spilled := 0
	for _, input := range inputs {
		if input.Damage != nil {
			r.noteDamage(input.Name, input.Damage)
		}
		if reasons := slices.Collect(input.Omissions.Reasons()); len(reasons) > 0 {
			r.note(InputTruncated, input.Name, true, "this file holds only part of what it was saved from: %s; check the original, if you still have it",
				strings.Join(reasons, ", and "))
		}
		if input.Spilled {
			spilled++
		}
	}
	if spilled > 0 {
		r.note(LimitReached, "", false, "too many compressed files overlap in time to unpack them all in memory, so %d went through temporary files; that cost time and disk space, but no packet", spilled)
	}
	if r.files != nil {
		for _, skipped := range r.files.Skipped() {
			r.note(InputSkipped, "", skipped.MayBeCapture, "skipped %s: %s", skipped.Path, skipped.Reason)
		}
	}
	switch {
	case r.progress == failed:
		r.note(InputTruncated, "", true, "reading failed after %d packets, so the rest was not checked", r.packets)
	case r.stoppedEarly():
		r.note(InputTruncated, "", true, "reading was stopped after %d packets, before the end of the input; let it run to the end to have the rest checked", r.packets)
	}
	r.noteUndecoded(r.assembler.Stats())
}

// stoppedEarly is never so for an interface or a pipe, which have no end of their own.
func (r *Reader) stoppedEarly() bool { return r.progress == stopped && !r.options.Live }

// Omissions says why a copy of the packets that were read lacks part of the inputs, whatever Options.Ignore has. Call it
// after Read.
func (r *Reader) Omissions() (omissions capture.Omissions) {
	for _, input := range r.source.Inputs() {
		omissions |= input.Omissions
		if input.Damage != nil {
			omissions |= capture.InputDamaged
		}
	}
	if r.files != nil && slices.ContainsFunc(r.files.Skipped(), func(s capture.Skipped) bool { return s.MayBeCapture }) {
		omissions |= capture.FileSkipped
	}
	switch {
	case r.progress == failed:
		omissions |= capture.ReadingFailed
	case r.stoppedEarly():
		omissions |= capture.ReadingStopped
	}
	return omissions
}

func (r *Reader) noteDamage(input string, d *capture.Damage) {
	text := strings.TrimSuffix(d.Reason, ".")
	if d.Advice != "" {
		text += "; " + d.Advice
	}
	r.note(InputTruncated, input, true, "nothing after packet %d was read: %s", d.AfterPacket, text)
	if d.OverLimit {
		r.note(LimitReached, input, true, "a record claims more than %d MiB, which no capture tool writes", capture.MaxRecord>>20)
	}
}
