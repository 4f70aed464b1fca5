// Package json writes a report as one JSON document.
package json

import (
	"io"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/encode"
)

// maxIndented is the most entries that a report may have and still be indented. Nobody reads a longer one from top to
// bottom, and indenting would take a third of the run.
const maxIndented = 2000

// New returns a writer of the format.
func New(w io.Writer, _ report.Settings) report.Writer { return report.AtTheEnd(w, write) }

func write(w io.Writer, doc *report.Document) error {
	entries := len(doc.Findings) + len(doc.Problems) + len(doc.Frames)
	for _, c := range doc.Connections {
		entries += entriesOf(c)
	}
	if entries > maxIndented || doc.Packed() {
		return writeLong(w, doc)
	}
	encoder := report.NewJSONEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(doc)
}

// writeLong gives the value that encoding/json would, with each finding, connection and frame on a line of its own.
// The test fails if Document gains a member that is not here.
func writeLong(w io.Writer, doc *report.Document) error {
	o := object{Encoder: encode.Encoder{Spill: w}}
	o.member("schema_version", doc.SchemaVersion)
	o.member("summary", doc.Summary)
	o.member("tool", doc.Tool)
	if doc.Command != nil {
		o.member("command", doc.Command)
	}
	o.member("inputs", doc.Inputs)
	list(&o, "findings", doc.Findings, o.Finding)
	if len(doc.FindingsOmitted) > 0 {
		o.member("findings_omitted", doc.FindingsOmitted)
	}
	if len(doc.Repeats) > 0 {
		o.member("repeats", doc.Repeats)
	}
	list(&o, "problems", doc.Problems, func(b []byte, p *dissect.Problem) []byte { return o.Value(b, p) })
	o.unlessZero("problems_omitted", doc.ProblemsOmitted)
	if doc.Packed() {
		sequence(&o, "connections", doc.EachConnection, o.ListedConnection)
	} else {
		list(&o, "connections", doc.Connections, o.ListedConnection)
	}
	o.unlessZero("connections_omitted", doc.ConnectionsOmitted)
	o.unlessZero("scopes_omitted", doc.ScopesOmitted)
	if doc.Frames != nil {
		list(&o, "frames", doc.Frames, o.Frame)
	}
	o.unlessZero("frames_omitted", doc.FramesOmitted)
	return o.end()
}

func entriesOf(c *report.ListedConnection) int {
	n := 1
	for _, s := range c.Scopes {
		n += 1 + len(s.Accepted) + report.CountCalls(s)
	}
	return n
}
