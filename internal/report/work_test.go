package report_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/formats"
	"dvsniff/internal/report/reporttest"
	"dvsniff/internal/report/view"
	w "dvsniff/internal/testkit/wiretest"
)

// tunnel makes a call for each response, which it gets after 10 ms.
func tunnel(c *w.Capture, s *w.Socket, scope uint32, daemon string, responses ...string) {
	s.Connect(scope, daemon)
	s.Connected(scope)
	for i, response := range responses {
		call := uint32(i + 1)
		s.Up(scope, w.Request(call, "\x01{}")) // agents::get
		c.Wait(10 * time.Millisecond)
		s.Down(scope, w.Response(call, response))
		s.Down(scope, w.Finish(call))
	}
	s.FromServer(w.Finish(scope))
}

const (
	found     = "\x00{}"
	notFound  = "\x01"
	forbidden = "\x02"
	anError   = "\x03{}"
)

func someFail(c *w.Capture) {
	s := c.Open(w.Connector)
	tunnel(c, s, 1, "db", found, found, notFound, notFound)
	tunnel(c, s, 2, "farm", found, anError)
	tunnel(c, c.Open("203.0.113.5:40000"), 3, "farm", forbidden)
	s.Connect(4, "gone")
	s.Refuse(4, codec.KindMissing)
}

func TestTheFirstLineSaysWhatSucceeded(t *testing.T) {
	for want, script := range map[string]func(*w.Capture){
		"CLEAN 3 of 4 connects and 3 of 7 calls succeeded; 2 were not found, 1 was refused as forbidden, 1 was otherwise refused and 1 got an error.": someFail,
		"UNKNOWN Nothing is known to have succeeded: of 1 connect, 1 was refused as denied.": func(c *w.Capture) {
			s := c.Open(w.Connector)
			s.Connect(1, "farm")
			s.Refuse(1, codec.KindDenied)
		},
		"PARTIAL 1 of 1 connect and 1 of 1 call succeeded. Not read: the start of 1 connection.": func(c *w.Capture) {
			s := c.Open(w.Connector)
			c.Segments = nil
			tunnel(c, s, 1, "db", found)
		},
		"CLEAN 1 of 1 connect succeeded. ": func(c *w.Capture) {
			s := c.Open(w.Connector)
			tunnel(c, s, 1, "db")
			s.FromClient(w.Request(2, "\x05{}"))
		},
		"CLEAN 1 of 1 connect and 0 of 1 request succeeded; 1 was unserved.": func(c *w.Capture) {
			s := c.Open(w.Connector)
			tunnel(c, s, 1, "db")
			s.FromClient(w.Request(2, "\x05{}"))
			s.FromServer(w.Finish(2))
		},
		"DEGRADED " + reporttest.Worker1: func(c *w.Capture) {
			tunnel(c, c.Open(w.Connector), 1, reporttest.Worker1, slices.Repeat([]string{anError}, 20)...)
		},
	} {
		doc := reporttest.Document(10, script)
		first := view.Leads(doc)[0]
		if line := first.Word + " " + first.Text; !strings.HasPrefix(line, want) || first.Text != doc.Summary.Headline {
			t.Errorf("the first line is %q and the headline %q, want %q", line, doc.Summary.Headline, want)
		}
		if first.Tone == view.Good && doc.Summary.Health != dissect.Healthy {
			t.Errorf("%q looks healthy", want)
		}
	}
}

func TestResultsAreBrokenDownInEveryFormat(t *testing.T) {
	doc := reporttest.Document(10, someFail)
	var got []string
	work := &doc.Summary.Work
	for _, slice := range slices.Concat(work.ByDaemon.Named, work.ByEndpoint.Named, work.ByCaller.Named) {
		if f := slice.Calls; f != nil {
			got = append(got, fmt.Sprintf("%s %d/%d/%d %s", slice.Name, f.Results.OK, f.Failures, f.Count, view.OtherResults(f)))
			if f.Wait.Count != f.Count || f.Wait.Median < 10 || f.Wait.P99 > 15 {
				t.Errorf("%s waited %+v", slice.Name, f.Wait)
			}
		}
	}
	want := []string{
		"db 2/0/4 2 refused: not_found", "farm 1/2/3 1 refused: forbidden, 1 error",
		"agents::get 3/2/7 2 refused: not_found, 1 refused: forbidden, 1 error",
		strings.Split(w.Connector, ":")[0] + " 3/1/6 2 refused: not_found, 1 error", "203.0.113.5 0/1/1 1 refused: forbidden",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the calls are\n%q, want\n%q", got, want)
	}
	for _, format := range formats.All {
		var out bytes.Buffer
		if err := format.New(&out, report.Settings{}).Finish(doc); err != nil {
			t.Fatal(err)
		}
		tables := []string{"Results by daemon", "Results by endpoint", "Results by caller", "1 refused: forbidden, 1 error"}
		members := []string{`"by_daemon"`, `"by_endpoint"`, `"by_caller"`, `"forbidden"`}
		for _, want := range map[string][]string{"text": tables, "markdown": tables, "html": tables, "json": members, "ndjson": members}[format.Name] {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%s lacks %s", format.Name, want)
			}
		}
	}
}

