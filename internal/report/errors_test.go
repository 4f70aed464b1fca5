package report_test

import (
	"fmt"
	"slices"
	"testing"

	"dvsniff/codec"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

func refusals(count uint32, answer func(n uint32) (daemon, body string)) *report.Summary {
	return &reporttest.Document(1, func(c *w.Capture) {
		s := c.Open(w.Connector)
		for n := range count {
			daemon, body := answer(n)
			s.Connect(n, daemon)
			s.FromServer(w.Response(n, "\x01"+body), w.Finish(n))
		}
	}).Summary
}

func TestDistinctErrorsAreCounted(t *testing.T) {
	got := refusals(450, func(n uint32) (string, string) {
		return "farm", [...]string{`{"kind":"missing"}`, fmt.Sprintf(`{"kind":"denied","n":%d}`, n%4*5), fmt.Sprint(n)}[n%3]
	}).Errors
	want := []report.ErrorCount{
		{Kind: "", Distinct: 100, MoreDistinct: true, MinBytes: 1, MaxBytes: 3},
		{Kind: "denied", Distinct: 4, MinBytes: 23, MaxBytes: 24},
		{Kind: "missing", Distinct: 1, MinBytes: 18, MaxBytes: 18},
	}
	for i := range want {
		want[i].Endpoint, want[i].Daemon, want[i].Count = codec.EndpointConnect, "farm", 150
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheTableOfErrorsIsBounded(t *testing.T) {
	s := refusals(1010, func(n uint32) (string, string) { return fmt.Sprint("farm-", n), `{"kind":"missing"}` })
	if len(s.Errors) != 1000 || s.ErrorsOmitted != 10 {
		t.Errorf("%d rows, and %d errors left out", len(s.Errors), s.ErrorsOmitted)
	}
}
