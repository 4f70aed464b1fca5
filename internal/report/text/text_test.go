package text

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

func TestFramesAreListedOnceWhetherWatchedOrNot(t *testing.T) {
	var outputs [2]strings.Builder
	for i, watched := range []bool{true, false} {
		recorder := report.NewRecorder(report.Options{MaxListed: report.DefaultMaxListed, Lists: true, Frames: true})
		writer := New(&outputs[i], report.Settings{Inputs: []string{"script.pcap"}, Frames: true, Watched: watched})
		recorder.Subscribe(report.Selected, writer.Events())
		if err := writer.Finish(reporttest.Record(recorder, reporttest.HostileRelay)); err != nil {
			t.Fatal(err)
		}
	}
	if got := outputs[0].String(); got != outputs[1].String() || strings.Count(got, "MEANING") != 1 || !strings.Contains(got, reporttest.Hostile) {
		t.Errorf("watched:\n%s\nnot watched:\n%s", got, &outputs[1])
	}
}

func written(t *testing.T, doc *report.Document) string {
	t.Helper()
	var out strings.Builder
	if err := New(&out, report.Settings{}).Finish(doc); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestRepeatsAreOneBlockWithExactCountsPastTheCap(t *testing.T) {
	doc := reporttest.Document(3, reporttest.Refusals(1400))
	doc.Frames = nil
	got := strings.Join(strings.Fields(written(t, doc)), " ")
	if strings.Count(got, "violation frame-after-finish") != 1 {
		t.Errorf("the fault is not one block:\n%s", got)
	}
	for _, want := range []string{"14 times, from 09:26:53.", "2 for farm-0, 2 for farm-1", "and 11 more frame-after-finish findings"} {
		if !strings.Contains(got, want) {
			t.Errorf("it lacks %q:\n%s", want, got)
		}
	}
}

func TestAProblemLeadsAndOnlyItsCauseIsBlamed(t *testing.T) {
	problems := []*dissect.Problem{
		{ID: 1, Kind: dissect.PeerNotReading, OwedBy: dissect.Connector, Ongoing: true, Message: "the connector does not read", Next: "Dump its stack."},
		{ID: 2, Kind: dissect.ConnectUntaken, OwedBy: dissect.Acceptor, Ongoing: true, CausedBy: 1, Daemon: "farm", Message: "farm has not taken it", Next: "Restart it."},
	}
	for verdict, opening := range map[dissect.Verdict]string{dissect.Clean: "DEGRADED  The connector", dissect.Unchecked: "DEGRADED", dissect.Violations: "VIOLATIONS"} {
		run := &report.Run{Result: dissect.Result{Verdict: verdict, Health: dissect.Degraded, Problems: problems}}
		got := written(t, report.NewRecorder(report.Options{MaxListed: 10}).Document(run))
		if lead := strings.Join(strings.Split(got, "\n")[:3], "\n"); !strings.HasPrefix(lead, opening) || !strings.Contains(lead, "Next: Dump its stack.") {
			t.Errorf("%s opens with:\n%s", verdict, lead)
		}
		if strings.Contains(got, "CLEAN") || strings.Contains(got, "owed by the acceptor") || strings.Contains(got, "Restart it") || !strings.Contains(got, "farm has not taken it") {
			t.Errorf("%s gives:\n%s", verdict, got)
		}
	}
}

func TestAliasesAndClocksAreShown(t *testing.T) {
	doc := reporttest.Document(10, reporttest.Refusals(1))
	doc.Connections[0].Aliases = &dissect.Aliases{{Dialer: "192.0.2.7:41000", Listener: "192.0.2.1:80"}}
	doc.Inputs = append([]dissect.Input{{Name: "first.pcap"}}, doc.Inputs...)
	doc.Inputs[1].ClockOffset = 2000
	got := strings.ReplaceAll(written(t, doc), "\n  input", " input")
	for _, want := range []string{"also seen as 192.0.2.7:41000 > 192.0.2.1:80", "clock 2.00 s behind the first input", "\n   09:26:55."} {
		if !strings.Contains(got, want) {
			t.Errorf("it lacks %q:\n%s", want, got)
		}
	}
}

func TestALiveRunAnnouncesProblemsAndAcceptors(t *testing.T) {
	var out strings.Builder
	recorder := report.NewRecorder(report.Options{MaxListed: 10})
	recorder.Subscribe(report.Selected, New(&out, report.Settings{Watched: true, Live: true}).Events())
	reporttest.Record(recorder, func(c *w.Capture) {
		acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
		connector.Connect(2, "farm")
		half := acceptor.Announce(2, connector)
		c.Wait(7 * time.Second)
		half.Take()
		connector.Connected(2)
		c.Wait(time.Minute)
		acceptor.Close(w.Dialer)
	})
	want := regexp.MustCompile(`(?s)acceptor up: .*problem 1 connect-untaken, owed by the acceptor: .*Next: .*problem 1 connect-untaken ended: .*acceptor down: `)
	if !want.MatchString(out.String()) {
		t.Errorf("it says:\n%s", &out)
	}
}
