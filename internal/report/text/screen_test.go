package text

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

func screenOf(t *testing.T, script func(*w.Capture)) string {
	t.Helper()
	doc := reporttest.Document(report.DefaultMaxListed, script)
	doc.Frames = nil
	var plain, coloured strings.Builder
	for out, colour := range map[*strings.Builder]bool{&plain: false, &coloured: true} {
		if err := New(out, report.Settings{Detail: report.OneScreen, Colour: colour}).Finish(doc); err != nil {
			t.Fatal(err)
		}
	}
	rows := 0
	for line := range strings.Lines(plain.String()) {
		rows += 1 + (len(line)-2)/100
	}
	if rows > 50 || strings.Count(coloured.String(), "\n") != strings.Count(plain.String(), "\n") {
		t.Errorf("it takes %d rows:\n%s\nand in colour:\n%s", rows, &plain, &coloured)
	}
	return plain.String()
}

// fleet has 200 daemons that each serve a connect, and then so many of the last that stop taking them.
func fleet(stuck int) func(*w.Capture) {
	return func(c *w.Capture) {
		const daemons = 200
		connector := c.Open(w.Connector)
		for i := range daemons {
			name, scope := fmt.Sprintf("a-daemon-with-a-long-name-in-region-%03d", i), uint32(2*i+1)
			acceptor := c.Open(fmt.Sprintf("198.51.100.9:%d", 42000+i)).Accept(name)
			w.OpenRelay(connector, acceptor, scope, name).Close()
			if i >= daemons-stuck {
				connector.Connect(scope+1, name)
				acceptor.Announce(scope+1, connector)
			}
		}
		c.Wait(20 * time.Second)
		connector.Connect(1000, "archive")
		connector.Refuse(1000, codec.KindMissing)
	}
}

func TestTheWorstOfManyDaemonsComesFirst(t *testing.T) {
	got := screenOf(t, fleet(1))
	_, table, _ := strings.Cut(got, "ACCEPTOR\n")
	if first, _, _ := strings.Cut(table, "\n"); !strings.Contains(first, "region-199  1 of 2") || !strings.Contains(table, "and 191 more daemons") {
		t.Errorf("it says:\n%s", got)
	}
}

func TestManyFaultsShareTheScreen(t *testing.T) {
	if got := screenOf(t, fleet(60)); strings.Count(got, "\nproblem ") < 3 || !strings.Contains(got, "more problems") || !strings.Contains(got, "more daemons") {
		t.Errorf("it says:\n%s", got)
	}
	if got := screenOf(t, reporttest.Outage); !strings.Contains(got, "\nviolation relay-mismatch") || !strings.Contains(got, "\nproblem ") {
		t.Errorf("it says:\n%s", got)
	}
	screenOf(t, reporttest.Refusals(1400))
}

func TestFewStepsKeepTheOffenderAndCountTheRest(t *testing.T) {
	steps := make([]dissect.Step, 20)
	for i := range steps {
		steps[i] = dissect.Step{Packet: uint64(i), Offending: i == 5}
	}
	steps[2].Omitted = 100
	var got []string
	for _, step := range fewSteps(steps, 4) {
		got = append(got, fmt.Sprint(step.Omitted, " then ", step.Packet))
	}
	if want := "0 then 0, 104 then 5, 12 then 18, 0 then 19"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestACallThatWasHungUpOnIsNotInFlight(t *testing.T) {
	for _, hangUp := range []bool{false, true} {
		got := written(t, reporttest.Document(10, func(c *w.Capture) {
			r := w.OpenRelay(c.Open(w.Connector), c.Open(w.Acceptor).Accept("farm"), 2, "farm")
			r.Up(w.Request(1, "\x05{}"))
			if hangUp {
				r.Close()
			}
		}))
		if strings.Contains(got, "IN FLIGHT") == hangUp {
			t.Errorf("with a hang-up %v, it says:\n%s", hangUp, got)
		}
	}
}

func TestACallOnATunnelThatEndedWithoutItsFinishIsNotInFlight(t *testing.T) {
	doc := reporttest.Document(10, func(c *w.Capture) {
		acceptor := c.Open(w.Acceptor).Accept("farm")
		w.OpenRelay(c.Open(w.Connector), acceptor, 2, "farm").Up(w.Request(1, "\x05{}"))
		acceptor.Close(w.Dialer)
		c.Wait(time.Second)
	})
	if got := written(t, doc); strings.Contains(got, "IN FLIGHT") || !strings.Contains(got, "unfinished after") {
		t.Errorf("it says:\n%s", got)
	}
}
