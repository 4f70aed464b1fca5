package endpoint

import (
	"bytes"
	"encoding/json"
	"errors"

	"dvsniff/codec"
)

// maxShownError bounds the errors that may appear in a report.
const maxShownError = 1024

// errorForm is what could be made of an error's bytes.
type errorForm uint8

const (
	partlyCaptured errorForm = iota
	tooLarge
	tooDeep
	notJSON
	validJSON
)

// errorBody is what follows the byte 1 of a connect's or an accept's refusal.
type errorBody struct {
	form  errorForm
	kind  string
	shown json.RawMessage // nil if a report may not show it
}

func readError(f *Frame, body []byte, maxMessage int) errorBody {
	switch {
	case !f.Whole() && f.Size > int64(maxMessage):
		return errorBody{form: tooLarge}
	case !f.Whole():
		return errorBody{form: partlyCaptured}
	}
	// A provider's own errors need no parsing, and a refused client may retry thousands of times a second.
	for _, kind := range [...]string{codec.KindMissing, codec.KindDenied} {
		if string(body) == `{"kind":"`+kind+`"}` {
			return errorBody{validJSON, kind, bytes.Clone(body)}
		}
	}
	switch err := codec.CheckJSON(body); {
	case errors.Is(err, codec.ErrTooDeep):
		return errorBody{form: tooDeep}
	case err != nil:
		return errorBody{form: notJSON}
	}
	return errorBody{validJSON, codec.ErrorKind(body), shownError(body)}
}

func shownError(body []byte) json.RawMessage {
	var compact bytes.Buffer
	if len(body) > maxShownError || !codec.PortableJSON(body) || json.Compact(&compact, body) != nil {
		return nil
	}
	return compact.Bytes()
}
