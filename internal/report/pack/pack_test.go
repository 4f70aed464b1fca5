package pack_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"dvsniff/dissect"
	"dvsniff/internal/report/pack"
	"dvsniff/internal/report/reporttest"
)

// filled has texts that repeat, and texts that differ only where the hash does not look.
func filled[T any](n int) *T {
	record := new(T)
	reporttest.Fill(record, uint64(n), fmt.Sprint(n/3%50, strings.Repeat("x", 9)), float64(n)/7)
	return record
}

// This fails when a record gains a field that is not packed.
func TestRecordsComeBackAsTheyWere(t *testing.T) {
	const records = 2000
	var store pack.Store
	for n := range records {
		store.AddScope(filled[dissect.Scope](n))
		store.AddConnection(filled[dissect.Connection](n), uint64(n))
	}
	var scopes, connections int
	for got := range store.Scopes {
		if want := filled[dissect.Scope](scopes); !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %+v\nwant %+v", got, want)
		}
		scopes++
	}
	for got, omitted := range store.Connections {
		if want := filled[dissect.Connection](connections); !reflect.DeepEqual(got, want) || omitted != uint64(connections) {
			t.Fatalf("got  %+v, %d\nwant %+v, %d", got, omitted, want, connections)
		}
		connections++
	}
	if scopes != records || connections != records || store.CountConnections() != records {
		t.Errorf("%d scopes and %d connections came back", scopes, connections)
	}
}

func TestARecordLargerThanAChunk(t *testing.T) {
	want := []*dissect.Scope{{Scope: 1}, {Scope: 2, Calls: make([]dissect.Call, 10_000)}, {Scope: 3, Calls: []dissect.Call{}}}
	var store pack.Store
	for _, s := range want {
		store.AddScope(s)
	}
	var got []*dissect.Scope
	for s := range store.Scopes {
		got = append(got, s)
	}
	if !reflect.DeepEqual(got, want) {
		t.Error("the scopes have changed")
	}
}
