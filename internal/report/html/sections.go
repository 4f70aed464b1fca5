package html

import (
	"fmt"
	"net/url"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// Past rowsPerBatch, rows come in inert batches that are shown one at a time, so that no view is slow to draw.
const rowsPerBatch = 100

type section struct {
	ID, Title  string
	Paragraphs []string
	Titles     []string
	Batches    [][]sectionRow
}

type sectionRow struct {
	view.Row
	ID   string
	Href string // where its first cell leads
}

// newSection takes rows that begin with the titles. The function, if any, completes each of the others.
func newSection(id, title string, rows []view.Row, complete func(int, *sectionRow)) section {
	body := make([]sectionRow, len(rows)-1)
	for i := range body {
		body[i].Row = rows[i+1]
		if complete != nil {
			complete(i, &body[i])
		}
	}
	return section{ID: id, Title: title, Titles: rows[0].Cells, Batches: slices.Collect(slices.Chunk(body, rowsPerBatch))}
}

// results returns the tables of how work fared. A daemon's name leads to its scopes.
func (a *atlas) results() (all []section) {
	listed := map[string]string{}
	for _, s := range a.scopes {
		if s.Daemon != "" {
			listed[view.DaemonName(s.Daemon)] = report.Printable(s.Daemon)
		}
	}
	for i, t := range view.ResultTables(&a.doc.Summary) {
		all = append(all, newSection(fmt.Sprint("results-", i+1), t.Title, t.Rows, func(_ int, r *sectionRow) {
			if name, ok := listed[r.Cells[0]]; ok && t.Rows[0].Cells[0] == "DAEMON" {
				r.Href = "#scopes?daemon=" + url.QueryEscape(name)
			}
		}))
	}
	return all
}

// sections returns the tables that follow the scopes.
func (a *atlas) sections() []section {
	doc := a.doc
	var all []section
	add := func(id, title string, rows []view.Row, complete func(int, *sectionRow)) {
		if len(rows) > 1 {
			all = append(all, newSection(id, title, rows, complete))
		}
	}
	add("notes", "Notes on the capture", a.noteRows(), nil)
	for i, t := range slices.Concat(view.WindowTables(doc.Summary.Window), view.WholeTables(&doc.Summary)) {
		add(fmt.Sprint("figures-", i+1), t.Title, t.Rows, nil)
	}
	bodies := []view.Row{{}}
	for _, body := range view.ErrorBodies(doc) {
		bodies = append(bodies, view.Row{Cells: []string{body.Where, body.Text}})
	}
	add("errors", view.ErrorBodiesTitle, bodies, nil)
	add("connections", "Connections", view.ConnectionRows(doc.Connections), func(i int, r *sectionRow) {
		c := doc.Connections[i]
		r.ID = connectionID(c.ID)
		if len(c.Scopes) > 0 {
			r.Href = fmt.Sprint("#scopes?connection=", c.ID)
		}
	})
	add("tcp", "TCP trouble", view.TCPRows(doc.Connections), nil)
	handshakes := []view.Row{{}}
	for _, c := range doc.Connections {
		if c.Handshake != nil {
			handshakes = append(append(handshakes, view.Row{Cells: []string{view.HandshakeTitle(c)}}), view.HandshakeRows(c)...)
		}
	}
	add("handshakes", "Handshakes of later builds", handshakes, nil)
	if t, sentence := view.Exercised(&doc.Summary); len(t.Rows) > 0 {
		add("exercised", t.Title, t.Rows, nil)
		all[len(all)-1].Paragraphs = []string{sentence}
	}
	add("frames", "Frames", view.FrameRows(doc), nil)

	inputs := []view.Row{{Cells: []string{"NAME", "SIZE", "PACKETS", "FIRST (UTC)", "LAST (UTC)", "CLOCK", "SHA-256"}}}
	for _, in := range doc.Inputs {
		inputs = append(inputs, view.Row{Cells: []string{
			in.Name, words.Size(uint64(in.Bytes)), words.Number(in.Packets), words.DateAndTime(in.First), words.DateAndTime(in.Last), words.Clock(&in), in.SHA256,
		}})
	}
	add("inputs", "Inputs", inputs, nil)
	return all
}

func (a *atlas) noteRows() []view.Row {
	rows := []view.Row{{}}
	for _, g := range view.Groups(a.doc) {
		if g.Findings[0].Severity != dissect.Note {
			continue
		}
		shown := g.Findings[:min(len(g.Findings), 1+maxInstances)]
		for _, f := range shown {
			at := f.Input
			if f.Packet != 0 {
				at = "packet " + view.Packet(a.doc, f.Input, f.Packet)
			}
			if f.Connection != 0 {
				at = fmt.Sprintf("connection %d, %s", f.Connection, at)
			}
			rows = append(rows, view.Row{Cells: []string{string(f.Rule), at, words.Sentence(f.Message)}})
		}
		if g.Repeat != nil && g.Repeat.Count > uint64(len(shown)) {
			rows = append(rows, view.Row{Cells: []string{string(g.Repeat.Rule), "in all", view.RepeatSentence(g.Repeat)}})
		}
	}
	return rows
}
