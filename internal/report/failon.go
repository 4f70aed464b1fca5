package report

import "slices"

// FailLevel is something that a run can be asked to fail on.
type FailLevel string

// Each but the last includes violations.
const (
	OnViolation FailLevel = "violation"
	OnWarning   FailLevel = "warning"
	OnProblem   FailLevel = "problem"
	OnPartial   FailLevel = "partial"
	Never       FailLevel = "never"
)

// FailLevels lists them all.
var FailLevels = []FailLevel{OnViolation, OnWarning, OnProblem, OnPartial, Never}

// FailOn is the levels of --fail-on. The zero value fails on violations.
type FailOn []FailLevel

// Takes reports whether something of this level fails the run.
func (f FailOn) Takes(level FailLevel) bool {
	if level == OnViolation {
		return !slices.Contains(f, Never)
	}
	return slices.Contains(f, level)
}
