package codec

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// FuzzMembers holds the scanner against two other parsers.
func FuzzMembers(f *testing.F) {
	nested := func(depth int) string { return strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) }
	for _, v := range []string{
		`0`, `-0`, `01`, `-`, `1.`, `1.5e+3`, `1e`, `1E999`, `-.5`, `.5`, `true`, `tru`, `falsee`, `null`, ``, `[]`, `[ 1 , {} ]`, `[1,]`, `[1 2]`,
		`{"a":1,}`, `{"a"}`, `{"a":{"a":2}}`, `"x"`, `"\u00e9\n"`, `"\ud800"`, `"\u12"`, `"\x"`, "\"\t\"", "\"\xff\"", `"\`, `1,"\u0061":2`, `1}{`,
		nested(maxDepth), nested(maxDepth + 1),
	} {
		f.Add([]byte(`{"a":` + v + `}`))
		f.Add([]byte(" {\r\n\"b\" :\t" + v + ` , "c":1} `))
		f.Add([]byte(v))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		names := []string{"a", "b"}
		var want [2]gjson.Result
		wantCount := 0
		if json.Valid(data) && opensObject(data) {
			gjson.ParseBytes(data).ForEach(func(name, member gjson.Result) bool {
				if i := slices.Index(names, name.Str); i >= 0 {
					want[i] = member
				}
				wantCount++
				return true
			})
		}
		var got [2]value
		if count := members(data, names, got[:]); count != wantCount {
			t.Errorf("%d members, want %d", count, wantCount)
		}
		for i, v := range got {
			if n, _ := v.number(); !bytes.Equal(v, []byte(want[i].Raw)) || v.text() != want[i].Str || n != want[i].Num {
				t.Errorf("%s is %q, want %q", names[i], v, want[i].Raw)
			}
		}
	})
}
