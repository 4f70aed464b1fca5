package formats

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
)

func TestLookup(t *testing.T) {
	for path, want := range map[string]string{"a.json": "json", "b.HTM": "html", "x.json/c.jsonl": "ndjson", "json": "", "d.pdf": ""} {
		if f, err := OfFile(path); f.Name != want || (err == nil) != (want != "") {
			t.Errorf("%s is %q, %v; want %q", path, f.Name, err, want)
		}
	}
	if _, err := Named("xml"); err == nil || !strings.Contains(err.Error(), "ndjson") {
		t.Errorf("the error does not give the choice: %v", err)
	}
}

func TestEveryFormatEscapesControlCharacters(t *testing.T) {
	for _, f := range All {
		var out bytes.Buffer
		recorder := report.NewRecorder(report.Options{MaxListed: report.DefaultMaxListed, Lists: true, Frames: true})
		writer := f.New(&out, report.Settings{Frames: true, Watched: true, Live: true})
		recorder.Subscribe(report.Selected, writer.Events())
		if err := writer.Finish(reporttest.Record(recorder, reporttest.HostileRelay)); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsAny(out.String(), "\x1b\u009b\u202e") || !strings.Contains(out.String(), "u202e") {
			t.Errorf("in %s the name is missing, or not escaped", f.Name)
		}
	}
}

var errFull = errors.New("the disk is full")

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestEveryFormatReportsAFailedWrite(t *testing.T) {
	for _, refusals := range []uint32{1, 1500} {
		doc := reporttest.Document(report.DefaultMaxListed, reporttest.Refusals(refusals))
		for _, f := range All {
			if err := f.Write(fullDisk{}, doc); !errors.Is(err, errFull) {
				t.Errorf("%s gives %v", f.Name, err)
			}
		}
	}
}
