package dissect_test

import (
	"reflect"
	"testing"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func TestCopiesOfBorrowedRecordsAreThoseThatWouldBeKept(t *testing.T) {
	var c w.Capture
	openTunnel(&c)
	other := c.Open("198.51.100.77:50000")
	other.Connect(1, "nobody")
	other.Connect(2, "nobody else")
	other.Reset(w.Dialer)

	var kept, copied struct {
		scopes      []*dissect.Scope
		connections []*dissect.Connection
	}
	run(dissect.Events{Scope: collect(&kept.scopes), Connection: collect(&kept.connections)}, dissect.Options{}, w.Packets(c.Segments, 0))
	run(dissect.Events{
		Scope:      func(s *dissect.Scope) { copied.scopes = append(copied.scopes, new(*s)) },
		Connection: func(r *dissect.Connection) { copied.connections = append(copied.connections, new(*r)) },
		Borrows:    true,
	}, dissect.Options{}, w.Packets(c.Segments, 0))
	if len(kept.scopes) != 3 || len(kept.connections) != 2 || !reflect.DeepEqual(kept, copied) {
		t.Errorf("%d scopes and %d connections were kept, and the copies are %+v", len(kept.scopes), len(kept.connections), copied)
	}
}
