package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The ways in which JSON fails to decode.
var (
	ErrNotJSON = errors.New("not exactly one JSON value in UTF-8")
	// ErrTooDeep is no verdict on the JSON: the parser gives up past 10,000 levels.
	ErrTooDeep = errors.New("JSON is nested too deeply to check")
)

// CheckJSON returns nil for exactly one JSON value in UTF-8, and otherwise ErrNotJSON or ErrTooDeep.
func CheckJSON(data []byte) error {
	switch {
	case !utf8.Valid(data):
		return ErrNotJSON
	case json.Valid(data):
		return nil
	}
	if err := json.Unmarshal(data, new(struct{})); err != nil && strings.Contains(err.Error(), "exceeded max depth") {
		return ErrTooDeep
	}
	return ErrNotJSON
}

// maxDepth is the nesting at which encoding/json gives up.
const maxDepth = 10_000

func opensObject(data []byte) bool {
	data = bytes.TrimLeft(data, " \t\r\n")
	return len(data) > 0 && data[0] == '{'
}

// maxPortableDepth leaves room for the document around a value. .NET stops at 64 levels, serde at 128 and jq at 256.
const maxPortableDepth = 32

// PortableJSON reports whether data is one JSON value that ordinary readers accept. The grammar allows more than they
// do: half a surrogate pair, any depth of nesting, and numbers beyond the range of a float64.
func PortableJSON(data []byte) bool {
	if CheckJSON(data) != nil {
		return false
	}
	for rest, depth := data, 0; len(rest) > 0; {
		length, ok := 1, true
		switch c := rest[0]; {
		case c == '[' || c == '{':
			depth++
			ok = depth <= maxPortableDepth
		case c == ']' || c == '}':
			depth--
		case c == '"':
			length, ok = scanString(rest)
		case '0' <= c && c <= '9':
			length = len(rest) - len(bytes.TrimLeft(rest, "0123456789.eE+-"))
			_, err := strconv.ParseFloat(string(rest[:length]), 64)
			ok = err == nil
		}
		if !ok {
			return false
		}
		rest = rest[length:]
	}
	return true
}
