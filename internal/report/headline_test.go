package report_test

import (
	"strings"
	"testing"
	"time"

	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

func TestTheHeadlineTellsOfConnectsThatAreTooYoungToBeAProblem(t *testing.T) {
	for wait, told := range map[time.Duration]bool{3 * time.Second: true, time.Minute: false} {
		s := reporttest.Document(10, func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.Connect(2, "farm")
			c.Wait(wait)
			s.Connect(3, "db")
			s.Connected(3)
		}).Summary
		if strings.Contains(s.Headline, "2 had no answer yet. The unanswered connects waited up to 3.00 s.") != told || (s.Problems == 0) != told {
			t.Errorf("after %v there are %d problems, and the headline is %q", wait, s.Problems, s.Headline)
		}
	}
}

func TestTheHeadlineOfAnAcceptorsHostCountsWhatWasAnnounced(t *testing.T) {
	s := reporttest.Document(10, func(c *w.Capture) {
		connector := new(w.Capture).Open(w.Connector)
		acceptor := c.Open(w.Acceptor).Accept("farm")
		w.OpenRelay(connector, acceptor, 1, "farm").Close()
		w.OpenRelay(connector, acceptor, 2, "farm").Close()
	}).Summary
	if want := "2 of 2 connects succeeded. No tunnel was audited, which takes both its sockets."; s.Headline != want {
		t.Errorf("the headline is %q", s.Headline)
	}
}
