// Package text writes a report for a person at a terminal.
package text

import (
	"fmt"
	"io"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// writer prints frames and findings as they happen, where its settings ask for that, and the report after them.
type writer struct {
	terminal
	settings        report.Settings
	printed, headed bool
}

// New returns a writer of the format.
func New(w io.Writer, settings report.Settings) report.Writer {
	r := &writer{terminal: terminal{out: w, colour: settings.Colour}, settings: settings}
	if len(settings.Inputs) == 1 {
		r.onlyInput = settings.Inputs[0]
	}
	return r
}

func (r *writer) Events() dissect.Events {
	var events dissect.Events
	if r.settings.Watched && r.settings.Frames {
		events.Frame = r.frameLine
	}
	if r.settings.Watched && (r.settings.Frames || r.settings.Live) {
		events.Finding = r.findingLine
	}
	return events
}

func (r *writer) frameLine(f *dissect.Frame) {
	if !r.headed {
		r.frameHeader()
	}
	r.frame(f)
	r.printed, r.headed = true, true
}

func (r *writer) findingLine(f *dissect.Finding) {
	onFrameLine := f.Severity != dissect.Note && f.Rule != dissect.RelayMismatch && f.Rule != dissect.ErrorWithoutFinish
	if onFrameLine && !r.settings.Live {
		return
	}
	var when, connection string
	if f.Time != 0 {
		when = words.TimeOfDay(f.Time) + " "
	}
	if f.Connection != 0 {
		connection = fmt.Sprintf("connection %d: ", f.Connection)
	}
	r.line(r.paint(view.Quiet, when), r.findingTitle(f), r.paint(view.Plain, ": "+connection+f.Message))
	r.printed = true
}

func (r *writer) Finish(doc *report.Document) error {
	if len(doc.Inputs) == 1 {
		r.onlyInput = doc.Inputs[0].Name
	}
	if r.printed {
		r.line()
	}
	if !r.headed {
		r.frames(doc)
	}
	r.report(doc)
	return r.err
}
