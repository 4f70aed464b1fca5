package outputs

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dvsniff/dissect"
	"dvsniff/internal/outfile"
	"dvsniff/internal/report"
	"dvsniff/internal/report/formats"
)

func TestInterimReportIsNarrowedAndLeavesNoTrace(t *testing.T) {
	folder := t.TempDir()
	files := []string{filepath.Join(folder, "report.json"), filepath.Join(folder, "events.ndjson")}
	o, err := Open(Options{
		Stdout: io.Discard, Format: formats.All[0], Files: files, Mode: outfile.Public,
		Report: report.Options{MaxListed: 10, Narrowing: report.Narrowing{Daemons: []string{"render-farm"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(listed bool) {
		t.Helper()
		for _, name := range files {
			text, err := os.ReadFile(name)
			if err != nil || strings.Contains(string(text), "1001") != listed || strings.Contains(string(text), "1002") {
				t.Errorf("%s should list scope 1001 (%v), and never 1002: %v\n%s", name, listed, err, text)
			}
		}
	}
	done := make(chan error)
	o.WriteInterim(&report.Run{
		OpenScopes: []*dissect.Scope{
			{Connection: 1, Scope: 1001, Daemon: "render-farm", Outcome: dissect.Open}, {Connection: 1, Scope: 1002, Daemon: "archive", Outcome: dissect.Open},
		},
		OpenConnections: []*dissect.Connection{{ID: 1}},
	}, func(err error) { done <- err })
	if !o.Busy() {
		t.Error("not busy while the report is being written")
	}
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	expect(true)
	if err := o.FinishFiles(o.Recorder.Document(&report.Run{})); err != nil {
		t.Fatal(err)
	}
	expect(false)
}

func TestWithoutSecretsLeavesTheOriginal(t *testing.T) {
	doc := &report.Document{Frames: []*dissect.Frame{{Meaning: "auth", Payload: &dissect.Payload{Hex: "00"}}}}
	if safe := WithoutSecrets(doc).Frames[0]; safe.Payload != nil || safe.Meaning != "auth" || doc.Frames[0].Payload == nil {
		t.Errorf("the copy is %+v, and the original %+v", safe, doc.Frames[0])
	}
}

func TestWithoutSecretsLeavesOnlyTheKindsOfErrors(t *testing.T) {
	scopes := []*dissect.Scope{{Error: []byte(`{"kind":"denied","key":"1"}`)}, {Error: []byte(`"key"`), ErrorText: "key"}}
	doc := &report.Document{Tool: report.Tool{Flags: []string{"--show-errors"}}, Connections: []*report.ListedConnection{{Scopes: scopes}}}
	safe := WithoutSecrets(doc)
	if got := safe.Connections[0].Scopes; string(got[0].Error) != `{"kind":"denied"}` || got[1].Error != nil || got[1].ErrorText != "" || len(safe.Tool.Flags) > 0 {
		t.Errorf("the copy has %+v, %+v and %v", got[0], got[1], safe.Tool.Flags)
	}
	if kept := doc.Connections[0].Scopes; !report.HasErrorBody(kept[0]) || kept[1].ErrorText == "" {
		t.Error("the original has lost its bodies")
	}
}
