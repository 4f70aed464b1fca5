package text

import (
	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// transcript writes the messages of one scope number, how it ended, and what is wrong with it.
func (t *terminal) transcript(doc *report.Document) {
	if len(doc.Frames) == 0 {
		t.selection(doc)
		return
	}
	connections := view.ConnectionsByID(doc)
	connects := view.ScopesOf(doc, codec.EndpointConnect)
	title := "Transcript"
	if len(connects) > 0 {
		s := connects[0]
		title += " of " + view.Callers(doc)[s.Connection] + "'s connect to " + view.DaemonName(s.Daemon)
	}
	t.hang(view.Strong, title+", on "+words.Date(doc.Frames[0].Time))
	t.line(t.paint(view.Quiet, "RELAY is a message's time in the provider. A request has its call's result and first reply's wait."))
	t.table("", view.TranscriptRows(doc))
	t.more("", doc.FramesOmitted, "frame")

	for _, s := range connects[:min(len(connects), shownDetails)] {
		t.line()
		t.line(t.scopeTitle(s), t.paint(view.Plain, ": "+view.OutcomeAndResult(s)))
		t.story("  ", s, connections[s.Connection].Connection)
	}
	t.more("", uint64(max(0, len(connects)-shownDetails)), "connect")
	for _, g := range view.Groups(doc) {
		t.line()
		if g.Findings[0].Rule == dissect.Midstream {
			t.lateStart(doc)
		} else {
			t.briefFault(g, connections)
		}
	}
	for _, p := range doc.Problems[:min(len(doc.Problems), shownDetails)] {
		t.line()
		t.problemHeading(p)
	}
	t.errorBodies(doc)
	t.line()
	t.hang(view.Quiet, view.Overall(&doc.Summary)+" --full gives its report.")
}
