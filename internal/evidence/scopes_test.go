package evidence_test

import (
	"context"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/evidence"
	"dvsniff/internal/testkit/wiretest"
)

func TestSelectedScopesAreWrittenWithoutAFinding(t *testing.T) {
	// The larger number is past the scopes whose times are kept.
	for _, refusals := range []int{29, 10_050} {
		var c wiretest.Capture
		s := c.Open(wiretest.Connector)
		for i := range uint32(refusals) {
			s.Connect(2*i+1, "farm")
			s.Refuse(2*i+1, codec.KindMissing)
			c.Wait(time.Second)
			if i < 29 {
				s.Connect(2*i+2, "archive")
				s.FromServer(wiretest.Finish(2*i + 2))
				c.Wait(time.Second)
			}
		}
		options := evidence.Options{Listing: evidence.SomeScopes, Scrub: true, Dissect: dissect.Options{IgnoreProblems: allProblems()}}
		r := run{Options: options, selects: func(s *dissect.Scope) bool { return s.Outcome == dissect.Refused }}.on(t, save(t, c.Segments))

		outcomes := map[dissect.Outcome]int{}
		_, err := dissect.ReadFiles(context.Background(), []string{write(t, r.file)}, dissect.Events{Scope: func(s *dissect.Scope) { outcomes[s.Outcome]++ }}, dissect.Options{})
		check(t, err)
		if outcomes[dissect.Refused] != refusals || !r.result.Faithful() || refusals == 29 && outcomes[dissect.Unserved] > 5 {
			t.Errorf("of %d refusals, the file has %v, and %s", refusals, outcomes, r.result)
		}
	}
}

func allProblems() (kinds []dissect.ProblemKind) {
	for _, rule := range dissect.ProblemRules() {
		kinds = append(kinds, rule.Kind)
	}
	return kinds
}