func TestInventedNamesShareOneRow(t *testing.T) {
	recorder := report.NewRecorder(report.Options{MaxListed: 10})
	events := recorder.Events()
	for i := range 5000 {
		name := fmt.Sprint("name-", i)
		events.Work(dissect.Work{Kind: dissect.ConnectWork, Result: dissect.ResultError, Failed: true, Daemon: name, Endpoint: name, Address: name})
	}
	// An open connection makes the document come from a copy of the tallies.
	work := recorder.Document(&report.Run{OpenConnections: []*dissect.Connection{{}}}).Summary.Work
	for _, s := range []report.Slices{work.ByDaemon, work.ByEndpoint, work.ByCaller} {
		if len(s.Named) != 1000 || s.Others.Connects.Failures != 4000 || work.Connects.Results.Error != 5000 {
			t.Errorf("there are %d rows, beside %+v, of %+v", len(s.Named), s.Others.Connects, work.Connects)
		}
	}
}

func TestACallIsInFlightOnlyOnAnOpenTunnel(t *testing.T) {
	doc := reporttest.Document(10, func(c *w.Capture) {
		s := c.Open(w.Connector)
		for scope := range uint32(2) {
			s.Connect(scope+1, "farm")
			s.Connected(scope + 1)
			s.Up(scope+1, w.Request(1, "\x01{}"))
		}
		s.FromServer(w.Finish(1))
	})
	for i, want := range []string{"cut|unfinished", "pending|IN FLIGHT"} {
		s := doc.Connections[0].Scopes[i]
		if row := strings.Join(view.CallRows(s.Calls, s.Outcome, s.EndedBy)[0].Cells, "|"); !strings.Contains(row, want) {
			t.Errorf("the call on the %s tunnel is %q", s.Outcome, row)
		}
	}
}

func TestTheSeriesShowsALeakAndWhenWorkFailed(t *testing.T) {
	series := reporttest.Document(10, func(c *w.Capture) {
		s := c.Open(w.Connector)
		for i, response := range []string{found, notFound, anError} {
			scope := 2*uint32(i) + 1
			s.Connect(scope, "leaky")
			s.Connected(scope)
			tunnel(c, s, scope+1, "farm", response)
			c.Wait(30 * time.Second)
		}
	}).Summary.Series
	columns := view.ColumnsOf(series, 5)
	want := map[string][]float64{"succeeded": {3, 0, 2, 0, 2}, "failed": {0, 0, 0, 0, 1}, "open tunnels": {1, 1, 2, 2, 3}}
	for _, m := range view.Measures {
		if got := columns.Values(m); want[m.Name] != nil && !slices.Equal(got, want[m.Name]) {
			t.Errorf("%s are %v, want %v", m.Name, got, want[m.Name])
		}
		delete(want, m.Name)
	}
	if len(want) > 0 {
		t.Errorf("there is no measure for %v", want)
	}
}

func TestNarrowingByResultKeepsTheCounts(t *testing.T) {
	script := func(c *w.Capture) {
		someFail(c)
		// Its error drops out of the tunnel's list.
		tunnel(c, c.Open("203.0.113.6:40000"), 5, "db", append([]string{anError}, slices.Repeat([]string{found}, 3*dissect.DefaultMaxCalls)...)...)
	}
	whole := narrowed(report.Narrowing{}, script).Summary
	for result, want := range map[dissect.WorkResult][]uint32{
		dissect.ResultError: {2, 5}, dissect.ResultRefused: {1, 3, 4}, dissect.ResultOK: {1, 2, 3, 5}, dissect.ResultCut: nil,
	} {
		doc := narrowed(report.Narrowing{Results: []dissect.WorkResult{result}}, script)
		var got []uint32
		for _, s := range view.ScopesOf(doc, codec.EndpointConnect) {
			got = append(got, s.Scope)
		}
		if slices.Sort(got); !slices.Equal(got, want) || doc.Summary.Results != whole.Results || doc.Summary.Headline != whole.Headline {
			t.Errorf("%s lists %v, want %v, and counts %+v", result, got, want, doc.Summary.Results)
		}
	}
}
