package json

import (
	"iter"
	"slices"

	"dvsniff/internal/report/encode"
)

// object writes a JSON object member by member. It supplies the punctuation, and the Encoder every value.
type object struct {
	encode.Encoder
	text    []byte // not yet written
	members int
}

// name takes one that needs no escaping.
func (o *object) name(name string) {
	before := ","
	if o.members == 0 {
		before = "{"
	}
	o.members++
	o.text = append(o.text, before+"\n  \""+name+"\": "...)
}

func (o *object) member(name string, value any) {
	o.name(name)
	o.text = o.Value(o.text, value)
}

func (o *object) unlessZero(name string, n uint64) {
	if n > 0 {
		o.member(name, n)
	}
}

func (o *object) end() error {
	o.Flush(append(o.text, "\n}\n"...))
	return o.Err
}

// list writes a member that has an item on each line.
func list[T any](o *object, name string, items []T, appendItem func([]byte, T) []byte) {
	if items == nil {
		o.member(name, nil)
	} else {
		sequence(o, name, slices.Values(items), appendItem)
	}
}

func sequence[T any](o *object, name string, items iter.Seq[T], appendItem func([]byte, T) []byte) {
	o.name(name)
	o.text = append(o.text, '[')
	before := "\n    "
	for item := range items {
		o.text = appendItem(append(o.SpillIfLong(o.text), before...), item)
		before = ",\n    "
	}
	o.text = append(o.text, "\n  ]"...)
}
