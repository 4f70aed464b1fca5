package codec

import (
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const escapeLength = len(`\u0000`)

// stringLength returns the length of the JSON string that starts data, quotes included, or 0 if it does not end.
func stringLength(data []byte) int {
	for at := 1; at < len(data); at++ {
		switch data[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return 0
}

// appendUnescaped appends what stands between a JSON string's quotes. Half a surrogate pair becomes U+FFFD.
func appendUnescaped(dst, content []byte) []byte {
	for len(content) > 0 {
		length := 1
		if content[0] != '\\' || len(content) == 1 {
			dst = append(dst, content[0])
		} else {
			var r rune
			r, length = unescape(content)
			dst = utf8.AppendRune(dst, r)
		}
		content = content[length:]
	}
	return dst
}

// unescape decodes the escape that starts data, which has two bytes at least.
func unescape(data []byte) (r rune, length int) {
	r, ok := codeUnit(data)
	if !ok {
		if i := strings.IndexByte("bfnrt", data[1]); i >= 0 {
			return rune("\b\f\n\r\t"[i]), 2
		}
		return rune(data[1]), 2
	}
	if utf16.IsSurrogate(r) {
		second, _ := codeUnit(data[escapeLength:])
		if pair := utf16.DecodeRune(r, second); pair != utf8.RuneError {
			return pair, 2 * escapeLength
		}
	}
	return r, escapeLength
}

// codeUnit decodes the \u escape that starts data, if one does.
func codeUnit(data []byte) (unit rune, ok bool) {
	if len(data) < escapeLength || data[0] != '\\' || data[1] != 'u' {
		return 0, false
	}
	var code [2]byte
	if _, err := hex.Decode(code[:], data[2:escapeLength]); err != nil {
		return 0, false
	}
	return rune(code[0])<<8 | rune(code[1]), true
}

// scanString returns the length of the valid JSON string that starts data, and whether its surrogates are all paired.
func scanString(data []byte) (length int, paired bool) {
	at := 1
	for data[at] != '"' {
		r, length := rune(0), 1
		if data[at] == '\\' {
			r, length = unescape(data[at:])
		}
		if utf16.IsSurrogate(r) {
			return 0, false
		}
		at += length
	}
	return at + 1, true
}
