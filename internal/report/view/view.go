// Package view words the parts of a document that several formats show. Its strings hold text from the wire as it
// came, so a format must escape them.
package view

// Tone is how a piece of text should strike the reader.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Strong
	Quiet
	Good
	Caution
	Bad
)

// Row is one row of a table. A row of one cell spans the columns.
type Row struct {
	Tone  Tone
	Cells []string
}

func titles(cells ...string) []Row { return []Row{{Quiet, cells}} }

// Table is rows under a heading. The first has the titles.
type Table struct {
	Title string
	Rows  []Row
}
