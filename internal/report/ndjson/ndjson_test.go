package ndjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

func TestNoCapAppliesAndTheSummaryIsLast(t *testing.T) {
	var out bytes.Buffer
	recorder, writer := report.NewRecorder(report.Options{MaxListed: 1}), New(&out, report.Settings{Frames: true})
	recorder.Subscribe(report.Selected, writer.Events())
	if err := writer.Finish(reporttest.Record(recorder, reporttest.Refusals(200))); err != nil {
		t.Fatal(err)
	}
	var last struct {
		Event  string
		Frames int
	}
	counts := map[string]int{}
	for line := range bytes.Lines(out.Bytes()) {
		if err := json.Unmarshal(line, &last); err != nil {
			t.Fatal(err)
		}
		counts[last.Event]++
	}
	if last.Event != "summary" || counts["scope"] != 200 || counts["finding"] != 2 || counts["connection"] != 1 || counts["frame"] != last.Frames {
		t.Errorf("the events are %v, and the last is %+v", counts, last)
	}
}

func TestProblemsAndAcceptorsAreEvents(t *testing.T) {
	var out bytes.Buffer
	recorder, writer := report.NewRecorder(report.Options{MaxListed: 10}), New(&out, report.Settings{})
	recorder.Subscribe(report.Selected, writer.Events())
	if err := writer.Finish(reporttest.Record(recorder, reporttest.Outage)); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range bytes.Lines(out.Bytes()) {
		var e struct {
			Event, Phase, State string
			Count               int
		}
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		if e.Event == "problem" && e.Phase == "final" {
			got = append(got, fmt.Sprint("final ", e.Count))
		} else if e.Event == "problem" || e.Event == "acceptor" {
			got = append(got, e.Phase+e.State)
		}
	}
	if want := []string{"up", "up", "beganongoing", "down", "beganongoing", "up", "endedover", "final 6"}; !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
}
