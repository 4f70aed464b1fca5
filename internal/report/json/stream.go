package json

import (
	"bytes"
	"cmp"
	"io"

	fastjson "github.com/goccy/go-json"

	"dvsniff/internal/report"
)

const (
	// batchEntries is about how many entries one goroutine encodes at a time.
	batchEntries = 256
	// batchesAhead bounds the encoded text that waits to be written.
	batchesAhead = 4
)

// stream writes punctuation and values in order. Encoding is most of a long report's time, so it uses every core.
type stream struct {
	w             io.Writer
	batches       [batchesAhead]batch
	sent, written int   // counts of batches
	err           error // the first
}

// batch is a stretch of a stream, encoded on a goroutine of its own.
type batch struct {
	pieces  []piece
	entries int
	text    bytes.Buffer
	done    chan error
}

type piece struct {
	before string
	value  any // nil for none
}

func (s *stream) text(text string) { s.value(text, nil, 0) }

func (s *stream) value(before string, value any, entries int) {
	b := &s.batches[s.sent%batchesAhead]
	b.pieces, b.entries = append(b.pieces, piece{before, value}), b.entries+entries
	if b.entries >= batchEntries {
		s.send()
	}
}

func (s *stream) send() {
	b := &s.batches[s.sent%batchesAhead]
	b.done = make(chan error, 1)
	go func() { b.done <- b.encode() }()
	s.sent++
	if s.sent-s.written == batchesAhead {
		s.writeOldest()
	}
}

func (s *stream) writeOldest() {
	b := &s.batches[s.written%batchesAhead]
	s.err = cmp.Or(s.err, <-b.done)
	if s.err == nil {
		_, s.err = s.w.Write(b.text.Bytes())
	}
	b.pieces, b.entries = b.pieces[:0], 0
	b.text.Reset()
	s.written++
}

func (s *stream) close() error {
	s.send()
	for s.written < s.sent {
		s.writeOldest()
	}
	return s.err
}

func (b *batch) encode() error {
	encoder := newEncoder(&b.text)
	for _, p := range b.pieces {
		b.text.WriteString(p.before)
		if p.value == nil {
			continue
		}
		if err := encoder.Encode(p.value); err != nil {
			return err
		}
		b.text.Truncate(b.text.Len() - 1) // The encoder's newline.
	}
	return nil
}

// newEncoder returns one that takes a third of the time of encoding/json. The tests hold it to the same values.
func newEncoder(w io.Writer) *fastjson.Encoder {
	encoder := fastjson.NewEncoder(report.PrintableJSON(w))
	encoder.SetEscapeHTML(false)
	return encoder
}
