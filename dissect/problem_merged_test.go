package dissect_test

import (
	"slices"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// atDaemon delays each SYN-ACK and all that follows, as a capture at the dialer's host shows it.
func atDaemon(c *w.Capture) {
	var delay int64
	for i := range c.Segments {
		if c.Segments[i].Flags == w.SYN|w.ACK {
			delay += int64(20 * time.Millisecond)
		}
		c.Segments[i].Time += delay
	}
}

func TestTheEndOfOneHostsPartOfAFileIsNoWait(t *testing.T) {
	for name, c := range map[string]struct {
		offset time.Duration // of the acceptor's clock
		want   []dissect.ProblemKind
	}{
		"two pods of one node":   {want: []dissect.ProblemKind{dissect.CallUnanswered}},
		"the acceptor's is late": {offset: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			problems := follow(dissect.Events{}, dissect.Options{}, func(capture *w.Capture) {
				acceptor := capture.Open(w.Acceptor).Accept("farm")
				w.OpenRelay(capture.Open(w.Connector), acceptor, 2, "farm").Up(w.Request(1, "\x05"))
				atDaemon(capture)
				connectors, acceptors := onSocket(capture.Segments, w.Connector), onSocket(capture.Segments, w.Acceptor)
				if c.offset == 0 {
					later(capture, time.Minute)
					return
				}
				for i := range acceptors {
					acceptors[i].Time += int64(c.offset)
				}
				capture.Segments = slices.Concat(connectors, acceptors)
			}).end().Problems()
			var got []dissect.ProblemKind
			for _, p := range problems {
				got = append(got, p.Kind)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
