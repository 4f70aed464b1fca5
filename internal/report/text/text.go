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
	if r.settings.Detail == report.Transcript {
		return events // It needs both copies of each frame.
	}
	if r.settings.Watched && r.settings.Frames {
		events.Frame = r.frameLine
	}
	if r.settings.Watched && (r.settings.Frames || r.settings.Live) {
		events.Finding = r.findingLine
	}
	if r.settings.Watched && r.settings.Live {
		events.ProblemBegan, events.ProblemEnded, events.Acceptor = r.problemBegan, r.problemEnded, r.acceptorLine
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
	var when string
	if f.Time != 0 {
		when = words.TimeOfDay(f.Time) + " "
	}
	r.line(r.paint(view.Quiet, when), r.findingTitle(f, nil), r.paint(view.Plain, ": "+onConnection(f)+f.Message))
	r.printed = true
}

// problemBegan stamps the line with when the first wait began.
func (r *writer) problemBegan(p *dissect.Problem) {
	r.line(r.paint(view.Quiet, words.TimeOfDay(p.Since)+" "), r.problemTitle(p), r.paint(view.Plain, ": "+p.Message))
	if p.CausedBy == 0 {
		r.line("  ", r.paint(view.Quiet, "Next: "+p.Next))
	}
	r.printed = true
}

func (r *writer) problemEnded(p *dissect.Problem) {
	title := fmt.Sprintf("problem %d %s ended", p.ID, p.Kind)
	r.line(r.paint(view.Quiet, words.TimeOfDay(p.Until)+" "), r.paint(view.Good, title), r.paint(view.Plain, ": "+p.Message))
	r.printed = true
}

func (r *writer) acceptorLine(a *dissect.AcceptorChange) {
	r.line(r.paint(view.Quiet, words.TimeOfDay(a.Time)+" "), r.paint(view.Strong, "acceptor "+string(a.State)), r.paint(view.Plain, ": "+a.Message))
	r.printed = true
}

func (r *writer) Finish(doc *report.Document) error {
	if len(doc.Inputs) == 1 {
		r.onlyInput = doc.Inputs[0].Name
	}
	if r.settings.Detail == report.Transcript {
		r.transcript(doc)
		return r.err
	}
	if r.headed && doc.Frames == nil {
		r.more("", doc.FramesOmitted, "frame")
	}
	if r.printed {
		r.line()
	}
	if !r.headed {
		r.frames(doc)
	}
	switch r.settings.Detail {
	case report.OneScreen:
		r.screen(doc)
	case report.WhatIsSelected:
		r.selection(doc)
	default:
		r.full(doc)
	}
	return r.err
}
