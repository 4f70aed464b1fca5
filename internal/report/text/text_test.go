package text

import (
	"strings"
	"testing"

	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

func TestFramesAreListedOnceWhetherWatchedOrNot(t *testing.T) {
	var outputs [2]strings.Builder
	for i, watched := range []bool{true, false} {
		recorder := report.NewRecorder(report.Options{MaxListed: report.DefaultMaxListed, Lists: true, Frames: true})
		writer := New(&outputs[i], report.Settings{Inputs: []string{"script.pcap"}, Frames: true, Watched: watched})
		recorder.Listen(writer.Events())
		if err := writer.Finish(reporttest.Record(recorder, reporttest.HostileRelay)); err != nil {
			t.Fatal(err)
		}
	}
	if got := outputs[0].String(); got != outputs[1].String() || strings.Count(got, "MEANING") != 1 || !strings.Contains(got, reporttest.Hostile) {
		t.Errorf("watched:\n%s\nnot watched:\n%s", got, &outputs[1])
	}
}
