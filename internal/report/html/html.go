// Package html writes a report as one page that needs nothing else and may load nothing else.
package html

import (
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// Past these, entries come in inert batches that a button reveals, so that a long report opens at once.
const (
	findingsPerBatch = 25
	rowsPerBatch     = 200
)

// page is what the template shows. Text from the wire has been made Printable, and the template escapes its markup.
type page struct {
	*report.Document
	Style    template.CSS
	Script   template.JS
	Policy   string
	Headline string
	Facts    []string
	Quality  []pageRow
	Findings [][]pageFinding
	Notes    pageTable
	Timeline *timeline
	Scopes   []pageScope
	Sections []pageSection
}

type pageRow struct {
	Cells  []string `json:"cells"`
	Marked bool     `json:"marked,omitempty"`
}

type pageTable struct {
	Titles  []string
	Batches [][]pageRow
}

type pageSection struct {
	Title string
	pageTable
}

// New returns a writer of the format.
func New(w io.Writer, _ report.Settings) report.Writer { return report.AtTheEnd(w, write) }

func write(w io.Writer, doc *report.Document) error {
	t, err := template.New("page").Funcs(template.FuncMap{"printable": report.Printable, "join": strings.Join}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{
		Document: doc, Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		Policy:   fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", hashSource(pageStyle), hashSource(pageScript)),
		Headline: doc.Summary.Headline, Facts: view.Facts(&doc.Summary), Quality: pageRows(view.QualityRows(doc)),
		Timeline: newTimeline(doc), Scopes: pageScopes(doc), Sections: sections(doc),
	}
	findings, notes := pageFindings(doc)
	p.Findings, p.Notes = slices.Collect(slices.Chunk(findings, findingsPerBatch)), newTable(notes, false)
	return t.Execute(w, p)
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func pageRows(rows []view.Row) []pageRow {
	converted := make([]pageRow, len(rows))
	for i, r := range rows {
		for j, cell := range r.Cells {
			r.Cells[j] = report.Printable(cell)
		}
		converted[i] = pageRow{r.Cells, r.Tone == view.Caution || r.Tone == view.Bad}
	}
	return converted
}

func newTable(rows []view.Row, titled bool) pageTable {
	var table pageTable
	if titled {
		table.Titles, rows = rows[0].Cells, rows[1:]
	}
	table.Batches = slices.Collect(slices.Chunk(pageRows(rows), rowsPerBatch))
	return table
}

func sections(doc *report.Document) []pageSection {
	var all []pageSection
	add := func(title string, rows []view.Row, titled bool) {
		if table := newTable(rows, titled); len(table.Batches) > 0 {
			all = append(all, pageSection{title, table})
		}
	}
	for _, t := range view.FigureTables(&doc.Summary) {
		add(t.Title, t.Rows, true)
	}
	add("Connections", view.ConnectionRows(doc.Connections), true)
	var handshakes []view.Row
	for _, c := range doc.Connections {
		if c.Handshake != nil {
			handshakes = append(append(handshakes, view.Row{Tone: view.Plain, Cells: []string{view.HandshakeTitle(c)}}), view.HandshakeRows(c)...)
		}
	}
	add("Handshakes of later builds", handshakes, false)

	add("Frames", view.FrameRows(doc), true)

	inputs := []view.Row{{Tone: view.Quiet, Cells: []string{"NAME", "SIZE", "PACKETS", "FIRST (UTC)", "LAST (UTC)", "SHA-256"}}}
	for _, in := range doc.Inputs {
		inputs = append(inputs, view.Row{Tone: view.Plain, Cells: []string{in.Name, words.Size(uint64(in.Bytes)), words.Number(in.Packets), words.DateAndTime(in.First), words.DateAndTime(in.Last), in.SHA256}})
	}
	add("Inputs", inputs, true)
	return all
}
