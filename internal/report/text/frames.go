package text

import (
	"fmt"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

const frameFormat = "%7v  %-15s  %4v  %-21s  %5s  %7v  "

func (t *terminal) frameHeader() {
	t.line(t.paint(view.Quiet, fmt.Sprintf(frameFormat, "PACKET", "TIME (UTC)", "CONN", "DIRECTION", "SCOPE", "BYTES")+"MEANING"))
}

// frame writes one line of a frame listing, and the payload under it if there is one.
func (t *terminal) frame(f *dissect.Frame) {
	scope, meaning := view.FrameWords(f)
	var findings, input string
	for _, rule := range f.Findings {
		findings += "  [" + string(rule) + "]"
	}
	if f.Input != t.onlyInput {
		input = "  " + f.Input
	}
	columns := fmt.Sprintf(frameFormat, f.Packet, words.TimeOfDay(f.Time), f.Connection, f.From+" > "+f.To, scope, f.Bytes)
	t.line(t.paint(view.Plain, columns+meaning), t.paint(view.Bad, findings), t.paint(view.Quiet, input))
	for _, line := range view.PayloadLines(f.Payload) {
		t.line("         ", t.paint(view.Quiet, line))
	}
}

func (t *terminal) frames(doc *report.Document) {
	if len(doc.Frames) > 0 {
		t.frameHeader()
		for _, f := range doc.Frames {
			t.frame(f)
		}
		t.more("", doc.FramesOmitted, "frame")
		t.line()
	}
}
