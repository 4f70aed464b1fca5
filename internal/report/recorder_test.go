package report_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

func TestCapsKeepWhatFindingsReferToAndCountTheRest(t *testing.T) {
	doc := reporttest.Document(3, func(c *w.Capture) {
		for i := range 5 {
			c.Open(fmt.Sprint("203.0.113.1:", i)).Close(w.Dialer)
		}
		reporttest.Refusals(500)(c)
	})
	s, last := doc.Summary, doc.Connections[len(doc.Connections)-1]
	if s.Violations != 5 || len(doc.Findings) != 3 || doc.FindingsOmitted[dissect.FrameAfterFinish] != 2 {
		t.Errorf("%d violations, %d listed, %v omitted", s.Violations, len(doc.Findings), doc.FindingsOmitted)
	}
	// The cap, what the listed findings refer to, and an example of each daemon's refusals.
	const mostScopes = 3 + 3 + 7
	if len(doc.Connections) != 4 || doc.ConnectionsOmitted != 2 || s.ConnectScopes != 500 || int(doc.ScopesOmitted)+len(last.Scopes) != 500 || len(last.Scopes) > mostScopes {
		t.Errorf("%d connections and %d scopes are listed, and %d and %d omitted", len(doc.Connections), len(last.Scopes), doc.ConnectionsOmitted, doc.ScopesOmitted)
	}
	for _, f := range doc.Findings {
		if !slices.ContainsFunc(last.Scopes, func(s *dissect.Scope) bool { return s.Scope == *f.Scope }) {
			t.Errorf("scope %d has a finding and is not listed", *f.Scope)
		}
	}
}

// feed gives a recorder one socket with one connect, and on every tenth a violation.
func feed(events dissect.Events, id uint64) {
	span := dissect.Span{Start: dissect.Time(id) * 1e9}
	events.Scope(&dissect.Scope{Connection: id, Scope: 1, Endpoint: codec.EndpointConnect, Daemon: "farm", Outcome: dissect.Closed, Span: span, TimeToConnect: new(dissect.Millis(id))})
	if id%10 == 0 {
		events.Finding(&dissect.Finding{Rule: dissect.ConnectedTwice, Severity: dissect.Violation, Connection: id, Scope: new(uint32(1)), Time: span.Start})
	}
	events.Connection(&dissect.Connection{ID: id, Span: span})
}

