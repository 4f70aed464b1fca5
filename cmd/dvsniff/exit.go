package main

import (
	"errors"
	"slices"

	"dvsniff/dissect"
)

const (
	exitOK        = 0
	exitFindings  = 1
	exitFailure   = 2
	exitUnchecked = 3
)

// failLevel is something that --fail-on can ask to fail on.
type failLevel string

// Each but the last includes violations.
const (
	onViolation failLevel = "violation"
	onWarning   failLevel = "warning"
	onProblem   failLevel = "problem"
	onPartial   failLevel = "partial"
	never       failLevel = "never"
)

var failLevels = []failLevel{onViolation, onWarning, onProblem, onPartial, never}

func parseFailOn(text string) ([]failLevel, error) {
	var levels []failLevel
	if err := each(&levels, oneOf(failLevels...)).Set(text); err != nil {
		return nil, err
	}
	if len(levels) > 1 && slices.Contains(levels, never) {
		return nil, errors.New("never cannot be in a list")
	}
	return levels, nil
}

func exitStatus(r *dissect.Result, failOn []failLevel) int {
	on := func(level failLevel) bool { return slices.Contains(failOn, level) }
	switch {
	case r.Verdict == dissect.Unchecked:
		return exitUnchecked
	case !on(never) && r.Findings.Violations > 0, on(onWarning) && r.Findings.Warnings > 0,
		on(onProblem) && r.Health == dissect.Degraded, on(onPartial) && r.Verdict == dissect.Partial:
		return exitFindings
	}
	return exitOK
}
