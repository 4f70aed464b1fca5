package report_test

import (
	"slices"
	"testing"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

func TestListsKeepToTheirMemoryAndSaySo(t *testing.T) {
	const scopes, callsEach, memory = 5000, 50, 1 << 20
	for _, latest := range []bool{false, true} {
		recorder := report.NewRecorder(report.Options{MaxListed: report.DefaultMaxListed, Lists: true, Frames: true, Latest: latest, Memory: memory})
		events := recorder.Events()
		for i := range uint32(scopes) {
			events.Frame(&dissect.Frame{Connection: 1, Payload: &dissect.Payload{JSON: make([]byte, 1000)}})
			events.Scope(&dissect.Scope{Connection: 1, Scope: i, Order: uint64(i), Calls: make([]dissect.Call, callsEach)})
		}
		events.Connection(&dissect.Connection{ID: 1})
		recorder.End()
		doc := recorder.Document(&report.Run{})
		listed, calls := doc.Connections[0].Scopes, 0
		for _, s := range listed {
			calls += len(s.Calls)
			if len(s.Calls)+int(s.CallsOmitted) != callsEach {
				t.Fatalf("a scope lists %d calls and omits %d", len(s.Calls), s.CallsOmitted)
			}
		}
		if len(listed) == 0 || len(listed)*400+calls*100+len(doc.Frames)*1000 > memory {
			t.Errorf("latest %v: %d scopes, %d calls and %d frames are listed", latest, len(listed), calls, len(doc.Frames))
		}
		if len(listed)+int(doc.ScopesOmitted) != scopes || len(doc.Frames)+int(doc.FramesOmitted) != scopes {
			t.Errorf("latest %v: the entries and the omissions do not add up", latest)
		}
		if latest != slices.ContainsFunc(listed, func(s *dissect.Scope) bool { return s.Scope == scopes-1 }) {
			t.Errorf("latest %v: the wrong end of the list was kept", latest)
		}
		if len(doc.Findings) != 1 || doc.Findings[0].Rule != dissect.LimitReached || doc.Summary.Notes != 1 {
			t.Errorf("latest %v: %d findings and %d notes", latest, len(doc.Findings), doc.Summary.Notes)
		}
	}
}
