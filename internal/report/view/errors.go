package view

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

// bareSize is the size of an error that has nothing but its kind.
func bareSize(kind string) int64 { return int64(len(codec.ErrorOfKind(kind))) }

// errorRows returns the titles and the errors, the commonest first. It has only titles if all are the provider's usual
// ones, which the outcomes show already.
func errorRows(s *report.Summary) []Row {
	rows := titles("ENDPOINT", "DAEMON", "KIND", "ERRORS", "DISTINCT", "BYTES")
	unusual := func(e report.ErrorCount) bool {
		return e.Kind != codec.KindMissing && e.Kind != codec.KindDenied || e.MaxBytes > bareSize(e.Kind)
	}
	if !slices.ContainsFunc(s.Errors, unusual) {
		return rows
	}
	for _, e := range slices.SortedStableFunc(slices.Values(s.Errors), func(a, b report.ErrorCount) int { return cmp.Compare(b.Count, a.Count) }) {
		distinct, sizes := fmt.Sprint(e.Distinct), words.Number(uint64(e.MinBytes))
		if e.MoreDistinct {
			distinct = "over " + distinct
		}
		if e.MaxBytes > e.MinBytes {
			sizes += " to " + words.Number(uint64(e.MaxBytes))
		}
		rows = append(rows, Row{Cells: []string{e.Endpoint, DaemonName(e.Daemon), cmp.Or(e.Kind, "(none shown)"), words.Number(e.Count), distinct, sizes}})
	}
	if s.ErrorsOmitted > 0 {
		rows = append(rows, Row{Cells: []string{"(others)", "-", "-", words.Number(s.ErrorsOmitted), "-", "-"}})
	}
	return rows
}

func errorBody(s *dissect.Scope) string { return cmp.Or(s.ErrorText, string(s.Error)) }

// errorSentence gives as much of a scope's error as the record has, or "".
func errorSentence(s *dissect.Scope) string {
	switch {
	case s.ErrorBytes == nil && s.Error == nil:
		return ""
	case s.ErrorBytes == nil || report.HasErrorBody(s) || s.Error != nil && *s.ErrorBytes == int64(len(s.Error)):
		return "Error: " + errorBody(s)
	case *s.ErrorBytes == 0:
		return "The error is empty."
	}
	size := words.Count(uint64(*s.ErrorBytes), "byte")
	if s.Error == nil {
		return "Error: " + size + ", which --show-errors prints."
	}
	return fmt.Sprintf("Error: %s, out of %s, which --show-errors prints.", s.Error, size)
}

// ErrorBodiesTitle heads the result of ErrorBodies.
const ErrorBodiesTitle = "Bodies of errors"

// ErrorBody is one body, and where it came.
type ErrorBody struct{ Where, Text string }

// ErrorBodies returns each different body that the listed scopes hold.
func ErrorBodies(doc *report.Document) []ErrorBody {
	var firsts []*dissect.Scope
	counts := map[string]int{}
	for _, c := range doc.Connections {
		for _, s := range c.Scopes {
			if !report.HasErrorBody(s) {
				continue
			}
			body := errorBody(s)
			if counts[body]++; counts[body] == 1 {
				firsts = append(firsts, s)
			}
		}
	}
	bodies := make([]ErrorBody, len(firsts))
	for i, s := range firsts {
		b := ErrorBody{fmt.Sprintf("Connection %d, scope %d, daemon %s", s.Connection, s.Scope, DaemonName(s.Daemon)), errorBody(s)}
		if others := counts[b.Text] - 1; others > 0 {
			b.Where += ", and " + words.Count(others, "more scope")
		}
		bodies[i] = b
	}
	return bodies
}
