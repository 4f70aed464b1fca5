package junit

import (
	"cmp"
	"fmt"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
	"dvsniff/internal/report/words"
)

// shownInstances bounds the findings or problems that one case tells.
const shownInstances = 5

const notTaken = ", which --fail-on does not take"

type judge struct {
	doc    *report.Document
	failOn report.FailOn
}

func suitesOf(doc *report.Document, failOn report.FailOn) *suites {
	j, all := judge{doc, failOn}, &suites{Name: "dvsniff"}
	all.add("run", j.run())
	all.add("problems", j.problems())
	for _, group := range []dissect.CheckGroup{dissect.RuleChecks, dissect.SequenceChecks, dissect.EndingChecks} {
		var cases []testCase
		for _, c := range doc.Summary.Checks {
			if c.Group == group {
				cases = append(cases, j.check(&c))
			}
		}
		all.add(string(group), cases)
	}
	return all
}

// run has the cases about the run as a whole.
func (j judge) run() []testCase {
	s := &j.doc.Summary
	checked, whole := testCase{Name: "traffic-checked"}, testCase{Name: "capture-complete"}
	for _, lead := range view.Leads(j.doc) {
		checked.Output = append(checked.Output, strings.TrimSpace(lead.Word+" "+lead.Text))
	}
	if _, sentence := view.Exercised(s); sentence != "" {
		checked.Output = append(checked.Output, sentence)
	}
	missed := &outcome{message: "some traffic was or may have been missed: " + strings.Join(view.Facts(s), ", "), detail: j.notes()}
	switch {
	case s.Verdict == dissect.Unchecked:
		checked.Error = &outcome{string(s.Verdict), cmp.Or(s.VerdictReason, s.Headline), j.notes()}
		whole.Skipped = &outcome{message: "nothing was checked"}
	case s.Verdict == dissect.Partial && j.failOn.Takes(report.OnPartial):
		missed.kind, whole.Error = string(s.Verdict), missed
	case s.Verdict == dissect.Partial:
		whole.Skipped = missed
	case s.Verdict == dissect.Violations && (s.Notes > 0 || s.Capture.KernelDrops > 0): // That verdict hides a partial one.
		whole.Skipped = &outcome{message: "the capture has " + words.Count(s.Notes, "note"), detail: j.notes()}
	}
	cases := []testCase{checked, whole}
	if c := j.doc.Command; c != nil {
		command := testCase{Name: "command"}
		if c.Status != 0 {
			command.Error = &outcome{kind: "command", message: view.CommandEnd(c)}
		}
		cases = append(cases, command)
	}
	return cases
}

// notes gives the first of each kind.
func (j judge) notes() (told lines) {
	for _, g := range view.Groups(j.doc) {
		if f := g.Findings[0]; f.Severity == dissect.Note {
			told = append(told, fmt.Sprintf("note %s: %s.", f.Rule, f.Message))
		}
	}
	return told
}

// problems has a case for each kind that occurred. The absence of the others proves nothing.
func (j judge) problems() (cases []testCase) {
	for _, rule := range dissect.ProblemRules() {
		count := j.doc.Summary.ProblemKinds[rule.Kind]
		if count == 0 {
			continue
		}
		c, o := testCase{Name: string(rule.Kind)}, &outcome{message: words.Count(count, "problem")}
		var told []string
		for _, p := range j.doc.Problems {
			if p.Kind == rule.Kind && len(told) < shownInstances {
				told = append(told, p.Message)
				o.detail = append(o.detail, fmt.Sprintf("problem %d%s: %s.", p.ID, view.Whose(p), p.Message), "Next: "+p.Next)
			}
		}
		settle(&c, o, j.failOn.Takes(report.OnProblem), "problem", told)
		cases = append(cases, c)
	}
	return cases
}

// settle fails or skips a case for something that occurred. The messages are those of its listed instances.
func settle(c *testCase, o *outcome, fails bool, kind string, messages []string) {
	if fails {
		o.kind, c.Failure = kind, o
	} else {
		o.message, c.Skipped = o.message+notTaken, o
	}
	if len(messages) > 0 {
		o.message += ": " + messages[0]
	}
}

func (j judge) check(c *dissect.Check) testCase {
	t := testCase{Name: c.Name}
	switch {
	case c.State == dissect.Met:
		t.Output = lines{fmt.Sprintf("met %s: %s", words.Count(c.Tried, "time"), c.Needs)}
	case c.State == dissect.Untried:
		t.Skipped = &outcome{message: "never tried; it takes " + c.Needs}
	case c.Group != dissect.RuleChecks: // A finding fails its rule, and no second case.
		t.Skipped = &outcome{message: string(c.State) + "; the rules and the problems say how"}
	case c.Ignored:
		t.Skipped = &outcome{message: findingCounts(c) + ", which --ignore leaves out"}
	default:
		j.brokenRule(&t, c)
	}
	return t
}

func findingCounts(c *dissect.Check) string {
	var parts []string
	if c.Violations > 0 {
		parts = append(parts, words.Count(c.Violations, "violation"))
	}
	if c.Warnings > 0 {
		parts = append(parts, words.Count(c.Warnings, "warning"))
	}
	return words.List(parts)
}

func (j judge) brokenRule(t *testCase, c *dissect.Check) {
	rule, _ := dissect.RuleID(c.Name).Rule()
	o, connections := &outcome{message: findingCounts(c), detail: lines{rule.Meaning}}, view.ConnectionsByID(j.doc)
	var told []string
	for _, f := range j.doc.Findings {
		if f.Rule == rule.ID && len(told) < shownInstances {
			told = append(told, f.Message)
			o.detail = append(o.detail, j.finding(f, connections[f.Connection])...)
		}
	}
	o.detail = append(o.detail, "", "Next: "+rule.Next)
	level := report.OnWarning
	if c.Violations > 0 {
		level = report.OnViolation
	}
	settle(t, o, j.failOn.Takes(level), string(level), told)
}

func (j judge) finding(f *dissect.Finding, c *report.ListedConnection) lines {
	told := lines{"", fmt.Sprintf("%s, in packet %s: %s.", view.FindingTitle(f, view.Record(c)), view.Packet(j.doc, f.Input, f.Packet), f.Message)}
	if c != nil {
		told = append(told, view.Where(f, c))
	}
	for _, step := range f.Context {
		if step.Omitted > 0 {
			told = append(told, "  "+words.Count(step.Omitted, "more frame"))
		}
		mark := " "
		if step.Offending {
			mark = "!"
		}
		told = append(told, fmt.Sprintf("%s packet %s  %s  %s", mark, view.Packet(j.doc, step.Input, step.Packet), view.Direction(step.From, step.To, view.Record(c)), step.What))
	}
	return told
}
