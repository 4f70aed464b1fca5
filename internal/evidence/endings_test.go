package evidence_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

func TestScrubbedEvidenceKeepsHowSocketsWereCut(t *testing.T) {
	for want, end := range map[string]func(*w.Capture, *w.Socket){
		"code 4001": func(_ *w.Capture, s *w.Socket) { s.Fail(w.Dialer, 4001) },
		"code 1011 (internal error), after a ping to the connector had no pong": func(c *w.Capture, s *w.Socket) {
			s.Ping(w.Listener)
			c.Wait(20 * time.Second)
			s.Fail(w.Listener, 1011)
		},
		"in the provider's name": func(c *w.Capture, s *w.Socket) {
			s.Reset(w.Listener)
			c.Segments[len(c.Segments)-1].Hops = 2
		},
		"in the connector's name": func(c *w.Capture, s *w.Socket) {
			s.Reset(w.Dialer)
			c.Wait(time.Second)
			s.Up(1, w.Request(1, "\x05{}"))
		},
	} {
		var c w.Capture
		for i := range 5 {
			s := c.Open(fmt.Sprint("198.51.100.9:", 42000+i))
			s.Connect(1, "farm")
			s.Connected(1)
			end(&c, s)
			c.Wait(time.Second)
		}
		file := scrubbing.on(t, save(t, c.Segments)).file
		result, err := dissect.ReadFiles(context.Background(), []string{write(t, file)}, dissect.Events{}, dissect.Options{})
		check(t, err)
		if p := result.Problems; len(p) != 1 || p[0].Kind != dissect.SocketsCut || !strings.Contains(p[0].Message, want) || holdsSecret(file) {
			t.Errorf("want %q and no secret, got %+v", want, p)
		}
	}
}
