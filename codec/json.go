package codec

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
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

// members fills values with the named members of a JSON object, and returns how many members it has in all: none if
// data is anything else. Unlike encoding/json, it matches names exactly.
func members(data []byte, names []string, values []gjson.Result) int {
	if !json.Valid(data) {
		return 0
	}
	object := gjson.ParseBytes(data)
	if !object.IsObject() {
		return 0
	}
	count := 0
	object.ForEach(func(key, value gjson.Result) bool {
		count++
		for i, name := range names {
			if key.Str == name {
				values[i] = value
			}
		}
		return true
	})
	return count
}

// text returns a JSON string's value in memory of its own, so that keeping it does not keep the credential beside it.
func text(value gjson.Result) string { return strings.Clone(value.Str) }
