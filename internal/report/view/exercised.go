package view

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/words"
)

var checkGroups = []struct {
	group dissect.CheckGroup
	title string
}{{dissect.SequenceChecks, "connect sequence"}, {dissect.EndingChecks, "endings"}, {dissect.RuleChecks, "rules"}}

var checkStates = []struct {
	state dissect.CheckState
	word  string
	tone  Tone
}{{dissect.Broken, "broken", Bad}, {dissect.Suspect, "suspect", Caution}, {dissect.Untried, "never tried", Caution}, {dissect.Met, "met", Plain}}

// Exercised lists the checks by group and state, and sums them up in a sentence. It has no rows if no frame was checked.
func Exercised(s *report.Summary) (table Table, sentence string) {
	if s.FramesChecked == 0 || len(s.Checks) == 0 {
		return Table{}, ""
	}
	table = Table{Title: "What the run exercised", Rows: titles("PART", "STATE", "CHECKS")}
	counts := map[dissect.CheckState]int{}
	for _, g := range checkGroups {
		for _, state := range checkStates {
			var names []string
			for _, c := range s.Checks {
				switch {
				case c.Group != g.group || c.State != state.state:
				case c.Ignored:
					names = append(names, c.Name+" (ignored)")
				default:
					names = append(names, c.Name)
				}
			}
			if counts[state.state] += len(names); len(names) > 0 {
				table.Rows = append(table.Rows, Row{state.tone, []string{g.title, state.word, strings.Join(names, ", ")}})
			}
		}
	}
	shares := []string{fmt.Sprintf("%d of %d checks met", counts[dissect.Met], len(s.Checks))}
	for _, state := range checkStates {
		if n := counts[state.state]; n > 0 && state.state != dissect.Met {
			shares = append(shares, fmt.Sprint(n, " ", state.word))
		}
	}
	sentence = words.List(shares) + "."
	if slices.ContainsFunc(s.Checks, func(c dissect.Check) bool { return c.Name == dissect.CheckRefused && c.State == dissect.Untried }) {
		sentence += " No refusal was tried."
	}
	return table, sentence
}
