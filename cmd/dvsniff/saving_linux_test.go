package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

const otherListener = "192.0.2.1:22"

func problemsOf(doc *report.Document) (lines []string) {
	for _, p := range doc.Problems {
		lines = append(lines, p.Message)
	}
	return lines
}

func TestHangBesideOtherTrafficIsSaved(t *testing.T) {
	t.Parallel()
	c := w.Capture{ACKEvery: 2}
	other := c.Dial("192.0.2.9:50000", otherListener)
	connector := c.Open(w.Connector)
	connector.Connect(1, "render-farm")
	connector.Connected(1)
	connector.Connect(2, "archive")
	c.Wait(20 * time.Second)
	other.Write(w.Dialer, []byte("another port's bytes"))
	folder := t.TempDir()
	original := filepath.Join(folder, "original.pcap")
	w.WritePcap(create(t, original), c.Segments)

	for name, rotation := range map[string][]string{"one": nil, "rotated": {"--rotate-size=1500"}} {
		saved, again := t.TempDir(), filepath.Join(folder, name+".pcapng")
		want := reportOn(t, append(rotation, original, "--port", providerPort, "-w", filepath.Join(saved, "saved.pcapng"))...)
		if len(want.Problems) != 1 || want.Problems[0].Examples[0].Input != original {
			t.Fatalf("the original has the problems %q", problemsOf(want))
		}
		for _, doc := range []*report.Document{reportOn(t, saved, "-w", again), reportOn(t, again)} {
			if !slices.Equal(problemsOf(doc), problemsOf(want)) || doc.Summary.Verdict != want.Summary.Verdict {
				t.Errorf("%s: %s with %q, want %s with %q", name, doc.Summary.Verdict, problemsOf(doc), want.Summary.Verdict, problemsOf(want))
			}
		}
		if content, _ := os.ReadFile(again); bytes.Contains(content, []byte("another port")) {
			t.Errorf("%s: another port was saved", name)
		}
	}
}

func TestHangOnAQuietPipeIsSaved(t *testing.T) {
	t.Parallel()
	s := startSensor(t, nil, "dvsniff", "-w", "saved.pcapng", "--stall=200ms", "-o", "report.json")
	s.script.Open(w.Connector).Connect(1, "archive")
	s.await(&s.stdout, "connect-unanswered")
	s.signal(syscall.SIGTERM).exits(exitOK)
	want, got := problemsOf(decode(t, s.read("report.json"))), problemsOf(reportOn(t, s.path("saved.pcapng"), "--stall=200ms"))
	if !slices.Equal(got, want) {
		t.Errorf("the saved file has %q, want %q", got, want)
	}
}

func TestFilteredPipeHasTheNumbersOfItsSavedFile(t *testing.T) {
	t.Parallel()
	for _, rotation := range [][]string{nil, {"--rotate-size=2KiB"}} {
		s := startSensor(t, nil, append([]string{"dvsniff", "-w", "saved.pcapng", "--port", providerPort, "-o", "report.json"}, rotation...)...)
		other := s.script.Dial("192.0.2.9:50000", otherListener)
		socket := s.misbehave()
		other.Write(w.Dialer, []byte("between"))
		socket.FromServer(w.Finish(1), w.Finish(1))
		s.await(&s.stdout, "frame-after-finish")
		s.signal(syscall.SIGTERM).exits(exitFindings)

		files, _ := filepath.Glob(s.path("saved*"))
		places := func(doc *report.Document) (lines []string) {
			for _, f := range doc.Findings {
				name := strings.TrimPrefix(filepath.Base(f.Input), "saved.pcapng")
				lines = append(lines, fmt.Sprintln(strings.TrimPrefix(name, "-"), f.Packet, f.Filter))
			}
			return lines
		}
		live, saved := decode(t, s.read("report.json")), reportOn(t, files...)
		if len(live.Findings) != 2 || !slices.Equal(places(live), places(saved)) || saved.Summary.Packets >= live.Summary.Packets {
			t.Errorf("the pipe has %q in %d packets, and its files %q in %d", places(live), live.Summary.Packets, places(saved), saved.Summary.Packets)
		}
	}
}

func TestKernelDropsAreSaved(t *testing.T) {
	for _, rotation := range [][]string{nil, {"--rotate-size=500KiB"}} {
		ns, folder := nettest.New(t), t.TempDir()
		sniffer := sniff(t, ns, "lo", append(rotation, "--format=json", "--ring-size=2MiB", "--ignore=capture-gap", "-w", filepath.Join(folder, "saved.pcapng"))...)
		s := openSession(t, ns, ns, "127.0.0.1")
		s.connect(1)
		sniffer.signal(syscall.SIGSTOP)
		for inner := range uint32(20) {
			s.call(1, inner, largeAnswer)
		}
		sniffer.signal(syscall.SIGCONT)
		dropped := decode(t, sniffer.signal(os.Interrupt).exits(exitOK)).Summary.Capture.KernelDrops

		doc := reportOn(t, folder)
		last := doc.Inputs[len(doc.Inputs)-1]
		if doc.Summary.Verdict != dissect.Partial || dropped == 0 || doc.Summary.Capture.KernelDrops != dropped || last.KernelDrops != dropped {
			t.Errorf("the saved files are %s, with %+v; want %d drops in the last", doc.Summary.Verdict, doc.Inputs, dropped)
		}
		needs(t, "tcpdump")
		if out, err := exec.Command("tcpdump", "-n", "-r", last.Name).CombinedOutput(); err != nil {
			t.Errorf("tcpdump: %v\n%s", err, out)
		}
	}
}
