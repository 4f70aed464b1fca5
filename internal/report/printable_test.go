package report

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func FuzzPrintableJSON(f *testing.F) {
	f.Add("plain text, long enough for a word\x7f\u202e\U000e0001\n")
	f.Fuzz(func(t *testing.T, text string) {
		var encoded bytes.Buffer
		var decoded string
		_ = NewJSONEncoder(&encoded).Encode(text)
		line := strings.TrimSuffix(encoded.String(), "\n")
		if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || decoded != string([]rune(text)) || strings.ContainsFunc(line+Printable(text), unprintable) {
			t.Errorf("%q is encoded as %q: %v", text, line, err)
		}
	})
}
