package report_test

import (
	"strings"
	"testing"
	"time"

	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/wiretest"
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
		if strings.Contains(s.Headline, "2 connects were still unanswered, after up to 3.00 s.") != told || (s.Problems == 0) != told {
			t.Errorf("after %v there are %d problems, and the headline is %q", wait, s.Problems, s.Headline)
		}
	}
}
