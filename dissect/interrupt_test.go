package dissect

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	w "dvsniff/internal/wiretest"
	"dvsniff/reassembly"
)

// Whichever packet a stop falls on, later ones are not checked, and their loss is said and blamed on nobody.
func TestWhatIsLeftAfterAStopCountsAsLost(t *testing.T) {
	var c w.Capture
	connector, acceptor := c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm")
	opened := len(c.Segments)
	r := w.OpenRelay(connector, acceptor, 2, "farm")
	r.Up(w.Request(1, "\x01{}"))
	r.Down(w.Response(1, "\x00{}"), w.Finish(1))
	r.Close()
	c.Wait(time.Minute)
	connector.Close(w.Dialer)
	acceptor.Close(w.Dialer)

	for stop := opened; stop < len(c.Segments); stop++ {
		if len(c.Segments[stop].Payload) == 0 {
			continue
		}
		synctest.Test(t, func(t *testing.T) {
			want, _ := stopAt(t, c.Segments[:stop], stop)
			if frames, noted := stopAt(t, c.Segments, stop); frames != want || !noted {
				t.Errorf("stopped before packet %d: %d frames, want %d; noted: %t", stop+1, frames, want, noted)
			}
		})
	}
}

func stopAt(t *testing.T, segments []w.Segment, stop int) (frames uint64, noted bool) {
	d := New(Events{Finding: func(f *Finding) {
		noted = noted || f.Rule == LimitReached && f.Partial
		if f.Severity == Violation {
			t.Errorf("stopped before packet %d: %s", stop+1, f.Message)
		}
	}}, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	d.stopSoonAfter(ctx)
	cancel()
	assembler := reassembly.NewAssembler(d, reassembly.Options{})
	for i, packet := range w.Packets(segments, 0) {
		if i == stop {
			time.Sleep(2 * windDown)
		}
		assembler.Packet(&packet)
	}
	assembler.Close()
	if err := d.Close(); err != nil {
		t.Error(err)
	}
	return d.Totals().Frames, noted
}
