package evidence_test

import (
	"math"
	"testing"
	"time"

	"dvsniff/capture"
	w "dvsniff/internal/testkit/wiretest"
)

func TestPacketsKeepTheirTimesAcrossAJump(t *testing.T) {
	c := w.Capture{ACKEvery: 1}
	acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
	connector.Connect(1, "farm")
	acceptor.Announce(1, connector)
	connector.Connect(2, "archive")
	jump := len(c.Segments) - 1
	connector.Connected(2)
	connector.FromServer(w.Response(2, "\x00"))
	c.Wait(9 * time.Second)
	connector.HangUp(2)
	connector.FromServer(w.Finish(2))
	for name, segments := range map[string][]w.Segment{
		"back":    w.Misdate(c.Segments, jump, math.MaxInt, -time.Hour),
		"forward": w.Misdate(c.Segments, jump, math.MaxInt, time.Hour),
		"stray":   w.Misdate(c.Segments, jump-1, jump, time.Hour),
	} {
		own := map[int64]bool{}
		for _, s := range segments {
			own[s.Time] = true
		}
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, r run) {
				for _, r.once = range []bool{false, true} {
					done := r.on(t, save(t, segments))
					if done.expectSame(t); len(done.found) != 2 {
						t.Errorf("the capture gave %q", done.found)
					}
					files, err := capture.Open([]string{write(t, done.file)}, capture.Options{})
					check(t, err)
					for batch, err := files.Next(t.Context()); err == nil; batch, err = files.Next(t.Context()) {
						for _, p := range batch.Packets {
							if !own[p.At.Time] {
								t.Fatalf("packet %d has a time that the capture lacks", p.At.Packet)
							}
						}
					}
					files.Close()
				}
			})
		})
	}
}
