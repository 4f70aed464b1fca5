// Package json writes a report as one JSON document.
package json

import (
	"io"
	"sync"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

// maxIndented is the most entries that a report may have and still be indented. Nobody reads a longer one from top to
// bottom, and indenting would take a third of the run.
const maxIndented = 2000

const longRun = 50 * time.Millisecond

// New returns a writer of the format.
func New(w io.Writer, _ report.Settings) report.Writer {
	prepare()
	return report.AtTheEnd(w, write)
}

// prepare has the encoder of long reports study their types, which takes it 10 ms, while a long run is still reading.
var prepare = sync.OnceFunc(func() {
	time.AfterFunc(longRun, func() {
		_ = writeLong(io.Discard, &report.Document{ // Nothing can fail here that would not fail again for the real one.
			Findings: []*dissect.Finding{{}}, Problems: []*dissect.Problem{{}}, Connections: []*report.ListedConnection{{Connection: &dissect.Connection{}}},
		})
	})
})

func write(w io.Writer, doc *report.Document) error {
	entries := len(doc.Findings) + len(doc.Problems) + len(doc.Frames)
	for _, c := range doc.Connections {
		entries += entriesOf(c)
	}
	if entries > maxIndented {
		return writeLong(w, doc)
	}
	encoder := report.NewJSONEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(doc)
}

// writeLong gives the value that encoding/json would, with each finding, connection and frame on a line of its own.
// The test fails if Document gains a member that is not here.
func writeLong(w io.Writer, doc *report.Document) error {
	o := object{stream: stream{w: w}}
	o.member("schema_version", doc.SchemaVersion)
	o.member("summary", doc.Summary)
	o.member("tool", doc.Tool)
	if doc.Command != nil {
		o.member("command", doc.Command)
	}
	o.member("inputs", doc.Inputs)
	list(&o, "findings", doc.Findings, whole)
	if len(doc.FindingsOmitted) > 0 {
		o.member("findings_omitted", doc.FindingsOmitted)
	}
	if len(doc.Repeats) > 0 {
		o.member("repeats", doc.Repeats)
	}
	list(&o, "problems", doc.Problems, whole)
	o.unlessZero("problems_omitted", doc.ProblemsOmitted)
	list(&o, "connections", doc.Connections, writeConnection)
	o.unlessZero("connections_omitted", doc.ConnectionsOmitted)
	o.unlessZero("scopes_omitted", doc.ScopesOmitted)
	if doc.Frames != nil {
		list(&o, "frames", doc.Frames, whole)
	}
	o.unlessZero("frames_omitted", doc.FramesOmitted)
	return o.end()
}

func writeConnection(s *stream, before string, c *report.ListedConnection) {
	if entries := entriesOf(c); entries <= batchEntries {
		s.value(before, c, entries)
		return
	}
	shell := *c
	shell.Scopes = []*dissect.Scope{}
	inParts(s, before, &shell, "scopes", c.Scopes, writeScope)
}

func writeScope(s *stream, before string, scope *dissect.Scope) {
	if len(scope.Accepted) <= batchEntries {
		s.value(before, scope, entriesOfScope(scope))
		return
	}
	shell := *scope
	shell.Accepted = []*dissect.Accepted{}
	inParts(s, before, &shell, "accepted", scope.Accepted, whole)
}

func entriesOf(c *report.ListedConnection) int {
	n := 1
	for _, s := range c.Scopes {
		n += entriesOfScope(s)
	}
	return n
}

func entriesOfScope(s *dissect.Scope) int { return 1 + len(s.Accepted) + report.CountCalls(s) }
