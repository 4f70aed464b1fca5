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

func scopeOf(connection, n int) *dissect.Scope {
	s := filled[dissect.Scope](3*connection + n)
	s.Connection = uint64(connection)
	return s
}

func connectionOf(id int) *dissect.Connection {
	c := filled[dissect.Connection](id)
	c.ID = uint64(id)
	return c
}

// This fails when a record gains a field that is not packed.
func TestRecordsComeBackAsTheyWere(t *testing.T) {
	const connections = 700
	var store pack.Store
	for n := range 3 {
		for id := connections; id > 0; id-- {
			store.AddScope(scopeOf(id, n))
			// Every tenth has not ended.
			if n == 0 && id%10 != 0 {
				store.AddConnection(connectionOf(id), uint64(2*id))
			}
		}
	}
	snapshot := store.Snapshot()
	store.AddScope(scopeOf(1, 3))

	for _, recycle := range []bool{false, true} {
		var checks []func()
		r := snapshot.Reader()
		for id := 1; id < connections; id++ {
			if id%10 == 0 {
				continue
			}
			if next, ok := r.NextID(); !ok || next != uint64(id) {
				t.Fatalf("the next is %d, %t; want %d", next, ok, id)
			}
			c, omitted := r.Connection()
			scopes := r.AppendScopes(nil, uint64(id))
			check := func() {
				if !reflect.DeepEqual(c, connectionOf(id)) || omitted != uint64(2*id) {
					t.Fatalf("got  %+v, %d\nwant %+v", c, omitted, connectionOf(id))
				}
				if !reflect.DeepEqual(scopes, []*dissect.Scope{scopeOf(id, 0), scopeOf(id, 1), scopeOf(id, 2)}) {
					t.Fatalf("the %d scopes of connection %d have changed", len(scopes), id)
				}
			}
			if recycle {
				check()
				r.Recycle()
			} else {
				checks = append(checks, check)
			}
		}
		for _, check := range checks {
			check()
		}
		if id, ok := r.NextID(); ok {
			t.Errorf("connection %d is left", id)
		}
	}
}

func TestARecordLargerThanAChunk(t *testing.T) {
	want := []*dissect.Scope{{Scope: 1}, {Scope: 2, Calls: make([]dissect.Call, 10_000)}, {Scope: 3, Calls: []dissect.Call{}}}
	var store pack.Store
	for _, s := range want {
		store.AddScope(s)
	}
	if got := store.Snapshot().Reader().AppendScopes(nil, 0); !reflect.DeepEqual(got, want) {
		t.Error("the scopes have changed")
	}
}
