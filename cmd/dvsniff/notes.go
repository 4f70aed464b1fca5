package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dvsniff/capture"
	"dvsniff/dissect"
	"dvsniff/internal/report"
)

// note reports something about the capture as a whole. Partial says that Diverge traffic may have gone unread.
func (a *analysis) note(rule dissect.RuleID, input string, partial bool, format string, args ...any) {
	a.outputs.recorder.Finding(&dissect.Finding{
		Rule: rule, Severity: dissect.Note, Input: input, Partial: partial, Message: fmt.Sprintf(format, args...), Related: []dissect.Related{},
	})
}

// noteDrops reports the kernel drops since the last such note.
func (a *analysis) noteDrops(inputs []capture.Input) {
	for i, input := range inputs {
		if fresh := input.Dropped - a.notedDrops[i]; input.Dropped > a.notedDrops[i] {
			a.notedDrops[i] = input.Dropped
			a.note(dissect.CaptureGap, input.Name, true,
				"the kernel dropped %d packets before they were captured; use a larger buffer (--ring-size, tcpdump -B), or capture less with --port or --host", fresh)
		}
	}
}

// noteUnread says what was left of the inputs once they have ended.
func (a *analysis) noteUnread(inputs []capture.Input, undecoded map[string]uint64) {
	a.noteDrops(inputs)
	for _, input := range inputs {
		if d := input.Damage; d != nil {
			a.note(dissect.InputTruncated, input.Name, true,
				"nothing after packet %d was read: %s; check that the disk was not full and that the copy is complete", d.AfterPacket, strings.TrimSuffix(d.Reason, "."))
			if d.OverLimit {
				a.note(dissect.LimitReached, input.Name, true, "a record claims more than %d MiB, which no capture tool writes", capture.MaxRecord>>20)
			}
		}
	}
	if a.files != nil {
		for _, skipped := range a.files.Skipped() {
			a.note(dissect.InputSkipped, "", false, "skipped %s", skipped)
		}
		if a.stoppedEarly && !a.streaming {
			a.note(dissect.InputTruncated, "", true, "reading was stopped after %d packets, before the end of the input; let it run to the end to have the rest checked", a.packets)
		}
	}
	if len(undecoded) > 0 {
		var reasons []string
		for _, reason := range slices.Sorted(maps.Keys(undecoded)) {
			reasons = append(reasons, fmt.Sprintf("%d %s", undecoded[reason], reason))
		}
		a.note(dissect.PacketsUndecoded, "", false,
			"some packets could not be placed in a TCP stream (%s); if they may hold Diverge, capture whole packets on one of the two hosts, with tcpdump -s 0", strings.Join(reasons, ", "))
	}
}

func inputRecords(inputs []capture.Input) []report.Input {
	records := make([]report.Input, len(inputs))
	for i, in := range inputs {
		records[i] = report.Input{
			Name: in.Name, Format: in.Format, Compression: in.Compression, Bytes: in.Bytes, Packets: in.Packets,
			First: dissect.Time(in.First), Last: dissect.Time(in.Last), SHA256: in.SHA256, KernelDrops: in.Dropped, Truncated: in.Damage != nil,
		}
	}
	return records
}
