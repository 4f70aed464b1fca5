// Package ndjson streams events, one JSON object to a line.
package ndjson

import (
	"cmp"
	"io"
	"reflect"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/encode"
)

type writer struct {
	w       io.Writer
	encoder encode.Encoder
	line    []byte // the last one, for its capacity
	err     error  // the first
	frames  bool
	// told has each problem as it was last written.
	told map[int]*dissect.Problem
}

// New returns a writer of the format.
func New(w io.Writer, settings report.Settings) report.Writer {
	return &writer{w: w, frames: settings.Frames, told: map[int]*dissect.Problem{}}
}

type event struct {
	Event string `json:"event"`
}

// Events returns the stream's input.
func (n *writer) Events() dissect.Events {
	events := dissect.Events{
		Finding:      func(f *dissect.Finding) { record(n, "finding", f, n.encoder.Finding) },
		Scope:        func(s *dissect.Scope) { record(n, "scope", s, n.encoder.Scope) },
		Connection:   func(c *dissect.Connection) { record(n, "connection", c, n.encoder.Connection) },
		ProblemBegan: func(p *dissect.Problem) { n.problem("began", p) },
		ProblemEnded: func(p *dissect.Problem) { n.problem("ended", p) },
		Acceptor: func(a *dissect.AcceptorChange) {
			n.write(struct {
				event
				*dissect.AcceptorChange
			}{event{"acceptor"}, a})
		},
		Overflow: func(o *dissect.Overflow) { record(n, "overflow", o, n.encoder.Overflow) },
	}
	if n.frames {
		events.Frame = func(f *dissect.Frame) { record(n, "frame", f, n.encoder.Frame) }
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

// record writes an event that has the members of a record. Each kind has one that is never left out.
func record[T any](n *writer, name string, r T, appendRecord func([]byte, T) []byte) {
	line := append(append(append(n.line[:0], `{"event":"`...), name...), '"')
	brace := len(line)
	line = appendRecord(line, r)
	line[brace] = ','
	n.put(line)
}

func (n *writer) write(value any) { n.put(n.encoder.Value(n.line[:0], value)) }

// put writes a line in one call, since a full output drops whole writes. It leaves out one that could not be encoded.
func (n *writer) put(line []byte) {
	line = append(line, '\n')
	n.line = line
	if err := n.encoder.Err; err != nil {
		n.err, n.encoder.Err = cmp.Or(n.err, err), nil
	} else if _, err := n.w.Write(n.line); n.err == nil {
		n.err = err
	}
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
	n.write(struct {
		event
		SchemaVersion int `json:"schema_version"`
		report.Summary
		Tool    report.Tool     `json:"tool"`
		Command *report.Command `json:"command,omitempty"`
		Inputs  []dissect.Input `json:"inputs"`
	}{event{"summary"}, doc.SchemaVersion, doc.Summary, doc.Tool, doc.Command, doc.Inputs})
	return n.err
}
