package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
)

func TestIncidentsGoByTheCapturesTime(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	for i, quiet := range []time.Duration{0, time.Minute, time.Hour} {
		scope := uint32(i + 1)
		s.Connect(scope, "farm")
		s.Connected(scope)
		c.Wait(quiet)
		s.FromServer(w.Response(scope, "\x00"))
	}
	var pcap bytes.Buffer
	w.WritePcap(&pcap, c.Segments)
	for _, input := range []string{"hours.pcap", "-"} {
		t.Chdir(t.TempDir())
		if err := os.WriteFile("hours.pcap", pcap.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		command := exec.Command("dvsniff", input, "--incidents", "incidents")
		command.Stdin = bytes.NewReader(pcap.Bytes())
		start(t, command).exits(exitFindings)
		evidence, _ := filepath.Glob("incidents/*.pcapng")
		if len(evidence) != 2 || filepath.Base(evidence[1]) != "000002-20260314T102753Z-connected-twice.pcapng" {
			t.Fatalf("%s gave %q", input, evidence)
		}
		last, err := os.ReadFile(strings.TrimSuffix(evidence[1], "pcapng") + "json")
		if err != nil {
			t.Fatal(err)
		}
		if s := decode(t, last).Summary; s.Results.Connects.OK != 3 || s.Work.ByDaemon.Named[0].Connects.Results.OK != 3 {
			t.Errorf("the last incident has the results %+v", s.Results)
		}
		for _, name := range evidence {
			start(t, exec.Command("dvsniff", name)).exits(exitFindings)
		}
	}
}
