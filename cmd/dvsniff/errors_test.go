package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	w "dvsniff/internal/testkit/wiretest"
)

func TestErrorBodiesAreInEveryFormatOnlyOnRequest(t *testing.T) {
	// There are more of them than any format describes one by one.
	const connects = 30
	var c w.Capture
	s := c.Open(w.Connector)
	for n := range uint32(connects) {
		s.Connect(n, "farm")
		s.FromServer(w.Response(n, "\x01"+fmt.Sprintf([...]string{`{"kind":"denied","why":"echo%dx"}`, "echo%dx\x1b"}[n%2], n)), w.Finish(n))
	}
	s.FromClient(w.Request(connects, "\x16"))
	s.FromServer(w.Response(connects, "\x01"+fmt.Sprintf(`{"kind":"held","why":"echo%dx"}`, connects)))
	input := filepath.Join(t.TempDir(), "errors.pcap")
	w.WritePcap(create(t, input), c.Segments)

	for _, asked := range []bool{false, true} {
		folder, names := t.TempDir(), []string{"r.txt", "r.json", "r.ndjson", "r.html", "r.md"}
		args := []string{input, fmt.Sprint("--show-errors=", asked)}
		for _, name := range names {
			args = append(args, "-o", filepath.Join(folder, name))
		}
		start(t, exec.Command("dvsniff", args...)).exits(exitFindings)
		for _, name := range names {
			path := filepath.Join(folder, name)
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			text := string(content)
			for n := range connects + 1 {
				if strings.Contains(text, fmt.Sprintf("echo%dx", n)) != asked {
					t.Errorf("%s has body %d: %t", name, n, !asked)
				}
			}
			if strings.Contains(text, "\x1b") || !strings.Contains(strings.ToLower(text), "distinct") {
				t.Errorf("%s has a control character, or does not count the errors", name)
			}
			if info, err := os.Stat(path); asked && runtime.GOOS != "windows" && (err != nil || info.Mode().Perm() != 0o600) {
				t.Errorf("%s is not private: %v", name, err)
			}
		}
	}
}
