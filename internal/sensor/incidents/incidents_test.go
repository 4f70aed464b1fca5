package incidents

import (
	"errors"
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
	capture  dissect.Time
	wall     time.Time
	gathered []int // how many findings and problems each incident had
	results  []error
}

// start returns a Recorder whose incidents have a report of 100 bytes and evidence of 200.
func start(t *testing.T, folder string, maxBytes int64) *fixture {
	t.Helper()
	f := &fixture{capture: 1}
	file := func(extension string, size int) File {
		return File{extension, func(w io.Writer) error { _, err := w.Write(make([]byte, size)); return err }}
	}
	var err error
	f.Recorder, err = New(Options{
		Folder: folder, MaxBytes: maxBytes, Quiet: DefaultQuiet, Saved: func(_ string, err error) { f.results = append(f.results, err) },
		Gather: func(findings []*dissect.Finding, problems []*dissect.Problem) []File {
			f.gathered = append(f.gathered, len(findings)+len(problems))
			return []File{file(".json", 100), file(".pcapng", 200)}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	f.writer.now = func() time.Time { return f.wall }
	f.Reached(f.capture)
	return f
}

// violate reports a violation after a time, and waits for any incident that it starts.
func (f *fixture) violate(after time.Duration, daemon string) error {
	f.capture += dissect.Time(after)
	f.Finding(&dissect.Finding{Rule: dissect.ConnectedTwice, Severity: dissect.Violation, Daemon: daemon}, f.capture)
	f.results = nil
	f.Reached(f.capture + dissect.Time(together))
	f.Poll()
	return errors.Join(f.results...)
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
	f.Finding(&dissect.Finding{Rule: dissect.TrailingBytes, Severity: dissect.Warning}, f.capture)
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
	for i := range 2 * maxCauses {
		f.ProblemBegan(&dissect.Problem{Kind: dissect.ConnectUntaken, Daemon: fmt.Sprint(i)})
	}
	f.Close()
	if want := []int{1, 1, 1, 1, 1, 3, maxCauses}; !slices.Equal(f.gathered, want) {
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

func TestCausesWithinASecondShareAnIncident(t *testing.T) {
	f := start(t, t.TempDir(), DefaultMaxBytes)
	for i, after := range []time.Duration{0, 500 * time.Millisecond, time.Hour, -24 * time.Hour} {
		f.capture += dissect.Time(after)
		f.Finding(&dissect.Finding{Rule: dissect.ConnectedTwice, Severity: dissect.Violation, Daemon: fmt.Sprint(i)}, f.capture)
		f.Reached(f.capture)
		f.Poll()
	}
	_ = f.violate(DefaultQuiet, "0") // The clock has stepped back, and goes on from there.
	if want := []int{2, 2, 1}; !slices.Equal(f.gathered, want) {
		t.Errorf("the incidents had %v findings, want %v", f.gathered, want)
	}
}

func TestQuietBeginsWhenAProblemEnds(t *testing.T) {
	f := start(t, t.TempDir(), DefaultMaxBytes)
	for _, absent := range []time.Duration{0, time.Second, DefaultQuiet} {
		f.capture += dissect.Time(absent)
		f.Reached(f.capture)
		f.ProblemBegan(&dissect.Problem{Kind: dissect.ConnectUntaken})
		f.capture += dissect.Time(time.Hour)
		f.Reached(f.capture)
		f.Poll()
		f.ProblemEnded(&dissect.Problem{Kind: dissect.ConnectUntaken, Until: f.capture})
	}
	if !slices.Equal(f.gathered, []int{1, 1}) {
		t.Errorf("the incidents had %v problems, want one for the beginning and one for the last return", f.gathered)
	}
}

func TestFolderThatWasRemovedIsMadeAgain(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "incidents")
	f := start(t, folder, DefaultMaxBytes)
	if err := errors.Join(f.violate(0, "a"), os.RemoveAll(folder), f.violate(time.Minute, "b"), f.Close()); err != nil {
		t.Error(err)
	}
	expectFiles(t, folder, "000002-connected-twice.json", "000002-connected-twice.pcapng")
}

func TestIncidentThatTheDiskFailedIsTriedAgain(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "incidents")
	f := start(t, folder, DefaultMaxBytes)
	block := func() {
		if err := errors.Join(os.RemoveAll(folder), os.WriteFile(folder, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	block()
	if err := f.violate(0, "a"); err == nil {
		t.Error("the failure was not told")
	}
	f.wall = f.wall.Add(minRest)
	if err := errors.Join(f.violate(time.Minute, "b"), os.Remove(folder)); err != nil {
		t.Errorf("the same failure was told again: %v", err)
	}
	f.wall = f.wall.Add(minRest)
	f.Poll()
	expectFiles(t, folder, "000001-connected-twice.json", "000001-connected-twice.pcapng", "000002-connected-twice.json", "000002-connected-twice.pcapng")

	block()
	_ = f.violate(time.Minute, "c")
	if err := f.Close(); err == nil {
		t.Error("an incident was lost, and Close did not say so")
	}
}
