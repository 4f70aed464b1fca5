package pack

import (
	"encoding/binary"
	"math"

	"dvsniff/dissect"
)

// coder either packs or unpacks, so that one list of a record's fields serves both. It unpacks into zero values,
// and never writes to a record that it packs, which another goroutine may be reading.
type coder struct {
	*tables
	bytes    []byte
	next     int    // in bytes, while unpacking
	unpacked *slabs // nil while packing
}

func (c *coder) put(n uint64) { c.bytes = binary.AppendUvarint(c.bytes, n) }

// get is binary.Uvarint for bytes that put wrote, and small enough to be inlined.
func (c *coder) get() (n uint64) {
	for shift := uint(0); ; shift += 7 {
		b := c.bytes[c.next]
		c.next++
		if n |= uint64(b&0x7f) << (shift & 63); b < 0x80 {
			return n
		}
	}
}

func number[T ~uint8 | ~uint32 | ~uint64 | ~int | ~int64](c *coder, n *T) {
	if c.unpacked == nil {
		c.put(uint64(*n))
	} else {
		*n = T(c.get())
	}
}

// fixed is for a number that is seldom small.
func fixed[T ~int64 | ~uint64](c *coder, n *T) {
	if c.unpacked == nil {
		c.putWord(uint64(*n))
	} else {
		*n = T(c.getWord())
	}
}

func (c *coder) millis(m *dissect.Millis) {
	if c.unpacked == nil {
		c.putWord(math.Float64bits(float64(*m)))
	} else {
		*m = dissect.Millis(math.Float64frombits(c.getWord()))
	}
}

func (c *coder) putWord(n uint64) { c.bytes = binary.LittleEndian.AppendUint64(c.bytes, n) }

func (c *coder) getWord() uint64 {
	c.next += 8
	return binary.LittleEndian.Uint64(c.bytes[c.next-8:])
}

// is packs a condition, or returns the one that was packed in its place.
func (c *coder) is(condition bool) bool {
	if c.unpacked != nil {
		c.next++
		return c.bytes[c.next-1] != 0
	}
	var b byte
	if condition {
		b = 1
	}
	c.bytes = append(c.bytes, b)
	return condition
}

func (c *coder) flag(f *bool) {
	if c.is(*f) && c.unpacked != nil {
		*f = true
	}
}

func text[T ~string](c *coder, s *T) {
	switch {
	case c.unpacked != nil:
		if place := c.get(); place != 0 {
			*s = T(c.texts.all[place-1])
		}
	case *s == "":
		c.put(0)
	default:
		c.put(c.texts.place(string(*s)))
	}
}

// texts holds most strings once, however many records have them.
type texts struct {
	all []string
	// recent has places in all, from 1, by a hash. Strings that share a hash are only kept more often.
	recent [1 << 10]uint32
}

func (t *texts) place(s string) uint64 {
	hash := uint(len(s))*151 + uint(s[len(s)/2])*37 + uint(s[len(s)-1])
	place := &t.recent[hash%uint(len(t.recent))]
	if *place == 0 || t.all[*place-1] != s {
		t.all = append(roomy(t.all), s)
		*place = uint32(len(t.all))
	}
	return uint64(*place)
}

// whole keeps a value in a table as it is, if it is present.
func whole[T any](c *coder, table *[]T, value *T, present bool) {
	switch {
	case !c.is(present):
	case c.unpacked != nil:
		*value = (*table)[c.get()]
	default:
		c.put(uint64(len(*table)))
		*table = append(*table, *value)
	}
}

// points reports whether there is a value for the caller to go on with. It makes room for one that is to be unpacked.
func points[T any](c *coder, p **T, room func(*slabs) *slab[T]) bool {
	present := c.is(*p != nil)
	if present && c.unpacked != nil {
		*p = room(c.unpacked).one()
	}
	return present
}

// list is points for a slice, and returns it. It tells a nil one from an empty one.
func list[T any](c *coder, items *[]T, room func(*slabs) *slab[T]) []T {
	if length := len(*items); c.is(*items != nil) {
		if number(c, &length); c.unpacked != nil {
			*items = room(c.unpacked).take(length)
		}
	}
	return *items
}
