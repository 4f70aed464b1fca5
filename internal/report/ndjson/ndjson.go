// Package ndjson streams events, one JSON object to a line.
package ndjson

import (
	"encoding/json"
	"io"
	"reflect"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

type writer struct {
	encoder *json.Encoder
	frames  bool
	// told has each problem as it was last written.
	told map[int]*dissect.Problem
}

// New returns a writer of the format.
func New(w io.Writer, settings report.Settings) report.Writer {
	return &writer{report.NewJSONEncoder(w), settings.Frames, map[int]*dissect.Problem{}}
}

type event struct {
	Event string `json:"event"`
}

// Events returns the stream's input.
func (n *writer) Events() dissect.Events {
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
		ProblemBegan: func(p *dissect.Problem) { n.problem("began", p) },
		ProblemEnded: func(p *dissect.Problem) { n.problem("ended", p) },
		Acceptor: func(a *dissect.AcceptorChange) {
			n.write(struct {
				event
				*dissect.AcceptorChange
			}{event{"acceptor"}, a})
		},
		Overflow: func(o *dissect.Overflow) {
			n.write(struct {
				event
				*dissect.Overflow
			}{event{"overflow"}, o})
		},
	}
	if n.frames {
		events.Frame = func(f *dissect.Frame) {
			n.write(struct {
				event
				*dissect.Frame
			}{event{"frame"}, f})
		}
	}
	return events
}

func (n *writer) problem(phase string, p *dissect.Problem) {
	n.told[p.ID] = p
	n.write(struct {
		event
		Phase string `json:"phase"`
		*dissect.Problem
	}{event{"problem"}, phase, p})
}

func (n *writer) write(line any) {
	_ = n.encoder.Encode(line) // Finish returns the writer's error.
}

// Finish writes the problems whose figures have moved since they were told, and the last line.
func (n *writer) Finish(doc *report.Document) error {
	for _, p := range doc.Problems {
		// Events have no history. One span only repeats the problem's own figures, and is not worth another line.
		bare := *p
		bare.Spans, bare.InWindow, bare.Victims = nil, nil, nil
		if len(p.Spans) > 1 || !reflect.DeepEqual(&bare, n.told[p.ID]) {
			n.problem("final", p)
		}
	}
	return n.encoder.Encode(struct {
		event
		SchemaVersion int `json:"schema_version"`
		report.Summary
		Tool    report.Tool     `json:"tool"`
		Command *report.Command `json:"command,omitempty"`
		Inputs  []dissect.Input `json:"inputs"`
	}{event{"summary"}, doc.SchemaVersion, doc.Summary, doc.Tool, doc.Command, doc.Inputs})
}
