package report

import (
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"dvsniff/dissect"
)

var (
	//go:embed html/page.html
	pageTemplate string
	//go:embed html/page.css
	pageStyle string
	//go:embed html/page.js
	pageScript string
)

// Past these, entries come in inert batches that a button reveals, so that a long report opens at once.
const (
	findingsPerBatch = 25
	rowsPerBatch     = 200
)

// page is what the template shows. Text from the wire has been made Printable, and the template escapes its markup.
type page struct {
	*Document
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

// WriteHTML writes the document as one page that needs nothing else and may load nothing else.
func WriteHTML(w io.Writer, doc *Document) error {
	t, err := template.New("page").Funcs(template.FuncMap{"printable": Printable, "join": strings.Join}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{
		Document: doc, Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		Policy:   fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", hashSource(pageStyle), hashSource(pageScript)),
		Headline: doc.Summary.Headline, Facts: facts(&doc.Summary), Quality: pageRows(qualityRows(doc)),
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

func pageRows(rows []row) []pageRow {
	converted := make([]pageRow, len(rows))
	for i, r := range rows {
		for j, cell := range r.cells {
			r.cells[j] = Printable(cell)
		}
		converted[i] = pageRow{r.cells, r.style == yellow || r.style == red}
	}
	return converted
}

func newTable(rows []row, titled bool) pageTable {
	var table pageTable
	if titled {
		table.Titles, rows = rows[0].cells, rows[1:]
	}
	table.Batches = slices.Collect(slices.Chunk(pageRows(rows), rowsPerBatch))
	return table
}

// qualityRows lists everything that was not read or is not shown, so that the page hides none of it.
func qualityRows(doc *Document) []row {
	s := &doc.Summary
	var undecoded, cut, omitted uint64
	for n := range maps.Values(s.Capture.PacketsUndecoded) {
		undecoded += n
	}
	for n := range maps.Values(doc.FindingsOmitted) {
		omitted += n
	}
	for _, input := range doc.Inputs {
		if input.Truncated {
			cut++
		}
	}
	rows := []row{{plain, []string{number(s.Packets), "packets"}}}
	for _, measure := range []struct {
		n      uint64
		what   string
		always bool
	}{
		{s.Capture.Gaps, "gaps", true}, {s.Capture.MissingBytes, "bytes missing", false}, {s.Capture.KernelDrops, "kernel drops", true},
		{s.Capture.Midstream, "joined midstream", true}, {s.Frames - s.FramesChecked, "frames not checked", true},
		{undecoded, "packets undecoded", true}, {cut, "inputs cut", false}, {s.Rules[dissect.TLSUndecrypted], "TLS undecrypted", false},
		{s.Rules[dissect.LimitReached], "limits reached", false}, {omitted, "findings not listed", false},
		{doc.ConnectionsOmitted, "connections not listed", false}, {doc.ScopesOmitted, "scopes not listed", false}, {doc.FramesOmitted, "frames not listed", false},
	} {
		if measure.n > 0 {
			rows = append(rows, row{yellow, []string{number(measure.n), measure.what}})
		} else if measure.always {
			rows = append(rows, row{plain, []string{"0", measure.what}})
		}
	}
	return rows
}

func sections(doc *Document) []pageSection {
	var all []pageSection
	add := func(title string, rows []row, titled bool) {
		if table := newTable(rows, titled); len(table.Batches) > 0 {
			all = append(all, pageSection{title, table})
		}
	}
	add("Daemons asked for", daemonRows(doc.Summary.Daemons, len(doc.Summary.Daemons)), true)
	add("Connections", connectionRows(doc.Connections), true)
	var handshakes []row
	for _, c := range doc.Connections {
		if c.Handshake != nil {
			handshakes = append(append(handshakes, row{plain, []string{handshakeTitle(c)}}), handshakeRows(c)...)
		}
	}
	add("Handshakes of later builds", handshakes, false)

	frames := []row{{dim, []string{"PACKET", "TIME (UTC)", "CONN", "DIRECTION", "SCOPE", "BYTES", "MEANING"}}}
	for _, f := range doc.Frames {
		scope, meaning := frameWords(f)
		r := row{plain, []string{packetIn(doc, f.Input, f.Packet), timeOfDay(f.Time), fmt.Sprint(f.Connection), string(f.From + " > " + f.To), scope, fmt.Sprint(f.Bytes), meaning}}
		for _, rule := range f.Findings {
			r.style, r.cells[6] = red, r.cells[6]+" ["+string(rule)+"]"
		}
		frames = append(frames, r)
		for _, line := range payloadLines(f.Payload) {
			frames = append(frames, row{dim, []string{line}})
		}
	}
	add("Frames", frames, true)

	inputs := []row{{dim, []string{"NAME", "SIZE", "PACKETS", "FIRST (UTC)", "LAST (UTC)", "SHA-256"}}}
	for _, in := range doc.Inputs {
		inputs = append(inputs, row{plain, []string{in.Name, Size(uint64(in.Bytes)), number(in.Packets), dateAndTime(in.First), dateAndTime(in.Last), in.SHA256}})
	}
	add("Inputs", inputs, true)
	return all
}

func dateAndTime(t dissect.Time) string {
	if t == 0 {
		return "-"
	}
	return t.UTC().Format("2006-01-02 ") + timeOfDay(t)
}

func packetIn(doc *Document, input string, packet uint64) string {
	if len(doc.Inputs) > 1 {
		return fmt.Sprintf("%d of %s", packet, input)
	}
	return fmt.Sprint(packet)
}
