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
	scope, meaning := frameWords(f)
	var findings, input string
	for _, rule := range f.Findings {
		findings += "  [" + string(rule) + "]"
	}
	if t.SeveralInputs {
		input = "  " + f.Input
	}
	columns := fmt.Sprintf(frameFormat, f.Packet, timeOfDay(f.Time), f.Connection, f.From+" > "+f.To, scope, f.Bytes)
	t.line(t.paint(plain, columns+meaning), t.paint(red, findings), t.paint(dim, input))
	for _, line := range payloadLines(f.Payload) {
		t.line("         ", t.paint(dim, line))
	}
}

func payloadLines(p *dissect.Payload) []string {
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
		lines = append(lines, "... "+count(uint64(p.Omitted), "more byte"))
	}
	return lines
}
