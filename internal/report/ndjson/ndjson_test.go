package ndjson

import (
	"bytes"
	"encoding/json"
	"testing"

	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

func TestNoCapAppliesAndTheSummaryIsLast(t *testing.T) {
	var out bytes.Buffer
	recorder, writer := report.NewRecorder(report.Options{MaxListed: 1}), New(&out, report.Settings{Frames: true})
	recorder.Listen(writer.Events())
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
