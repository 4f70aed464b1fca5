package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func expectEntries(t *testing.T, folder string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(folder); err != nil || len(entries) != want {
		t.Errorf("the folder holds %v (%v), want %d entries", entries, err, want)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "report.json")
	write := func(text string, result error) error {
		return Write(name, Public, func(w io.Writer) error {
			_, _ = io.WriteString(w, text)
			return result
		})
	}
	if err := write("old", nil); err != nil {
		t.Fatal(err)
	}
	if err := write("new", io.ErrShortWrite); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("the error is %v", err)
	}
	if text, _ := os.ReadFile(name); string(text) != "old" {
		t.Errorf("the file holds %q", text)
	}
	expectEntries(t, filepath.Dir(name), 1)
}

func TestSoFarStaysPutAndDiscardAllLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	p, err := Create(filepath.Join(folder, "events.ndjson"), Public)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = p.WriteString("first\n")
	soFar, err := p.SoFar()
	_, _ = p.WriteString("second\n")
	if err := errors.Join(err, p.Flush()); err != nil {
		t.Fatal(err)
	}
	if text, _ := io.ReadAll(soFar); string(text) != "first\n" {
		t.Errorf("so far: %q", text)
	}
	DiscardAll()
	expectEntries(t, folder, 0)
}
