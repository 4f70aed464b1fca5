package codec

import (
	"encoding/json"
	"strings"
)

const maxShownKind = 24

// shortWord leaves out digits and other punctuation, which keys and tokens have and names of errors do not.
func shortWord(text string) bool {
	if first, second, two := strings.Cut(text, "-"); two {
		return isWord(first, isLower) && isWord(second, isLower)
	}
	return isWord(text, func(c byte) bool { return isLower(c) || 'A' <= c && c <= 'Z' || c == '_' })
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

func isWord(text string, isLetter func(byte) bool) bool {
	for i := range len(text) {
		if !isLetter(text[i]) {
			return false
		}
	}
	return text != ""
}

// ShownKind returns an error's kind if a report may show it, and otherwise "". An error can echo a credential, so the
// kind must be one short word: at most 24 ASCII letters and underscores, or two lower-case words with a hyphen.
func ShownKind(body []byte) string {
	kind := ErrorKind(body)
	if len(kind) > maxShownKind || !shortWord(kind) {
		return ""
	}
	return kind
}

// ErrorOfKind returns an error that has only a kind from ShownKind, or nil for "".
func ErrorOfKind(kind string) json.RawMessage {
	if kind == "" {
		return nil
	}
	return json.RawMessage(`{"kind":"` + kind + `"}`)
}
