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

// object writes a JSON object member by member. It supplies the punctuation, and an encoder every value.
type object struct {
	w       io.Writer
	members int
	err     error // the first
}

func (o *object) write(text []byte) {
	if o.err == nil {
		_, o.err = o.w.Write(text)
	}
}

// name takes one that needs no escaping.
func (o *object) name(name string) {
	before := ","
	if o.members == 0 {
		before = "{"
	}
	o.members++
	o.write([]byte(before + "\n  \"" + name + "\": "))
}

func (o *object) member(name string, value any) {
	var text bytes.Buffer
	o.err = cmp.Or(o.err, encode(&text, value))
	o.name(name)
	o.write(text.Bytes())
}

func (o *object) unlessZero(name string, n uint64) {
	if n > 0 {
		o.member(name, n)
	}
}

func (o *object) close() error {
	o.write([]byte("\n}\n"))
	return o.err
}

// encode appends a value without the encoder's newline. This encoder takes a third of the time of encoding/json, and
// the tests hold it to the same values.
func encode(text *bytes.Buffer, value any) error {
	encoder := fastjson.NewEncoder(report.PrintableJSON(text))
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	if err == nil {
		text.Truncate(text.Len() - 1)
	}
	return err
}

// batch is a stretch of a list, encoded on a goroutine of its own.
type batch struct {
	text bytes.Buffer
	done chan error
}

// list writes a member that has an item on each line. Encoding is most of a long report's time, so it uses every core.
func list[T any](o *object, name string, items []T, entries func(T) int) {
	spare, ordered := make(chan *batch, batchesAhead), make(chan *batch, batchesAhead)
	for range batchesAhead {
		spare <- &batch{done: make(chan error)}
	}
	go func() {
		defer close(ordered)
		for first, end := 0, 0; first < len(items); first = end {
			for size := 0; end < len(items) && size < batchEntries; end++ {
				size += entries(items[end])
			}
			b := <-spare
			go func(upTo []T, from int) { b.done <- encodeItems(&b.text, upTo, from) }(items[:end], first)
			ordered <- b
		}
	}()
	o.name(name)
	o.write([]byte("["))
	for b := range ordered {
		o.err = cmp.Or(o.err, <-b.done)
		o.write(b.text.Bytes())
		b.text.Reset()
		spare <- b
	}
	o.write([]byte("\n  ]"))
}

func encodeItems[T any](text *bytes.Buffer, items []T, from int) error {
	for i := from; i < len(items); i++ {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString("\n    ")
		if err := encode(text, items[i]); err != nil {
			return err
		}
	}
	return nil
}
