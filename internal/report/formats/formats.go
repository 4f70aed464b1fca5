// Package formats is the table of report formats. A new one is a package with a report.Writer, and a row here.
package formats

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"dvsniff/internal/report"
	"dvsniff/internal/report/html"
	"dvsniff/internal/report/json"
	"dvsniff/internal/report/junit"
	"dvsniff/internal/report/markdown"
	"dvsniff/internal/report/ndjson"
	"dvsniff/internal/report/text"
	"dvsniff/internal/report/words"
)

// Format is one row of the table.
type Format struct {
	Name       string
	Extensions []string // the usual one first
	New        func(io.Writer, report.Settings) report.Writer
	// Stream marks a format that is made of events, so that it is open for the whole run and needs no lists.
	Stream bool
	// OneByOne marks a format that keeps the promise of report.Options.OneByOne.
	OneByOne bool
	// Prose marks a format that only people read, so that a command's output may come before it.
	Prose bool
	// Dropped, for a format that is read as it is written, words a line to stand where its reader missed others.
	Dropped func(lines uint64) string
}

// All is the table.
var All = []Format{
	{Name: "text", Extensions: []string{".txt"}, New: text.New, Prose: true, Dropped: text.Dropped},
	{Name: "json", Extensions: []string{".json"}, New: json.New, OneByOne: true},
	{Name: "ndjson", Extensions: []string{".ndjson", ".jsonl"}, New: ndjson.New, Stream: true, OneByOne: true, Dropped: ndjson.Dropped},
	{Name: "html", Extensions: []string{".html", ".htm"}, New: html.New},
	{Name: "markdown", Extensions: []string{".md", ".markdown"}, New: markdown.New},
	{Name: "junit", Extensions: []string{".xml"}, New: junit.New},
}

// Write writes a whole document. A Stream gets only its last line that way.
func (f Format) Write(w io.Writer, doc *report.Document) error {
	return f.New(w, report.Settings{}).Finish(doc)
}

// Named returns the format of this name, in any case.
func Named(name string) (Format, error) {
	for _, f := range All {
		if strings.EqualFold(f.Name, name) {
			return f, nil
		}
	}
	return Format{}, fmt.Errorf("want %s", Names())
}

// OfFile returns the format that a file's extension stands for.
func OfFile(path string) (Format, error) {
	for _, f := range All {
		if slices.Contains(f.Extensions, strings.ToLower(filepath.Ext(path))) {
			return f, nil
		}
	}
	return Format{}, fmt.Errorf("cannot tell the format of %s: end the name in %s, or use --format for standard output", path, Extensions())
}

// Names words the choice of names.
func Names() string { return choice(func(f Format) string { return f.Name }) }

// Extensions words the choice of extensions.
func Extensions() string { return choice(func(f Format) string { return f.Extensions[0] }) }

func choice(word func(Format) string) string {
	var all []string
	for _, f := range All {
		all = append(all, word(f))
	}
	return words.Choice(all)
}
