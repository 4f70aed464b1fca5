package report

import (
	"fmt"

	"dvsniff/dissect"
)

// RunningText prints frames and findings as they happen, and the report after them.
type RunningText struct {
	Text *Text
	// AllFindings also prints the findings that a frame's own line shows.
	AllFindings bool

	printed, headed bool
}

// Frame prints one line of the listing.
func (r *RunningText) Frame(f *dissect.Frame) {
	if !r.headed {
		r.Text.frameHeader()
	}
	r.Text.frame(f)
	r.printed, r.headed = true, true
}

// Finding prints a finding in one line.
func (r *RunningText) Finding(f *dissect.Finding) {
	onFrameLine := f.Severity != dissect.Note && f.Rule != dissect.RelayMismatch && f.Rule != dissect.ErrorWithoutFinish
	if onFrameLine && !r.AllFindings {
		return
	}
	var when, connection string
	if f.Time != 0 {
		when = timeOfDay(f.Time) + " "
	}
	if f.Connection != 0 {
		connection = fmt.Sprintf("connection %d: ", f.Connection)
	}
	t := r.Text
	t.line(t.paint(dim, when), t.findingTitle(f), t.paint(plain, ": "+connection+f.Message))
	r.printed = true
}

// Report prints the report, without the frames that were listed already.
func (r *RunningText) Report(doc *Document) {
	if r.printed {
		r.Text.line()
	}
	unlisted := *doc
	unlisted.Frames = nil
	r.Text.Report(&unlisted)
}
