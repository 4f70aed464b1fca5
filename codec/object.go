package codec

import (
	"bytes"
	"strconv"

	"github.com/tidwall/gjson"
)

// value is one valid JSON value as it was written, or nil.
type value []byte

func (v value) isString() bool { return v != nil && v[0] == '"' }

// content returns a string's bytes, which may be those of the value itself. It is nil for any other value.
func (v value) content() []byte {
	switch {
	case !v.isString():
		return nil
	case bytes.IndexByte(v, '\\') >= 0:
		return []byte(gjson.ParseBytes(v).Str)
	}
	return v[1 : len(v)-1]
}

// text is content in memory of its own, so that keeping it does not keep the credential beside it.
func (v value) text() string { return string(v.content()) }

// number returns false for any other value.
func (v value) number() (float64, bool) {
	if v == nil || v[0] != '-' && !isDigit(v[0]) {
		return 0, false
	}
	n, _ := strconv.ParseFloat(string(v), 64) // Out of range, it is infinite.
	return n, true
}

// members fills values with the named members of a JSON object, and returns how many members it has in all: none if
// data is anything else. Unlike encoding/json, it matches names exactly, and reads data only once.
func members(data []byte, names []string, values []value) (count int) {
	end := skipSpace(data, 0)
	if end < len(data) && data[end] == '{' {
		end, count = scanObject(data, end, 1, names, values)
	}
	if end == invalid || skipSpace(data, end) < len(data) {
		clear(values)
		return 0
	}
	return count
}

// Each scanner takes the offset at which its part of the grammar starts, and returns that after its end, or invalid.
const invalid = -1

func scanValue(data []byte, at, depth int) int {
	if at == len(data) {
		return invalid
	}
	switch data[at] {
	case '"':
		return scanQuoted(data, at)
	case '{':
		end, _ := scanObject(data, at, depth+1, nil, nil)
		return end
	case '[':
		return scanArray(data, at, depth+1)
	case 't':
		return scanWord(data, at, "true")
	case 'f':
		return scanWord(data, at, "false")
	case 'n':
		return scanWord(data, at, "null")
	}
	return scanNumber(data, at)
}

func scanObject(data []byte, at, depth int, names []string, values []value) (end, count int) {
	if at = skipSpace(data, at+1); depth > maxDepth {
		return invalid, 0
	} else if has(data, at, '}') {
		return at + 1, 0
	}
	for has(data, at, '"') {
		nameEnd := scanQuoted(data, at)
		if nameEnd == invalid {
			break
		}
		colon := skipSpace(data, nameEnd)
		if !has(data, colon, ':') {
			break
		}
		start := skipSpace(data, colon+1)
		if end = scanValue(data, start, depth); end == invalid {
			break
		}
		if count++; names != nil {
			name := value(data[at:nameEnd]).content()
			for i := range names {
				if string(name) == names[i] {
					values[i] = data[start:end:end]
				}
			}
		}
		if at = skipSpace(data, end); has(data, at, '}') {
			return at + 1, count
		} else if !has(data, at, ',') {
			break
		}
		at = skipSpace(data, at+1)
	}
	return invalid, 0
}

func scanArray(data []byte, at, depth int) int {
	if at = skipSpace(data, at+1); depth > maxDepth {
		return invalid
	} else if has(data, at, ']') {
		return at + 1
	}
	for {
		if at = scanValue(data, at, depth); at == invalid {
			return invalid
		}
		if at = skipSpace(data, at); has(data, at, ']') {
			return at + 1
		} else if !has(data, at, ',') {
			return invalid
		}
		at = skipSpace(data, at+1)
	}
}

// plainInString is true for a byte that stands for itself in a string.
var plainInString = func() (table [256]bool) {
	for c := int(' '); c < len(table); c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

func scanQuoted(data []byte, at int) int {
	for at++; uint(at) < uint(len(data)); at++ {
		switch c := data[at]; {
		case plainInString[c]:
		case c == '"':
			return at + 1
		case c != '\\' || at+1 == len(data):
			return invalid
		case bytes.IndexByte([]byte(`"\/bfnrt`), data[at+1]) >= 0:
			at++
		default:
			if _, ok := codeUnit(data[at:]); !ok {
				return invalid
			}
			at += escapeLength - 1
		}
	}
	return invalid
}

func scanWord(data []byte, at int, word string) int {
	if end := at + len(word); end <= len(data) && string(data[at:end]) == word {
		return end
	}
	return invalid
}

func scanNumber(data []byte, at int) int {
	if has(data, at, '-') {
		at++
	}
	if has(data, at, '0') {
		at++
	} else {
		at = scanDigits(data, at)
	}
	if has(data, at, '.') {
		at = scanDigits(data, at+1)
	}
	if has(data, at, 'e') || has(data, at, 'E') {
		if at++; has(data, at, '+') || has(data, at, '-') {
			at++
		}
		at = scanDigits(data, at)
	}
	return at
}

func scanDigits(data []byte, start int) int {
	at := start
	for at < len(data) && isDigit(data[at]) {
		at++
	}
	if at == start {
		return invalid
	}
	return at
}

func skipSpace(data []byte, at int) int {
	for uint(at) < uint(len(data)) && data[at] <= ' ' && (data[at] == ' ' || data[at] == '\n' || data[at] == '\r' || data[at] == '\t') {
		at++
	}
	return at
}

// has takes any offset, even an invalid one.
func has(data []byte, at int, c byte) bool { return uint(at) < uint(len(data)) && data[at] == c }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
