package codec

import (
	"encoding/binary"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

const (
	// maxNameBytes is the size past which text is taken for something other than a name.
	maxNameBytes = 1024
	// shownRunes is how much of a name is shown, before clipMark.
	shownRunes = 128
	clipMark   = "…"
)

// Subject returns the name of the volume or image that a request is about, given the payload after its tag. It is ""
// if the row, which may be nil, has none, or if what stands in its place does not look like a name. Of an image with
// several references, it gives the first.
func (r *Row) Subject(body []byte) string {
	var name string
	switch {
	case r.Is(NamesFirst):
		name = firstString(body)
	case r.Is(NamesImage):
		name = firstReference(body)
	}
	if !isName(name) {
		return ""
	}
	if runes := []rune(name); len(runes) > shownRunes {
		return string(runes[:shownRunes]) + clipMark
	}
	return name
}

// AppendSubject appends the shortest body for which Subject returns the same again.
func (r *Row) AppendSubject(dst []byte, subject string) []byte {
	name := strings.Replace(subject, clipMark, "x", 1)
	if r.Is(NamesFirst) {
		return append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	}
	return append(dst, `{"references":[{"name":"`+name+`"}]}`...) // A name needs no escapes.
}

// firstString decodes the postcard string that starts data.
func firstString(data []byte) string {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(min(len(data)-n, maxNameBytes)) {
		return ""
	}
	return string(data[n : n+int(size)])
}

// firstReference takes the request of a run, which has an image, or of a check, which is one.
func firstReference(data []byte) string {
	var found [2]value
	members(data, []string{"image", "references"}, found[:])
	references := gjson.ParseBytes(found[1])
	if image := gjson.ParseBytes(found[0]); image.IsObject() {
		references = image.Get("references")
	}
	if !references.IsArray() {
		return ""
	}
	first := references.Get("0")
	registry, name := first.Get("registry").Str, first.Get("name").Str
	if registry == "" || name == "" {
		return strings.Clone(name)
	}
	return registry + "/" + name
}

// isName rules out JSON, prose, an absolute or a dotted path, padded base64, and a URL with a user or a query.
func isName(text string) bool {
	for i, r := range text {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && (i == 0 || !strings.ContainsRune("-./:", r)) {
			return false
		}
	}
	return text != "" && len(text) <= maxNameBytes
}
