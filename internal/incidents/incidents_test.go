package incidents

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
)

type fixture struct {
	*Recorder
	clock    time.Time
	gathered []int // how many findings and problems each incident had
	results  chan error
}

// start returns a Recorder whose incidents have a report of 100 bytes and evidence of 200.
func start(t *testing.T, folder string, maxBytes int64) *fixture {
	t.Helper()
	f := &fixture{clock: time.Now(), results: make(chan error, 100)}
	file := func(extension string, size int) File {
		return File{extension, func(w io.Writer) error { _, err := w.Write(make([]byte, size)); return err }}
	}
	var err error
	f.Recorder, err = New(Options{
		Folder: folder, MaxBytes: maxBytes, Quiet: DefaultQuiet, Saved: func(_ string, err error) { f.results <- err },
		Gather: func(findings []*dissect.Finding, problems []*dissect.Problem) []File {
			f.gathered = append(f.gathered, len(findings)+len(problems))
			return []File{file(".json", 100), file(".pcapng", 200)}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	f.now = func() time.Time { return f.clock }
	return f
}

// violate reports a violation after a time, and waits for any incident that it starts.
func (f *fixture) violate(after time.Duration, daemon string) error {
	f.clock = f.clock.Add(after)
	f.Finding(&dissect.Finding{Rule: dissect.ConnectedTwice, Severity: dissect.Violation, Daemon: daemon})
	before := len(f.gathered)
	f.Poll()
	if len(f.gathered) == before {
		return nil
	}
	return <-f.results
}

func expectFiles(t *testing.T, folder string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(folder)
	var got []string
	for _, entry := range entries {
		got = append(got, strings.Replace(entry.Name(), "-19700101T000000Z", "", 1))
		if info, _ := entry.Info(); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", entry.Name(), info.Mode())
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestFaultThatGoesOnIsOneIncident(t *testing.T) {
	f := start(t, t.TempDir(), DefaultMaxBytes)
	f.Finding(&dissect.Finding{Rule: dissect.TrailingBytes, Severity: dissect.Warning})
	for range 100 {
		_ = f.violate(DefaultQuiet-time.Second, "build-farm")
	}
	_ = f.violate(DefaultQuiet, "build-farm")
	f.Close()
	if !slices.Equal(f.gathered, []int{1, 1}) {
		t.Errorf("the incidents had %v findings, want one for the beginning and one for the return", f.gathered)
	}
}

func TestWhatTheRateHoldsBackSharesTheNextIncident(t *testing.T) {
	f := start(t, t.TempDir(), DefaultMaxBytes)
	for i := range burst + 3 {
		_ = f.violate(time.Second, fmt.Sprint(i))
	}
	_ = f.violate(window-(burst+2)*time.Second, "0")
	for i := range 2 * maxPending {
		f.Problem(&dissect.Problem{Kind: dissect.ConnectUntaken, Daemon: fmt.Sprint(i)})
	}
	f.Close()
	if want := []int{1, 1, 1, 1, 1, 3, maxPending}; !slices.Equal(f.gathered, want) {
		t.Errorf("the incidents had %v findings, want %v", f.gathered, want)
	}
}

func TestOldestIncidentsMakeRoomAcrossRestarts(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "incidents")
	for run := range 3 {
		f := start(t, folder, 800)
		if run == 0 {
			_ = os.WriteFile(filepath.Join(folder, "notes.txt"), make([]byte, 1000), 0o600)
		}
		if err := f.violate(0, ""); err != nil {
			t.Error(err)
		}
		f.Close()
	}
	expectFiles(t, folder, "000002-connected-twice.json", "000002-connected-twice.pcapng", "000003-connected-twice.json", "000003-connected-twice.pcapng", "notes.txt")
	if info, _ := os.Stat(folder); info.Mode().Perm() != 0o700 {
		t.Errorf("the folder has mode %v", info.Mode())
	}
}

func TestFileThatCannotFitIsLeftOutAndSaid(t *testing.T) {
	folder := t.TempDir()
	f := start(t, folder, 299)
	if err := f.violate(0, ""); err == nil || !strings.Contains(err.Error(), "--incidents-size") {
		t.Errorf("the error is %v", err)
	}
	f.Close()
	expectFiles(t, folder, "000001-connected-twice.json")
}
