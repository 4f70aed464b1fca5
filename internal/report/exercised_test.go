package report_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

func TestOnlyWhatWasSeenWholeIsMet(t *testing.T) {
	relay := func(c *w.Capture) *w.Relay {
		return w.OpenRelay(c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm"), 1, "farm")
	}
	for name, c := range map[string]struct {
		script func(*w.Capture)
		want   map[dissect.CheckState]string // some of the checks in each state
	}{
		"no answer": {func(c *w.Capture) { c.Open(w.Connector).Connect(1, "farm") }, map[dissect.CheckState]string{
			dissect.Met: "auth-misplaced scope-in-use", dissect.Untried: "connected refused finished response-empty unknown-scope frame-after-finish",
		}},
		"a refusal, and no acceptor in sight": {func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.Refuse(1, codec.KindDenied)
		}, map[dissect.CheckState]string{
			dissect.Met: "refused denied error-not-json response-after-error", dissect.Untried: "missing connected connected-twice refusal-unexplained",
		}},
		"a tunnel on one socket": {func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.Connected(1)
			s.Down(1, w.Frame(codec.ChannelRequest, 1, 1, ""))
			s.FromServer(w.Finish(1))
		}, map[dissect.CheckState]string{
			dissect.Met:     "connected frames-channel frame-relayed finished",
			dissect.Untried: "refused relay-mismatch connect-misrouted connected-early finish-unexplained acceptor-hung-up accept-scope-ended",
		}},
		"a tunnel that carries nothing": {func(c *w.Capture) { relay(c).Close() }, map[dissect.CheckState]string{
			dissect.Met: "connector-hung-up connected-early connect-misrouted finish-unexplained", dissect.Untried: "relay-mismatch inner-auth frame-relayed",
		}},
		"a bare finish": {func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.FromServer(w.Finish(1))
		}, map[dissect.CheckState]string{dissect.Met: "unserved", dissect.Untried: "finished refused"}},
		"a hang-up that gets no finish": {func(c *w.Capture) {
			r := relay(c)
			r.HangUp()
			c.Wait(time.Minute)
			r.Connector.Connect(2, "farm")
		}, map[dissect.CheckState]string{dissect.Suspect: "acceptor-hung-up", dissect.Untried: "finished"}},
		"a fault of the acceptor's": {func(c *w.Capture) {
			r := relay(c)
			r.Up(w.Request(1, "\x05{}"))
			r.Down(w.Finish(1), w.Finish(1))
			r.Close()
		}, map[dissect.CheckState]string{dissect.Broken: "frame-after-finish", dissect.Met: "finished connector-hung-up relay-mismatch"}},
		"a loss": {func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.Connected(1)
			lost := len(c.Segments)
			s.Up(1, w.Request(1, "\x05{}"))
			c.Segments = c.Segments[:lost]
			s.Down(1, w.Finish(1))
			s.HangUp(1)
			s.FromServer(w.Finish(1), w.Finish(1))
		}, map[dissect.CheckState]string{dissect.Suspect: "frame-after-finish finished", dissect.Untried: "connected connected-twice connector-hung-up"}},
	} {
		checks := reporttest.Document(report.DefaultMaxListed, c.script).Summary.Checks
		for want, names := range c.want {
			for check := range strings.FieldsSeq(names) {
				if got := checks[slices.IndexFunc(checks, func(c dissect.Check) bool { return c.Name == check })].State; got != want {
					t.Errorf("%s: %s is %s, want %s", name, check, got, want)
				}
			}
		}
	}
}
