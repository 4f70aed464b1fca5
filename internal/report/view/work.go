package view

import (
	"cmp"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// Result words one result, with the reason of a refusal.
func Result(result dissect.WorkResult, reason string) string {
	if reason != "" {
		return string(result) + ": " + reason
	}
	return cmp.Or(string(result), "-")
}

// OtherResults counts what did not succeed, with refusals by their reasons.
func OtherResults(f *report.Fare) string {
	var parts []string
	unnamed := f.Results
	unnamed.OK = 0
	for _, reason := range report.Commonest(f.Reasons) {
		parts = append(parts, words.Number(f.Reasons[reason])+" "+Result(dissect.ResultRefused, reason))
		unnamed.Refused -= f.Reasons[reason]
	}
	for _, result := range dissect.WorkResults() {
		if n := *unnamed.Of(result); n > 0 {
			parts = append(parts, words.Number(n)+" "+string(result))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// ByFailures returns slices in order of their failures, and then of their work.
func ByFailures(named []report.Slice) []report.Slice {
	sums := func(s *report.Slice) (failures, count uint64) {
		for _, fare := range s.Each {
			failures, count = failures+fare.Failures, count+fare.Count
		}
		return failures, count
	}
	return slices.SortedStableFunc(slices.Values(named), func(a, b report.Slice) int {
		failuresA, countA := sums(&a)
		failuresB, countB := sums(&b)
		return cmp.Or(cmp.Compare(failuresB, failuresA), cmp.Compare(countB, countA))
	})
}

// sliceRows returns the titles, and a row for each name and kind of work.
func sliceRows(title string, s *report.Slices) []Row {
	rows := titles(title, "WORK", "OK", "MEDIAN", "P99", "OTHER RESULTS")
	add := func(name string, fares *report.Fares) {
		for kind, f := range fares.Each {
			median, p99 := "-", "-"
			if f.Wait != nil {
				median, p99 = words.Duration(f.Wait.Median), words.Duration(f.Wait.P99)
			}
			r := Row{Cells: []string{name, words.Count(f.Count, string(kind)), words.Number(f.Results.OK), median, p99, OtherResults(f)}}
			if f.Failures > 0 {
				r.Tone = Caution
			}
			rows = append(rows, r)
		}
	}
	for _, slice := range ByFailures(s.Named) {
		add(DaemonName(cmp.Or(slice.Name, "(not known)")), &slice.Fares)
	}
	if s.Others != nil {
		add("(all others)", s.Others)
	}
	return rows
}

// ResultTables returns the results of the window if there is one, and otherwise of the whole capture. A table by endpoint
// or by caller is left out if it would only repeat the table before it.
func ResultTables(s *report.Summary) []Table {
	work, extent := ShownWork(s)
	tables := []Table{{"Results by daemon" + extent, sliceRows("DAEMON", &work.ByDaemon)}}
	if len(work.ByEndpoint.Named) > 1 || work.Connects == nil {
		tables = append(tables, Table{"Results by endpoint" + extent, sliceRows("ENDPOINT", &work.ByEndpoint)})
	}
	// An acceptor is the caller of its accept, which says nothing new unless that failed.
	callers := slices.DeleteFunc(slices.Clone(work.ByCaller.Named), func(s report.Slice) bool {
		return s.Connects == nil && s.Calls == nil && s.Requests.Count == 1 && s.Requests.Failures == 0
	})
	if len(callers) > 1 {
		tables = append(tables, Table{"Results by caller" + extent, sliceRows("CALLER", &work.ByCaller)})
	}
	return filled(tables...)
}
