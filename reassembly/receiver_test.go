package reassembly_test

import (
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

func TestWhatTheReceiverIgnoredChangesNothing(t *testing.T) {
	// Each is made from the dialer's last ACK, which has the exact numbers.
	rst := func(by uint32, flags byte) func(*w.Segment) {
		return func(s *w.Segment) { s.Flags, s.Seq = w.RST|flags, s.Seq+by }
	}
	for name, test := range map[string]struct {
		edit            func(*w.Segment)
		needsAChallenge bool
	}{
		"a stale RST":                {edit: rst(1<<32-3, 0)},
		"an RST in the window":       {edit: rst(1000, 0)},
		"the same with an ACK":       {rst(1000, w.ACK), true},
		"an RST beyond the window":   {edit: rst(1<<20, w.ACK)},
		"an RST from nowhere":        {edit: rst(1<<31, 0)},
		"a SYN":                      {edit: func(s *w.Segment) { s.Flags, s.Seq = w.SYN, s.Seq+12345 }},
		"a SYN at the next byte":     {edit: func(s *w.Segment) { s.Flags = w.SYN }},
		"a SYN with an ACK":          {edit: func(s *w.Segment) { s.Flags, s.Seq = w.SYN|w.ACK, s.Seq+1<<30 }},
		"an ACK a little ahead":      {func(s *w.Segment) { s.Ack += 1000 }, true},
		"an ACK far ahead":           {edit: func(s *w.Segment) { s.Ack += 1 << 20 }},
		"data with an ACK of no one": {edit: func(s *w.Segment) { s.Ack, s.Payload = s.Ack+1<<30, []byte("bogus") }},
	} {
		for _, challenged := range []bool{true, test.needsAChallenge} {
			c := w.Capture{ACKEvery: 1}
			s := talk(&c, "ask", "answer")
			again(&c, 7, w.Step, test.edit)
			if challenged {
				again(&c, 6, w.Step, func(s *w.Segment) { s.Seq, s.Payload = s.Seq+6, nil })
			}
			c.Wait(time.Minute)
			s.Write(w.Listener, []byte(", more"))
			s.Write(w.Dialer, []byte(" again"))
			streams := assemble(c.Segments)
			if got := streams[0]; len(streams) != 1 || !got.holds([2][]byte{[]byte("ask again"), []byte("answer, more")}) || got.end.Cause != reassembly.CaptureEnded {
				t.Errorf("%s, challenged %v: %d streams, the first with %q and %+v", name, challenged, len(streams), got.calls, got.end)
			}
		}
	}
}

func TestTrafficRightAfterAnExactResetShowsThatItWasIgnored(t *testing.T) {
	var c w.Capture
	s := talk(&c, "ask", "answer")
	s.Reset(w.Dialer)
	s.Write(w.Dialer, []byte("more"))
	c.Wait(time.Second)
	s.Write(w.Listener, []byte("yes"))
	if streams := assemble(c.Segments); len(streams) != 1 || streams[0].end.Cause != reassembly.CaptureEnded {
		t.Errorf("%d streams, the first ending with %+v", len(streams), streams[0].end)
	}
}

func TestResetProvesAGap(t *testing.T) {
	for _, flags := range []byte{w.RST, w.RST | w.ACK} {
		var c w.Capture
		talk(&c, "ask", "lost").Reset(w.Listener)
		c.Segments[5].Flags = flags
		s := assemble(pick(&c, 1, 2, 3, 4, 6))[0]
		if s.expect(t, "> ask @4", "< gap 4 @5"); s.end.Cause != reassembly.Reset || s.end.By != w.Listener {
			t.Errorf("the end is %+v", s.end)
		}
	}
}

func TestResetCapturedBeforeTheLastBytesEndsTheConnection(t *testing.T) {
	var c w.Capture
	var r recorder
	talk(&c, "ask", "one", "", "two").Reset(w.Listener)
	r.feed(reassembly.Options{}, pick(&c, 1, 2, 3, 4, 7, 5, 6)).Idle(time.Second)
	if r.streams[0].expect(t, "> ask @4", "< one @6", "< two @7"); r.streams[0].end == nil {
		t.Error("the stream is still open")
	}
}

func TestBareAcknowledgementProvesAGap(t *testing.T) {
	for size, atOnce := range map[int]bool{4: true, 100_000: false} {
		c := w.Capture{ACKEvery: 1000}
		var r recorder
		talk(&c, "ask", string(make([]byte, size)))
		a := r.feed(reassembly.Options{}, pick(&c, 1, 2, 3, 4, 5, len(c.Segments)))
		a.Idle(time.Second)
		early := r.streams[0].total[w.Listener] > 0
		if a.Close(); early != atOnce || r.streams[0].total[w.Listener] != int64(size) {
			t.Errorf("%d bytes: the calls are %q; before the close: %v", size, r.streams[0].calls, early)
		}
	}
}
