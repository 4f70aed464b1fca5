package view

import (
	"encoding/hex"
	"fmt"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// FrameWords gives the scope and the meaning of a frame in a listing.
func FrameWords(f *dissect.Frame) (scope, meaning string) {
	scope, meaning = "-", f.Meaning
	if f.Scope != nil {
		scope = fmt.Sprint(*f.Scope)
	}
	channel := f.Channel
	if f.Inner != nil {
		channel = f.Inner.Channel
	}
	if channel != nil {
		meaning += fmt.Sprintf(", channel %d", *channel)
	}
	if f.Cut {
		meaning += " (partly captured)"
	}
	return scope, meaning
}

// PayloadLines shows JSON as it is, and anything else as a hex dump.
func PayloadLines(p *dissect.Payload) []string {
	switch {
	case p == nil:
		return nil
	case p.JSON != nil && p.Tag != nil:
		return []string{fmt.Sprintf("[%d] %s", *p.Tag, p.JSON)}
	case p.JSON != nil:
		return []string{string(p.JSON)}
	}
	raw, _ := hex.DecodeString(p.Hex) // The dissector encoded it.
	lines := strings.Split(strings.TrimSuffix(hex.Dump(raw), "\n"), "\n")
	if p.Omitted > 0 {
		lines = append(lines, "... "+words.Count(uint64(p.Omitted), "more byte"))
	}
	return lines
}

// FrameRows returns the titles, and a row for each listed frame with the lines of its payload under it.
func FrameRows(doc *report.Document) []Row {
	frames := []Row{{Tone: Quiet, Cells: []string{"PACKET", "TIME (UTC)", "CONN", "DIRECTION", "SCOPE", "BYTES", "MEANING"}}}
	for _, f := range doc.Frames {
		scope, meaning := FrameWords(f)
		r := Row{Tone: Plain, Cells: []string{Packet(doc, f.Input, f.Packet), words.TimeOfDay(f.Time), fmt.Sprint(f.Connection), string(f.From + " > " + f.To), scope, fmt.Sprint(f.Bytes), meaning}}
		for _, rule := range f.Findings {
			r.Tone, r.Cells[6] = Bad, r.Cells[6]+" ["+string(rule)+"]"
		}
		frames = append(frames, r)
		for _, line := range PayloadLines(f.Payload) {
			frames = append(frames, Row{Tone: Quiet, Cells: []string{line}})
		}
	}
	return frames
}
