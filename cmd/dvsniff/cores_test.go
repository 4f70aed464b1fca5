package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	w "dvsniff/internal/testkit/wiretest"
)

// Files are reassembled and dissected on different goroutines, unless evidence is wanted.
func TestOutputIsTheSameOnAnyNumberOfCores(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	for i := range 4000 {
		s := c.Open(fmt.Sprint("203.0.113.2:", i+1))
		s.Connect(1, "farm")
		if s.Refuse(1, "missing"); i%100 == 0 {
			s.Connected(1)
		}
		s.Close(w.Dialer)
	}
	// Large segments stay in the file's buffers, and a stale one would show as an altered frame.
	r := w.OpenRelay(c.Open("203.0.113.3:1"), c.Open("203.0.113.4:1").Accept("store"), 1, "store")
	for i := range uint32(40) {
		r.Up(w.Request(i+1, "\x05"+strings.Repeat(fmt.Sprint(i), 50_000)))
	}
	if len(c.Segments) <= 1<<16 { // how often a dissect.Reader catches up
		t.Fatalf("%d packets are too few to be shown in parts", len(c.Segments))
	}
	var pcap bytes.Buffer
	w.WritePcap(&pcap, c.Segments)
	path := filepath.Join(t.TempDir(), "churn.pcap")
	if err := os.WriteFile(path, pcap.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	want := output(t, path, "--frames", "--evidence", path+"ng")
	for _, cores := range []string{"1", "4"} {
		t.Setenv("GOMAXPROCS", cores)
		if got := output(t, path, "--frames"); !bytes.Equal(got, want) || !bytes.Contains(got, []byte("VIOLATIONS")) {
			t.Errorf("on %s cores the report has no verdict, or differs", cores)
		}
	}
}
