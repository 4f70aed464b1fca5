package codec_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"dvsniff/codec"
)

// nestedMode has members out of order at every level.
func nestedMode(depth int) []byte {
	return []byte(strings.Repeat(`{"b":`, depth) + "0" + strings.Repeat(`,"a":0}`, depth))
}

func TestModeKeyCopiesNothingPerLevel(t *testing.T) {
	deep := nestedMode(2000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	key := codec.ModeKey(deep)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 20*uint64(len(deep)) {
		t.Errorf("a mode of %d bytes took %d bytes", len(deep), used)
	}
	if sorted := strings.Repeat(`{"a":0,"b":`, 2000) + "0" + strings.Repeat("}", 2000); codec.ModeKey([]byte(sorted)) != key {
		t.Error("the order of members counts")
	}
}

func TestModeKeyTakesAnyDepth(t *testing.T) {
	open := strings.Repeat("[", 1<<20)
	if codec.ModeKey([]byte(open+"1")) == codec.ModeKey([]byte(open+"2")) {
		t.Error("two modes that nest too deeply have one key")
	}
}

// meaning returns what encoding/json makes of a mode. It fails for a repeated name, on which parsers differ.
func meaning(mode []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(mode))
	decoder.UseNumber()
	if codec.CheckJSON(mode) != nil || decoder.Decode(&value) != nil {
		return nil, false
	}
	encoded, _ := json.Marshal(value)
	return value, tokens(encoded) == tokens(mode)
}

func tokens(data []byte) (count int) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
		count++
	}
	return count
}

// essence leaves an unbrokered mode only its credential.
func essence(value any) any {
	outer, _ := value.(map[string]any)
	inner, _ := outer["unbrokered"].(map[string]any)
	if credential, ok := inner["credential"].(string); ok {
		return [1]string{credential}
	}
	return value
}

func FuzzModeKey(f *testing.F) {
	seeds := []string{
		mode, `{"x":[],"unbrokered":{"credential":"k\u0065y"}}`, `{"unbrokered":{"credential":1}}`, `{"unbrokered":{"credential":"\ud800\u0041"}}`,
		`{"a":1,"b":2}`, ` { "b" : 2, "\u0061" : 1 }`, `{"a":2,"b":1}`, `{"a":"b"}`, `{"b":"a"}`, `["a","b"]`, `["b","a"]`, `["ab"]`,
		`[[],[]]`, `[[[]]]`, `[]`, `{}`, `[1,[2]]`, `[[1],2]`, `1`, `"1"`, `null`, `""`, `"\ud83d\ude00\/\n"`, `"😀/\u000a"`, `"\ud800\u0041"`,
		`{"a":{"b":1},"c":{"d":2}}`, `{"a":{"d":2},"c":{"b":1}}`, ``, `]`, `[`, `"\`, `"\u12"`, `{"a"}`,
	}
	for _, a := range seeds {
		for _, b := range seeds {
			f.Add([]byte(a), []byte(b))
		}
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		keyA, keyB := codec.ModeKey(a), codec.ModeKey(b)
		valueA, ok := meaning(a)
		if !ok {
			return
		}
		if encoded, _ := json.Marshal(valueA); codec.ModeKey(encoded) != keyA {
			t.Errorf("%s has another key as %s", a, encoded)
		}
		if valueB, ok := meaning(b); ok && reflect.DeepEqual(essence(valueA), essence(valueB)) != (keyA == keyB) {
			t.Errorf("%s has the key %q, and %s has %q", a, keyA, b, keyB)
		}
	})
}

// costlyJSON has values of about 1 MiB, in the shapes that take the most work for their size.
func costlyJSON() map[string][]byte {
	list := func(open, item, end string) []byte {
		return []byte(open + strings.Repeat(item+",", 1<<20/(len(item)+1)) + item + end)
	}
	return map[string][]byte{
		"nested": list("[", string(nestedMode(9000)), "]"), "numbers": list("[", "0", "]"), "members": list("{", `"":0`, "}"),
		"escapes": list("[", `"\n"`, "]"), "string": list(`"`, "x", `"`),
	}
}

func BenchmarkModeKey(b *testing.B) {
	for name, value := range costlyJSON() {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(value)))
			for b.Loop() {
				codec.ModeKey(value)
			}
		})
	}
}

func BenchmarkCostlyRequest(b *testing.B) {
	for name, value := range costlyJSON() {
		b.Run(name, func(b *testing.B) {
			request := []byte("\x17" + `{"daemon":"a","mode":` + string(value) + "}")
			b.SetBytes(int64(len(request)))
			for b.Loop() {
				_, _ = codec.DecodeConnectRequest(request)
			}
		})
	}
}
