// Package encode writes the records that a report has thousands of as JSON, without reflection. It gives the bytes that
// report.NewJSONEncoder would, in a fraction of the time.
package encode

//go:generate go run ./generate records.go

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"math"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

// spillSize is how much text an Encoder with a Spill gathers before it writes.
const spillSize = 64 << 10

// Encoder appends JSON to a buffer. The zero value is ready to use.
type Encoder struct {
	// Spill, if set, takes the buffer's text between the items of a list, so that a long list needs no long buffer.
	Spill io.Writer
	// Err is the first failure to encode or to write. The text is then of no use.
	Err error

	// Neighbouring records mostly have the same second, and the same error.
	second           int64
	secondText       []byte
	raw, compactText []byte

	others   *json.Encoder
	produced bytes.Buffer // by others
}

// Value appends any value, by way of encoding/json.
func (e *Encoder) Value(b []byte, value any) []byte {
	if e.others == nil {
		e.others = report.NewJSONEncoder(&e.produced)
	}
	e.produced.Reset()
	e.Err = cmp.Or(e.Err, e.others.Encode(value))
	return append(b, bytes.TrimSuffix(e.produced.Bytes(), []byte("\n"))...)
}

// SpillIfLong writes the buffer out, and returns it empty, if it has grown long.
func (e *Encoder) SpillIfLong(b []byte) []byte {
	if len(b) < spillSize || e.Spill == nil {
		return b
	}
	return e.Flush(b)
}

// Flush writes the buffer to Spill unless something has failed, and returns it empty.
func (e *Encoder) Flush(b []byte) []byte {
	if e.Err == nil {
		_, e.Err = e.Spill.Write(b)
	}
	return b[:0]
}

// rawMessage has encoding/json check and compact text that is JSON already.
func (e *Encoder) rawMessage(b []byte, raw json.RawMessage) []byte {
	if len(raw) > 0 && bytes.Equal(raw, e.raw) {
		return append(b, e.compactText...)
	}
	start := len(b)
	b, e.raw = e.Value(b, raw), e.raw[:0]
	if e.Err == nil {
		e.raw, e.compactText = append(e.raw, raw...), append(e.compactText[:0], b[start:]...)
	}
	return b
}

func (e *Encoder) time(b []byte, t dissect.Time) []byte {
	second, nanos := int64(t)/1e9, int64(t)%1e9
	if nanos < 0 {
		second, nanos = second-1, nanos+1e9
	}
	if second != e.second || e.secondText == nil {
		// A Time's year always has four digits.
		text := t.UTC().AppendFormat(append(e.secondText[:0], '"'), time.RFC3339)
		e.second, e.secondText = second, text[:len(text)-len("Z")]
	}
	b = append(b, e.secondText...)
	if nanos != 0 {
		b = appendFraction(b, uint32(nanos))
	}
	return append(b, 'Z', '"')
}

// millis writes a whole number of nanoseconds from that integer. No two decimals of up to 15 digits are the same
// float64, so this is the shortest one that reads back as m, which is what encoding/json looks for.
func (e *Encoder) millis(b []byte, m dissect.Millis) []byte {
	size := math.Abs(float64(m))
	nanos := int64(size*1e6 + 0.5)
	if !(size < 1e9) || float64(nanos)/1e6 != size {
		return e.Value(b, m)
	}
	if math.Signbit(float64(m)) {
		b = append(b, '-')
	}
	b = appendUint(b, uint64(nanos)/1e6)
	if fraction := uint64(nanos) % 1e6; fraction != 0 {
		b = appendFraction(b, uint32(fraction)*1000)
	}
	return b
}

// appendComma goes before a member that may be its object's first.
func appendComma(b []byte) []byte {
	if b[len(b)-1] == '{' {
		return b
	}
	return append(b, ',')
}
