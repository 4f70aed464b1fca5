package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

// filler gives every member of a value, at any depth, its text and number, or leaves it empty now and then.
type filler struct {
	rng    *rand.Rand
	text   string
	number float64
}

func (f filler) fill(v reflect.Value, depth int) {
	kind := v.Type()
	switch {
	case depth > 0 && v.Kind() != reflect.Struct && f.rng.IntN(4) == 0:
	case kind == reflect.TypeFor[json.RawMessage]():
		raw, _ := json.Marshal(f.text) // A string always has an encoding.
		if codec.PortableJSON([]byte(f.text)) {
			raw = []byte(f.text)
		}
		v.SetBytes(raw)
	case v.Kind() == reflect.Struct:
		for member, field := range v.Fields() {
			if member.Tag.Get("json") != "-" {
				f.fill(field, depth)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(kind.Elem()))
		f.fill(v.Elem(), depth+1)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(kind, 2, 2))
		for i := range 2 {
			f.fill(v.Index(i), 0)
		}
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(kind))
		v.SetMapIndex(reflect.ValueOf(f.text).Convert(kind.Key()), reflect.Zero(kind.Elem()))
	case v.Kind() == reflect.String:
		v.SetString(f.text)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanFloat():
		v.SetFloat(f.number)
	case v.CanInt():
		v.SetInt(f.rng.Int64())
	default:
		v.SetUint(f.rng.Uint64() | 1)
	}
}

func expectTheSameValue(t *testing.T, doc *report.Document) {
	t.Helper()
	var long, plain bytes.Buffer
	if err := errors.Join(writeLong(&long, doc), report.NewJSONEncoder(&plain).Encode(doc)); err != nil {
		t.Fatal(err)
	}
	got, want := json.NewDecoder(&long), json.NewDecoder(&plain)
	for {
		gotToken, gotErr := got.Token()
		wantToken, wantErr := want.Token()
		if gotToken != wantToken || !errors.Is(gotErr, wantErr) {
			t.Fatalf("at byte %d the long form has %v, %v; want %v, %v", got.InputOffset(), gotToken, gotErr, wantToken, wantErr)
		}
		if wantErr != nil {
			return
		}
	}
}

func TestTheLongFormIsTheSameValue(t *testing.T) {
	withoutFrames := reporttest.Document(report.DefaultMaxListed, reporttest.Outage)
	withoutFrames.Frames = nil
	expectTheSameValue(t, withoutFrames)
	expectTheSameValue(t, reporttest.Document(report.DefaultMaxListed, reporttest.Refusals(300)))
}

func TestLongListsAreTheSameValueInParts(t *testing.T) {
	doc := reporttest.Document(report.DefaultMaxListed, reporttest.Refusals(1))
	c := doc.Connections[0]
	accept := &dissect.Scope{Error: json.RawMessage(`{"accepted":[],"scopes":[]}`), AcceptedOmitted: 7}
	for id := range uint32(5 * batchEntries) {
		accept.Accepted = append(accept.Accepted, &dissect.Accepted{ConnectionID: id, Connector: `"accepted":[`})
	}
	c.Scopes, c.ScopesOmitted = append(c.Scopes, accept, c.Scopes[0]), 3
	doc.Connections = append(doc.Connections, c)
	expectTheSameValue(t, doc)
}

func FuzzTheLongForm(f *testing.F) {
	for seed, text := range []string{"", "plain", "<\"\\\x00\x1b\u2028\u202e\xff\xe2\x80", ` {"kind" : ["\u00e9\n", 1e5, null]} `, "0", "\"\U0001f600\""} {
		f.Add(uint64(seed), text, []float64{0, 1e-6, 1e-7, 1.5, 1e21, -700.000125}[seed])
	}
	for _, raw := range []string{`[-0,1e-999,1E+5,0.0e0,123456789012345678901234567890]`, `{"":{},"":[[]],"\/\b\u0000":"\ud83d\ude00\\"}`, "null", "true", "\"\u2028\x7f\""} {
		f.Add(uint64(7), raw, 1.0)
	}
	f.Fuzz(func(t *testing.T, seed uint64, text string, number float64) {
		if math.IsNaN(number) || math.IsInf(number, 0) {
			t.Skip()
		}
		var doc report.Document
		filler{rand.New(rand.NewPCG(seed, 0)), text, number}.fill(reflect.ValueOf(&doc).Elem(), 0)
		// A listed connection always has its record.
		doc.Connections = slices.DeleteFunc(doc.Connections, func(c *report.ListedConnection) bool { return c.Connection == nil })
		expectTheSameValue(t, &doc)
	})
}

func BenchmarkTenThousandConnections(b *testing.B) {
	doc := reporttest.Document(report.DefaultMaxListed, reporttest.Refusals(1))
	doc.Connections = slices.Repeat(doc.Connections, 10_000)
	for b.Loop() {
		if err := write(io.Discard, doc); err != nil {
			b.Fatal(err)
		}
	}
}
