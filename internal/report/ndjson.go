package report

import (
	"encoding/json"
	"io"

	"dvsniff/dissect"
)

// NDJSON streams events, one JSON object to a line. The writer is expected to keep its first error, as a bufio.Writer
// does.
type NDJSON struct {
	encoder *json.Encoder
}

// NewNDJSON returns a stream that writes to w.
func NewNDJSON(w io.Writer) *NDJSON { return &NDJSON{newEncoder(w)} }

type event struct {
	Event string `json:"event"`
}

// Events returns the stream's input.
func (n *NDJSON) Events(frames bool) dissect.Events {
	events := dissect.Events{
		Finding: func(f *dissect.Finding) {
			n.write(struct {
				event
				*dissect.Finding
			}{event{"finding"}, f})
		},
		Scope: func(s *dissect.Scope) {
			n.write(struct {
				event
				*dissect.Scope
			}{event{"scope"}, s})
		},
		Connection: func(c *dissect.Connection) {
			n.write(struct {
				event
				*dissect.Connection
			}{event{"connection"}, c})
		},
		Overflow: func(o *dissect.Overflow) {
			n.write(struct {
				event
				*dissect.Overflow
			}{event{"overflow"}, o})
		},
	}
	if frames {
		events.Frame = func(f *dissect.Frame) {
			n.write(struct {
				event
				*dissect.Frame
			}{event{"frame"}, f})
		}
	}
	return events
}

func (n *NDJSON) write(line any) {
	_ = n.encoder.Encode(line) // Finish returns the writer's error.
}

// Finish writes the last line.
func (n *NDJSON) Finish(doc *Document) error {
	return n.encoder.Encode(struct {
		event
		SchemaVersion int `json:"schema_version"`
		Summary
		Tool   Tool            `json:"tool"`
		Inputs []dissect.Input `json:"inputs"`
	}{event{"summary"}, doc.SchemaVersion, doc.Summary, doc.Tool, doc.Inputs})
}
