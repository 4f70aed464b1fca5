package codec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"dvsniff/codec"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var portability = map[string]bool{
	`{"kind":"missing"}`: true, `"\ud83d\ude00 \u00e9"`: true, `"\\ud800"`: true, `[true,-1.5e300,1e-999,"1e999"]`: true,
	nested(32): true, `"\"` + nested(40) + `"`: true, "[" + strings.Repeat("[],", 40) + "0]": true,

	`"\ud800"`: false, `{"\udc00":0}`: false, `"\ud800\u0041"`: false, `"\ude00\ud83d"`: false, `"\\\ud800"`: false,
	nested(33): false, `-1e999`: false, `{`: false, ``: false,
}

func TestPortableJSON(t *testing.T) {
	for text, want := range portability {
		if got := codec.PortableJSON([]byte(text)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func FuzzPortableJSON(f *testing.F) {
	for text := range portability {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := json.Unmarshal(data, new(any)); codec.PortableJSON(data) && err != nil {
			t.Errorf("%q passes, and encoding/json says %v", data, err)
		}
	})
}
