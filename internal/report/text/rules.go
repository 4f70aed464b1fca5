package text

import (
	"io"
	"strings"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/view"
)

// Rules writes the tables of rules and of problems.
func Rules(w io.Writer, colour bool) {
	t := &terminal{out: w, colour: colour}
	titles := map[dissect.Severity]string{
		dissect.Violation: "Violations: the capture proves that a party broke the specification.\nEach is only a warning where bytes missing from the capture could explain it.",
		dissect.Warning:   "Warnings: suspect, but harmless.",
		dissect.Note:      "Notes: about the capture, and what could not be read.",
	}
	for i, severity := range report.Severities {
		if i > 0 {
			t.line()
		}
		for title := range strings.Lines(titles[severity]) {
			t.line(t.paint(view.Strong, strings.TrimSpace(title)))
		}
		for _, rule := range dissect.Rules() {
			if rule.Severity == severity {
				t.line()
				t.line("  ", t.paint(severityTones[severity], string(rule.ID)))
				t.wrap("    ", view.Plain, rule.Meaning)
				t.wrap("    ", view.Quiet, "Next: "+rule.Next)
			}
		}
	}
	t.heading("Problems: no rule is broken, but something is stuck or down. A wait counts once it has lasted --stall.")
	for _, rule := range dissect.ProblemRules() {
		t.line()
		t.line("  ", t.paint(view.Caution, string(rule.Kind)))
		t.wrap("    ", view.Plain, rule.Meaning)
		t.wrap("    ", view.Quiet, "Next: "+rule.Next)
	}
}
