package codec

import (
	"encoding/json"
	"regexp"
	"strings"
)

const maxShownKind = 24

// shortWord leaves out digits and other punctuation, which keys and tokens have and names of errors do not.
var shortWord = regexp.MustCompile(`^(?:[A-Za-z_]+|[a-z]+-[a-z]+)$`)

// ShownKind returns an error's kind if a report may show it, and otherwise "". An error can echo a credential, so the
// kind must be one short word: at most 24 ASCII letters and underscores, or two lower-case words with a hyphen.
func ShownKind(body []byte) string {
	kind := ErrorKind(body)
	if len(kind) > maxShownKind || !shortWord.MatchString(kind) {
		return ""
	}
	return strings.Clone(kind) // Keeping it must not keep the body.
}

// ErrorOfKind returns an error that has only a kind from ShownKind, or nil for "".
func ErrorOfKind(kind string) json.RawMessage {
	if kind == "" {
		return nil
	}
	return json.RawMessage(`{"kind":"` + kind + `"}`)
}
