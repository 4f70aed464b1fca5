package report

import (
	"bytes"
	"cmp"
	_ "embed" // for the schema
	"encoding/json"
	"io"
	"strings"

	"dvsniff/dissect"
)

// Schema is the JSON Schema of a Document.
//
//go:embed schema.json
var Schema string

const (
	// maxIndented is the most entries that a report may have and still be indented throughout. Nobody reads a longer
	// one from top to bottom, and indenting would take a third of the run.
	maxIndented = 2000
	// batchEntries is about how many entries one goroutine encodes at a time.
	batchEntries = 256
)

// WriteJSON writes the document. A long one has each finding, connection and frame on one line.
func WriteJSON(w io.Writer, doc *Document) error {
	entries := len(doc.Findings) + len(doc.Frames)
	for _, c := range doc.Connections {
		entries += c.entries()
	}
	if entries <= maxIndented {
		return writeIndented(w, doc)
	}

	// The lists are written into the places of empty ones. Inside a string, the quotes here would be escaped.
	frame := *doc
	frame.Findings, frame.Connections, frame.Frames = doc.Findings[:0], doc.Connections[:0], doc.Frames[:0]
	var outline bytes.Buffer
	if err := writeIndented(&outline, &frame); err != nil {
		return err
	}
	for line := range strings.Lines(outline.String()) {
		opening, closing, _ := strings.Cut(line, "[]")
		var err error
		switch opening {
		case `  "findings": `:
			err = writeList(w, opening, closing, doc.Findings, func(*dissect.Finding) int { return 1 })
		case `  "connections": `:
			err = writeList(w, opening, closing, doc.Connections, (*ListedConnection).entries)
		case `  "frames": `:
			err = writeList(w, opening, closing, doc.Frames, func(*dissect.Frame) int { return 1 })
		default:
			_, err = io.WriteString(w, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *ListedConnection) entries() int {
	n := 1
	for _, s := range c.Scopes {
		n += 1 + len(s.Accepted) + countCalls(s)
	}
	return n
}

func writeIndented(w io.Writer, doc *Document) error {
	encoder := newEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(doc)
}

// writeList encodes batches of items on two cores, and writes them in order.
func writeList[T any](w io.Writer, opening, closing string, items []T, entries func(T) int) error {
	type batch struct {
		text bytes.Buffer
		done chan error
	}
	const inFlight = 4
	spare, ordered := make(chan *batch, inFlight), make(chan *batch, inFlight)
	for range inFlight {
		spare <- &batch{done: make(chan error)}
	}
	go func() {
		defer close(ordered)
		for first, end := 0, 0; first < len(items); first = end {
			for size := 0; end < len(items) && size < batchEntries; end++ {
				size += entries(items[end])
			}
			b, run, last := <-spare, items[first:end], end == len(items)
			go func() { b.done <- encodeLines(&b.text, run, last) }()
			ordered <- b
		}
	}()
	_, err := io.WriteString(w, opening+"[\n")
	for b := range ordered {
		if err = cmp.Or(err, <-b.done); err == nil {
			_, err = w.Write(b.text.Bytes())
		}
		b.text.Reset()
		spare <- b
	}
	if err == nil {
		_, err = io.WriteString(w, "  ]"+closing)
	}
	return err
}

func encodeLines[T any](text *bytes.Buffer, items []T, last bool) error {
	encoder := newEncoder(text)
	for i, item := range items {
		text.WriteString("    ")
		if err := encoder.Encode(item); err != nil {
			return err
		}
		if !last || i < len(items)-1 {
			text.Truncate(text.Len() - 1)
			text.WriteString(",\n")
		}
	}
	return nil
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(printableWriter{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

// printableWriter takes whole JSON values.
type printableWriter struct{ w io.Writer }

func (p printableWriter) Write(encoded []byte) (int, error) {
	_, err := p.w.Write(printableJSON(encoded))
	return len(encoded), err
}
