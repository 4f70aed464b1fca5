package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dvsniff/internal/report"
	"dvsniff/internal/testkit/nettest"
	"dvsniff/internal/testkit/wiretest"
)

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

// transcript is the output of a process that may still be running.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr transcript
}

func start(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: command, t: t}
	p.Stderr = &p.stderr
	if p.Stdout == nil {
		p.Stdout = &p.stdout
	}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(4*patience, func() { _ = p.Process.Kill() })
	t.Cleanup(func() { watchdog.Stop() })
	return p
}

func needs(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s: %v", program, err)
	}
}

// sniff returns once dvsniff is capturing.
func sniff(t *testing.T, ns *nettest.Namespace, device string, args ...string) *process {
	t.Helper()
	p := start(t, ns.Command("dvsniff", append(args, "-i", device)...))
	p.await(&p.stderr, "listening on "+device+"\n")
	return p
}

// tcpdump returns once tcpdump is capturing. It writes each packet to the file at once.
func tcpdump(t *testing.T, ns *nettest.Namespace, device string, to *os.File) *process {
	t.Helper()
	needs(t, "tcpdump")
	command := ns.Command("tcpdump", "-i", device, "--immediate-mode", "-U", "-B", "131072", "-Z", "root", "-w", "-", "tcp port "+providerPort)
	command.Stdout = to
	p := start(t, command)
	p.await(&p.stderr, "listening on")
	return p
}

func eventually(t *testing.T, done func() bool, otherwise func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(otherwise())
		}
	}
}

func (p *process) await(in *transcript, text string) {
	p.t.Helper()
	eventually(p.t, func() bool { return strings.Contains(in.String(), text) },
		func() string { return fmt.Sprintf("no %q in the output:\n%s%s", text, &p.stdout, &p.stderr) })
}

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	if err := p.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// exits waits for the given status, and returns standard output.
func (p *process) exits(status int) []byte {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != status {
		p.t.Fatalf("%s: %v, want exit status %d\n%s%s", p, err, status, &p.stdout, &p.stderr)
	}
	return []byte(p.stdout.String())
}

func decode(t *testing.T, text []byte) *report.Document {
	t.Helper()
	var doc report.Document
	if err := json.Unmarshal(text, &doc); err != nil || bytes.Contains(text, []byte(wiretest.Secret)) {
		t.Fatalf("the report does not decode, or holds a secret: %v\n%s", err, text)
	}
	return &doc
}

func reportOn(t *testing.T, args ...string) *report.Document {
	t.Helper()
	return decode(t, output(t, append(args, "--format=json")...))
}

// brief gives each finding as "severity rule scope".
func brief(doc *report.Document) []string {
	var lines []string
	for _, f := range doc.Findings {
		line := fmt.Sprintf("%s %s", f.Severity, f.Rule)
		if f.Scope != nil {
			line += fmt.Sprint(" ", *f.Scope)
		}
		lines = append(lines, line)
	}
	return lines
}

func expectFindings(t *testing.T, from string, doc *report.Document, want ...string) {
	t.Helper()
	if got := brief(doc); !slices.Equal(got, want) {
		t.Fatalf("the findings from %s are %q, want %q", from, got, want)
	}
}

func expectPrivate(t *testing.T, path string) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%s is missing, or others can read it: %v", path, err)
	}
}
