package json

import (
	"bytes"
	"cmp"
	"strings"
)

// object writes a JSON object member by member. It supplies the punctuation, and an encoder every value.
type object struct {
	stream
	members int
}

// name takes one that needs no escaping.
func (o *object) name(name string) string {
	before := ","
	if o.members == 0 {
		before = "{"
	}
	o.members++
	return before + "\n  \"" + name + "\": "
}

func (o *object) member(name string, value any) { o.value(o.name(name), value, 1) }

func (o *object) unlessZero(name string, n uint64) {
	if n > 0 {
		o.member(name, n)
	}
}

func (o *object) end() error {
	o.text("\n}\n")
	return o.close()
}

// itemWriter writes an item of a list, after some punctuation.
type itemWriter[T any] func(s *stream, before string, item T)

// whole is the itemWriter for an item that holds no long list.
func whole[T any](s *stream, before string, item T) { s.value(before, item, 1) }

// list writes a member that has an item on each line.
func list[T any](o *object, name string, items []T, write itemWriter[T]) {
	o.text(o.name(name) + "[")
	before := "\n    "
	for _, item := range items {
		write(&o.stream, before, item)
		before = ",\n    "
	}
	o.text("\n  ]")
}

// inParts writes an object whose last list is too long to encode at once. The shell is that object with the list empty.
func inParts[T any](s *stream, before string, shell any, name string, items []T, write itemWriter[T]) {
	var encoded bytes.Buffer
	if err := newEncoder(&encoded).Encode(shell); err != nil {
		s.err = cmp.Or(s.err, err)
		return
	}
	text, opening := strings.TrimSpace(encoded.String()), `"`+name+`":[`
	inside := strings.LastIndex(text, opening) + len(opening)
	s.text(before + text[:inside])
	before = ""
	for _, item := range items {
		write(s, before, item)
		before = ","
	}
	s.text(text[inside:])
}
