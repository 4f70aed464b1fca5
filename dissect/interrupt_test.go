package dissect

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"dvsniff/capture"
	w "dvsniff/internal/testkit/wiretest"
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

// stoppedSource has read its second batch ahead of a stop, and hands it over late.
type stoppedSource struct {
	batches [][]reassembly.Packet
	stop    func()
}

func (s *stoppedSource) Inputs() []capture.Input { return []capture.Input{{Name: "file"}} }
func (s *stoppedSource) Close() error            { return nil }

func (s *stoppedSource) Next(context.Context) (*capture.Batch, error) {
	switch len(s.batches) {
	case 0:
		return nil, io.EOF
	case 1:
		s.stop()
		time.Sleep(2 * windDown)
	}
	batch := &capture.Batch{Packets: s.batches[0]}
	s.batches = s.batches[1:]
	return batch, nil
}

func TestAReaderStopsCheckingSoonAfterItsContextEnds(t *testing.T) {
	var c w.Capture
	s := c.Open(w.Connector)
	s.Connect(1, "farm")
	opened := len(c.Segments)
	s.Connected(1)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		packets := w.Packets(c.Segments, 0)
		reader, err := NewReader(&stoppedSource{[][]reassembly.Packet{packets[:opened], packets[opened:]}, cancel}, Events{}, Options{}, Hooks{})
		if err != nil {
			t.Fatal(err)
		}
		err = reader.Read(ctx)
		if result, _ := reader.Close(); err != nil || result.Totals.Frames != 2 || result.Verdict != Partial {
			t.Errorf("%d frames were read, with the verdict %s and the error %v", result.Totals.Frames, result.Verdict, err)
		}
	})
}