func encoded(t *testing.T, doc *report.Document) string {
	t.Helper()
	var text strings.Builder
	if err := report.NewJSONEncoder(&text).Encode(doc); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestADocumentInMidRunChangesNothingAndNeverChanges(t *testing.T) {
	options := report.Options{MaxListed: 20, Lists: true, Latest: true}
	asked, undisturbed := report.NewRecorder(options), report.NewRecorder(options)
	open := &report.Run{
		OpenScopes:      []*dissect.Scope{{Connection: 999, Endpoint: codec.EndpointConnect, Daemon: "farm", Outcome: dissect.Open}},
		OpenConnections: []*dissect.Connection{{ID: 999}},
	}
	taken := map[*report.Document]string{}
	for id := range uint64(300) {
		feed(asked.Events(), id+1)
		feed(undisturbed.Events(), id+1)
		doc := asked.Document(open)
		if last := doc.Connections[len(doc.Connections)-1]; last.ID != 999 || len(last.Scopes) != 1 || doc.Summary.Outcomes[dissect.Open] != 1 {
			t.Fatalf("after %d sockets, the open scope is not there once: %+v", id+1, last)
		}
		taken[doc] = encoded(t, doc)
	}
	for doc, then := range taken {
		if encoded(t, doc) != then {
			t.Fatal("a document changed after it was taken")
		}
	}
	if encoded(t, asked.Document(&report.Run{})) != encoded(t, undisturbed.Document(&report.Run{})) {
		t.Error("taking documents changed the last one")
	}
}

func TestAnEndlessRunListsTheLatestInFlatMemory(t *testing.T) {
	const sockets = 10_000
	recorder := report.NewRecorder(report.Options{MaxListed: 100, Lists: true, Latest: true})
	events := recorder.Events()
	var heap [2]runtime.MemStats
	for half := range heap {
		for id := range sockets {
			feed(events, uint64(half*sockets+id+1))
		}
		runtime.GC()
		runtime.ReadMemStats(&heap[half])
	}
	if grown := int64(heap[1].HeapAlloc - heap[0].HeapAlloc); grown > 8*sockets {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	doc := recorder.Document(&report.Run{})
	var scopes []*dissect.Scope
	for _, c := range doc.Connections {
		scopes = append(scopes, c.Scopes...)
	}
	if uint64(len(doc.Connections))+doc.ConnectionsOmitted != 2*sockets || uint64(len(scopes))+doc.ScopesOmitted != 2*sockets || doc.Findings[len(doc.Findings)-1].Connection != 2*sockets {
		t.Errorf("%d connections and %d scopes are listed, and %d and %d omitted", len(doc.Connections), len(scopes), doc.ConnectionsOmitted, doc.ScopesOmitted)
	}
	index := report.IndexScopes(scopes, nil)
	for _, f := range doc.Findings {
		if index.Of(f) == nil {
			t.Errorf("connection %d has a finding and its scope is not listed", f.Connection)
		}
	}
}

func TestOnlyWhatIsListedIsAskedFor(t *testing.T) {
	events := report.NewRecorder(report.Options{Lists: true, MaxListed: 1}).Events()
	for id, want := range []bool{true, false} {
		s := &dissect.Scope{Connection: uint64(id + 1), Outcome: dissect.Closed}
		if events.ListsScope(s) != want || events.ListsConnection(s.Connection) != want {
			t.Errorf("connection %d: want %t", s.Connection, want)
		}
		events.Scope(s)
	}
	streaming := report.NewRecorder(report.Options{Lists: true, MaxListed: 1})
	streaming.Subscribe(report.Selected, dissect.Events{Scope: func(*dissect.Scope) {}})
	if streaming.Events().ListsScope != nil {
		t.Error("a listener would get scopes without their detail")
	}
}

// The lists of a run without end pack nothing, so they show what the others must hold.
func TestLongListsAreTheSamePacked(t *testing.T) {
	const sockets = 3000
	var lists [2]string
	for i, latest := range []bool{false, true} {
		recorder := report.NewRecorder(report.Options{MaxListed: report.DefaultMaxListed, Lists: true, Latest: latest})
		events := recorder.Events()
		// The records are lent, and the first connection stays open throughout.
		var scope dissect.Scope
		var connection dissect.Connection
		for n := range uint64(sockets) {
			for _, id := range []uint64{1, sockets + 1 - n} {
				scope = dissect.Scope{Connection: id, Scope: uint32(n), Order: sockets - n, Tag: new(uint8(1)), Daemon: fmt.Sprint("farm-", n), Outcome: dissect.Closed}
				events.Scope(&scope)
			}
			connection = dissect.Connection{ID: sockets + 1 - n, Dialer: fmt.Sprint(n), Protocol: codec.ProviderProtocol}
			events.Connection(&connection)
			if n%1000 == 0 {
				recorder.Document(&report.Run{OpenScopes: []*dissect.Scope{{Connection: 1}}, OpenConnections: []*dissect.Connection{{ID: 1}}})
			}
		}
		events.Connection(&dissect.Connection{ID: 1})
		doc := recorder.Document(&report.Run{})
		if len(doc.Connections) != sockets+1 || len(doc.Connections[0].Scopes) != sockets || doc.Connections[1].Scopes[0].Daemon != "farm-2999" {
			t.Fatalf("%d connections are listed, the first with %d scopes", len(doc.Connections), len(doc.Connections[0].Scopes))
		}
		lists[i] = encoded(t, doc)
	}
	if lists[0] != lists[1] {
		t.Error("packing has changed the report")
	}
}
