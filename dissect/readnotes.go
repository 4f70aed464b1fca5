package dissect

import (
	"fmt"
	"maps"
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
	for _, input := range inputs {
		if d := input.Damage; d != nil {
			r.note(InputTruncated, input.Name, true,
				"nothing after packet %d was read: %s; check that the disk was not full and that the copy is complete", d.AfterPacket, strings.TrimSuffix(d.Reason, "."))
			if d.OverLimit {
				r.note(LimitReached, input.Name, true, "a record claims more than %d MiB, which no capture tool writes", capture.MaxRecord>>20)
			}
		}
	}
	if r.files != nil {
		for _, skipped := range r.files.Skipped() {
			r.note(InputSkipped, "", false, "skipped %s", skipped)
		}
	}
	switch {
	case r.progress == failed:
		r.note(InputTruncated, "", true, "reading failed after %d packets, so the rest was not checked", r.packets)
	case r.progress == stopped && !r.options.Live:
		r.note(InputTruncated, "", true, "reading was stopped after %d packets, before the end of the input; let it run to the end to have the rest checked", r.packets)
	}
	r.noteUndecoded(r.assembler.Stats().Undecoded)
}

func (r *Reader) noteUndecoded(undecoded map[string]uint64) {
	if len(undecoded) == 0 {
		return
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(undecoded)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", undecoded[reason], reason))
	}
	r.note(PacketsUndecoded, "", false,
		"some packets could not be placed in a TCP stream (%s); if they may hold Diverge, capture whole packets on one of the two hosts, with tcpdump -s 0", strings.Join(reasons, ", "))
}
