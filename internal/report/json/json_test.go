package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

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
	for id := range uint32(2000) {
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
		reporttest.Fill(&doc, seed, text, number)
		expectTheSameValue(t, &doc)
	})
}

type failingWriter struct{ writes int }

func (w *failingWriter) Write([]byte) (int, error) {
	w.writes++
	return 0, io.ErrClosedPipe
}

func TestAFailedWriteEndsTheReport(t *testing.T) {
	var w failingWriter
	if err := writeLong(&w, reporttest.Document(report.DefaultMaxListed, reporttest.Refusals(300))); !errors.Is(err, io.ErrClosedPipe) || w.writes != 1 {
		t.Errorf("%d writes gave %v", w.writes, err)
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

func TestAPackedDocumentIsWrittenAsTheWholeOne(t *testing.T) {
	var texts [2]bytes.Buffer
	for i, oneByOne := range []bool{false, true} {
		recorder := report.NewRecorder(report.Options{MaxListed: 3000, Lists: true, OneByOne: oneByOne})
		events, problem := recorder.Events(), &dissect.Problem{ID: 7}
		for n := range uint64(3100) {
			id := n ^ 5 + 1
			for number := range uint32(n % 4) {
				s := &dissect.Scope{}
				reporttest.Fill(s, n+uint64(number), fmt.Sprint(n), 0.5)
				s.Connection, s.Scope, s.Outcome = id, number, dissect.Cut
				events.Scope(s)
			}
			events.Connection(&dissect.Connection{ID: id, Dialer: fmt.Sprint(n)})
			if n%100 == 1 {
				problem.Victims = append(problem.Victims, dissect.VictimScope{Connection: id, AllCut: true})
			}
		}
		doc := recorder.Document(&report.Run{Result: dissect.Result{Problems: []*dissect.Problem{problem}}})
		if err := write(&texts[i], doc); err != nil || doc.Packed() != oneByOne || doc.ScopesOmitted == 0 {
			t.Fatalf("packed is %t, %d scopes are omitted, and the error is %v", doc.Packed(), doc.ScopesOmitted, err)
		}
	}
	if !bytes.Equal(texts[0].Bytes(), texts[1].Bytes()) {
		t.Error("the two differ")
	}
}
