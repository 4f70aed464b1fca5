package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"dvsniff/internal/testkit/nettest"
	w "dvsniff/internal/testkit/wiretest"
)

func TestIncidentsAreSavedWhileItRuns(t *testing.T) {
	t.Parallel()
	for _, scrub := range []bool{false, true} {
		s := startSensor(t, nil, "dvsniff", "--incidents", "incidents", "--stall", "200ms", fmt.Sprint("--scrub=", scrub))
		s.misbehave()
		violation := s.said(`saved an incident as (\S+connected-twice)\.`)
		s.script.Open("192.0.2.77:4000").Connect(1, "archive")
		problem := s.said(`saved an incident as (\S+connect-unanswered)\.`)

		expectFindings(t, "the report", decode(t, s.read(violation+".json")), "violation connected-twice 1")
		expectFindings(t, "the evidence", reportOn(t, s.path(violation+".pcapng")), "violation connected-twice 1")
		if doc := reportOn(t, s.path(problem+".pcapng")); len(doc.Connections) != 1 || doc.Connections[0].Scopes[0].Daemon != "archive" {
			t.Errorf("the problem's evidence has %d connections, want only the one that hangs", len(doc.Connections))
		}
		for _, extension := range []string{".json", ".html", ".pcapng"} {
			expectPrivate(t, s.path(violation+extension))
		}
		if hasSecret := bytes.Contains(s.read(violation+".pcapng"), []byte(w.Secret)); hasSecret == scrub {
			t.Errorf("with --scrub=%v, it is %v that the evidence holds a secret", scrub, hasSecret)
		}
		s.signal(syscall.SIGTERM).exits(exitFindings)
	}
}

func TestFindingNamesItsRotatedFile(t *testing.T) {
	t.Parallel()
	needs(t, "tshark")
	s := startSensor(t, nil, "dvsniff", "-w", "saved.pcapng", "--rotate-size=1KiB", "-o", "report.json", "--evidence", "evidence.pcapng")
	s.misbehave()
	s.await(&s.stdout, "connected-twice")
	text := s.signal(syscall.SIGTERM).exits(exitFindings)

	f := decode(t, s.read("report.json")).Findings[0]
	if f.Input == "saved-000001.pcapng" || !bytes.Contains(text, []byte(f.Input)) {
		t.Errorf("the finding is in %s, and the text is:\n%s", f.Input, text)
	}
	field := func(file, filter, name string) string {
		out, err := exec.CommandContext(t.Context(), "tshark", "-r", s.path(file), "-Y", filter, "-T", "fields", "-e", name).Output()
		if err != nil {
			t.Fatalf("tshark on %s: %v", file, err)
		}
		return strings.TrimSpace(string(out))
	}
	want := fmt.Sprintf("%d.%09d", f.Time/1e9, f.Time%1e9)
	if got := field(f.Input, fmt.Sprint("frame.number == ", f.Packet), "frame.time_epoch"); got != want {
		t.Errorf("packet %d of %s is from %s, and the finding from %s", f.Packet, f.Input, got, want)
	}
	if got := field("evidence.pcapng", `frame.comment contains "violation"`, "frame.time_epoch"); got != want {
		t.Errorf("the evidence's comment is on the packet from %s, and the finding from %s", got, want)
	}
}

func TestTcpdumpReadsWhatWasSavedFromAnyAndTun(t *testing.T) {
	t.Parallel()
	needs(t, "tcpdump")
	for _, device := range []string{"any", "tun0"} {
		t.Run(device, func(t *testing.T) {
			ns, saved := nettest.New(t), filepath.Join(t.TempDir(), "saved.pcapng")
			if device == "tun0" {
				if out, err := ns.Command("ip", "tuntap", "add", "mode", "tun", device).CombinedOutput(); err != nil {
					t.Skipf("needs /dev/net/tun: %s", out)
				}
				ns.IP("link", "set", device, "up")
			}
			expectCooked := func() {
				t.Helper()
				if out, err := exec.Command("tcpdump", "-n", "-r", saved).CombinedOutput(); err != nil || bytes.Contains(out, []byte("EN10MB")) {
					t.Errorf("tcpdump: %v\n%s", err, out)
				}
			}
			sniffer := sniff(t, ns, device, "-w", saved, "--fail-on=never")
			expectCooked()
			status := exitUnchecked
			if device == "any" {
				openSession(t, ns, ns, "127.0.0.1").playFaulty(0)
				status = exitOK
			}
			sniffer.signal(os.Interrupt).exits(status)
			expectCooked()
		})
	}
}
