package dissect

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"dvsniff/capture"
	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func TestACountOfDropsAtTheEndIsKnownFromTheStart(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	c.Wait(time.Minute)
	s.Connect(1, "farm")
	s.Connected(1)
	for name, test := range map[string]struct {
		purpose capture.Purpose
		since   int64
		packed  bool
		want    timeline.Answer
	}{
		"another program's":          {want: timeline.No},
		"compressed":                 {packed: true, want: timeline.No},
		"ours, at its place":         {purpose: capture.Saved, want: timeline.Unknown},
		"ours, saved from the first": {purpose: capture.Saved, since: w.Start, want: timeline.No},
	} {
		var file, packed bytes.Buffer
		out := capture.NewWriterFor(&file, test.purpose)
		for _, p := range w.Packets(c.Segments, 0) {
			_ = out.WritePacket(&p)
		}
		_ = out.WriteStatistics(capture.Statistics{Dropped: 1, DroppedSince: test.since})
		_ = out.Flush()
		if z := gzip.NewWriter(&packed); test.packed {
			_, _ = file.WriteTo(z)
			_ = z.Close()
			file = packed
		}
		path := filepath.Join(t.TempDir(), "x.pcapng")
		if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		files, _ := capture.Open([]string{path}, capture.Options{})
		r, _ := NewReader(files, Events{}, Options{}, Hooks{})
		r.lookAhead(t.Context())
		var socket timeline.Socket
		r.dissector.timeline.Heard(&socket, reassembly.Position{Time: w.Start})
		if got := r.dissector.timeline.Captured(&socket, codec.Server, w.Start+1e9, w.Start+6e9); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
		files.Close()
	}
}
