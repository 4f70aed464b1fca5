package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// buildManualProgram builds the program of docs/library.md in a module of its own.
func buildManualProgram(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(filepath.Join(root, "docs", "library.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, program, _ := strings.Cut(string(page), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	files := map[string][]byte{"main.go": []byte(program)}
	// With every requirement listed, go needs no module that this test's own build has not fetched.
	for _, name := range []string{"go.mod", "go.sum"} {
		if files[name], err = os.ReadFile(filepath.Join(root, name)); err != nil {
			t.Fatal(err)
		}
	}
	folder := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/other", "-require=dvsniff@v0.0.0", "-replace=dvsniff=" + root},
		{"build", "-o", "other.exe"},
	} {
		command := exec.Command("go", args...)
		command.Dir, command.Env = folder, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %q: %v\n%s", args, err, out)
		}
	}
	return filepath.Join(folder, "other.exe")
}

func TestAnotherModuleGetsTheCommandsFindings(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a program")
	}
	t.Parallel()
	program := buildManualProgram(t)
	folder := t.TempDir()
	saved, evidence := filepath.Join(folder, "saved.pcapng"), filepath.Join(folder, "evidence.pcapng")
	output(t, "any-interface.pcap", "-w", saved, "--evidence", evidence)

	for _, path := range []string{"any-interface.pcap", saved, evidence, "input-truncated.pcap"} {
		doc := decode(t, output(t, path, "--format=json"))
		if len(doc.Findings) == 0 {
			t.Errorf("%s has no finding to compare", path)
		}
		want := []string{fmt.Sprintln(doc.Summary.Verdict)}
		for _, f := range doc.Findings {
			want = append(want, fmt.Sprintln(f.Severity, f.Rule, f.Packet, f.Message))
		}
		slices.Sort(want)
		command := exec.Command(program, path)
		command.Dir = samplesFolder
		out, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if diff := cmp.Diff(want, slices.Sorted(strings.Lines(string(out)))); diff != "" {
			t.Errorf("%s (-command +program):\n%s", path, diff)
		}
	}
}
