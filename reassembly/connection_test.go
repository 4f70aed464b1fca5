package reassembly_test

import (
	"testing"
	"time"

	w "dvsniff/internal/testkit/wiretest"
)

func TestTheHandshakeShowsACaptureNearTheDialer(t *testing.T) {
	const us, ms = time.Microsecond, time.Millisecond
	for name, c := range map[string]struct {
		toSYNACK, toACK time.Duration
		skipped         int // packets before the capture began
		want            bool
	}{
		"at the dialer":     {20 * ms, 30 * us, 0, true},
		"at the listener":   {30 * us, 20 * ms, 0, false},
		"about half way":    {12 * ms, 8 * ms, 0, false},
		"on one host":       {60 * us, 5 * us, 0, false},
		"without the SYN":   {20 * ms, 30 * us, 1, false},
		"with no handshake": {20 * ms, 30 * us, 3, false},
	} {
		var capture w.Capture
		talk(&capture, "ask", "answer", "ask again")
		segments := capture.Segments
		for i, pause := range []time.Duration{c.toSYNACK, c.toACK, time.Second, time.Second, time.Second} {
			segments[i+1].Time = segments[i].Time + int64(pause)
		}
		if got := assemble(segments[c.skipped:6])[0].NearFirst; got != c.want {
			t.Errorf("%s: NearFirst is %t", name, got)
		}
	}
}
