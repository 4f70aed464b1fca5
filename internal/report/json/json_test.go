package json

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"testing"

	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

// everyMember returns a document in which no member is left out for being empty.
func everyMember() *report.Document {
	doc := &report.Document{}
	for _, field := range reflect.ValueOf(doc).Elem().Fields() {
		switch kind := field.Type(); field.Kind() {
		case reflect.Slice:
			field.Set(reflect.MakeSlice(kind, 2, 2))
		case reflect.Map:
			field.Set(reflect.MakeMap(kind))
			field.SetMapIndex(reflect.Zero(kind.Key()), reflect.Zero(kind.Elem()))
		case reflect.Pointer:
			field.Set(reflect.New(kind.Elem()))
		case reflect.Uint64:
			field.SetUint(7)
		}
	}
	doc.Connections = []*report.ListedConnection{}
	return doc
}

func TestTheLongFormIsTheSameValue(t *testing.T) {
	withoutFrames := reporttest.Document(3, reporttest.HostileRelay)
	withoutFrames.Frames = nil
	for _, doc := range []*report.Document{reporttest.Document(report.DefaultMaxListed, reporttest.Refusals(1000)), withoutFrames, everyMember()} {
		var long, got, want bytes.Buffer
		if err := writeLong(&long, doc); err != nil {
			t.Fatal(err)
		}
		if err := report.NewJSONEncoder(&want).Encode(doc); err != nil {
			t.Fatal(err)
		}
		if err := json.Compact(&got, long.Bytes()); err != nil || got.String()+"\n" != want.String() {
			t.Errorf("the long form differs (%v):\n%.2000s\nwant\n%.2000s", err, &got, &want)
		}
	}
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
