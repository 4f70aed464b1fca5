package report

import (
	"encoding/hex"
	"fmt"
	"strings"

	"dvsniff/dissect"
)

const frameFormat = "%7v  %-15s  %4v  %-21s  %5s  %7v  "

func (t *Text) frameHeader() {
	t.line(t.paint(dim, fmt.Sprintf(frameFormat, "PACKET", "TIME (UTC)", "CONN", "DIRECTION", "SCOPE", "BYTES")+"MEANING"))
}

// frame writes one line of a frame listing, and the payload under it if there is one.
func (t *Text) frame(f *dissect.Frame) {
	scope, meaning := "-", f.Meaning
	if f.Scope != nil {
		scope = fmt.Sprint(*f.Scope)
	}
	switch {
	case f.Inner != nil && f.Inner.Channel != nil:
		meaning += fmt.Sprintf(", channel %d", *f.Inner.Channel)
	case f.Inner == nil && f.Channel != nil:
		meaning += fmt.Sprintf(", channel %d", *f.Channel)
	}
	if f.Cut {
		meaning += " (partly captured)"
	}
	var findings, input string
	for _, rule := range f.Findings {
		findings += "  [" + string(rule) + "]"
	}
	if t.SeveralInputs {
		input = "  " + f.Input
	}
	columns := fmt.Sprintf(frameFormat, f.Packet, timeOfDay(f.Time), f.Connection, f.From+" > "+f.To, scope, f.Bytes)
	t.line(t.paint(plain, columns+meaning), t.paint(red, findings), t.paint(dim, input))
	if f.Payload != nil {
		t.payload(f.Payload)
	}
}

func (t *Text) payload(p *dissect.Payload) {
	const indent = "         "
	if p.JSON != nil {
		tag := ""
		if p.Tag != nil {
			tag = fmt.Sprintf("[%d] ", *p.Tag)
		}
		t.line(indent, t.paint(dim, tag+string(p.JSON)))
		return
	}
	raw, _ := hex.DecodeString(p.Hex) // The dissector encoded it.
	for line := range strings.Lines(hex.Dump(raw)) {
		t.line(indent, t.paint(dim, strings.TrimSuffix(line, "\n")))
	}
	if p.Omitted > 0 {
		t.line(indent, t.paint(dim, "... "+count(uint64(p.Omitted), "more byte")))
	}
}
