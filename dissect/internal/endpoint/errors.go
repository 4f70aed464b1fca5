package endpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/maphash"
	"strconv"
	"strings"

	"dvsniff/codec"
)

// maxShownError bounds the bytes of an error that Pool.ErrorBodies keeps.
const maxShownError = 64 << 10

// errorSeed differs between runs, so that a digest cannot be used to test guesses at a body.
var errorSeed = maphash.MakeSeed()

// errorForm is what could be made of an error's bytes.
type errorForm uint8

const (
	partlyCaptured errorForm = iota
	tooLarge
	tooDeep
	notJSON
	validJSON
)

// Refusal is what a report may show of the error that follows the byte 1 on a connect or an accept.
type Refusal struct {
	Kind   string // see codec.ShownKind
	Bytes  int64
	Digest uint64 // of the body, or of its size alone if it was not captured whole
	// With Pool.ErrorBodies, one of these has the body: JSON if it is portable and not too long, and otherwise Text.
	JSON json.RawMessage
	Text string

	form errorForm
}

func (p *Pool) readRefusal(f *Frame) *Refusal {
	body := f.Payload[1:]
	r := &Refusal{Bytes: f.Size - codec.HeaderSize - 1}
	switch {
	case f.Whole():
		r.form, r.Kind = parseError(body)
		r.Digest = maphash.Bytes(errorSeed, body)
	case f.Size > int64(p.MaxMessage):
		r.form = tooLarge
		fallthrough
	default:
		r.Digest = maphash.Comparable(errorSeed, r.Bytes)
	}
	if p.ErrorBodies {
		r.keep(body)
	}
	return r
}

func parseError(body []byte) (form errorForm, kind string) {
	// A provider's own errors need no parsing, and a refused client may retry thousands of times a second.
	switch string(body) {
	case `{"kind":"` + codec.KindMissing + `"}`:
		return validJSON, codec.KindMissing
	case `{"kind":"` + codec.KindDenied + `"}`:
		return validJSON, codec.KindDenied
	}
	switch err := codec.CheckJSON(body); {
	case errors.Is(err, codec.ErrTooDeep):
		return tooDeep, ""
	case err != nil:
		return notJSON, ""
	}
	return validJSON, codec.ShownKind(body)
}

func (r *Refusal) keep(body []byte) {
	var compact bytes.Buffer
	if r.form == validJSON && len(body) <= maxShownError && codec.PortableJSON(body) && json.Compact(&compact, body) == nil {
		r.JSON = compact.Bytes()
		return
	}
	quoted := strconv.Quote(string(body[:min(len(body), maxShownError)]))
	r.Text = strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}
