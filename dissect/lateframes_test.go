package dissect_test

import (
	"fmt"
	"testing"
	"time"

	"dvsniff/codec"
	w "dvsniff/internal/testkit/wiretest"
)

func TestARoutineStopEarnsOneWarningWithACount(t *testing.T) {
	for _, pause := range []time.Duration{0, 4 * time.Second} {
		r := play(t, func(c *w.Capture) {
			s := c.Open(w.Acceptor)
			for scope := uint32(1); scope <= 2; scope++ {
				s.FromClient(w.Request(scope, "\x16"))
				s.FromServer(w.Response(scope, fmt.Sprintf("\x00{\"identity\":\"farm-%d\"}", scope)), w.Finish(scope))
			}
			for channel := range uint32(8) {
				s.FromServer(w.Frame(codec.ChannelFinish, 1, channel, ""), w.Frame(codec.ChannelFinish, 2, channel, ""))
				c.Wait(pause)
			}
		})
		if len(r.Findings) != 2 || r.Findings[0].Count != 8 || r.Findings[1].Count != 8 {
			t.Errorf("with pauses of %v:\n%s", pause, r.messages())
		}
	}
}
