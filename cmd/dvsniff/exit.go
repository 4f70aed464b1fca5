package main

import (
	"errors"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

const (
	exitOK        = 0
	exitFindings  = 1
	exitFailure   = 2
	exitUnchecked = 3
)

func parseFailOn(text string) (report.FailOn, error) {
	var levels []report.FailLevel
	if err := each(&levels, oneOf(report.FailLevels...)).Set(text); err != nil {
		return nil, err
	}
	if len(levels) > 1 && slices.Contains(levels, report.Never) {
		return nil, errors.New("never cannot be in a list")
	}
	return levels, nil
}

// exitStatus takes a nil command if none was run.
func exitStatus(r *dissect.Result, command *report.Command, failOn report.FailOn) int {
	on := failOn.Takes
	switch {
	case command != nil && command.Status != exitOK:
		return command.Status
	case r.Verdict == dissect.Unchecked:
		return exitUnchecked
	case on(report.OnViolation) && r.Findings.Violations > 0, on(report.OnWarning) && r.Findings.Warnings > 0,
		on(report.OnProblem) && r.Health == dissect.Degraded, on(report.OnPartial) && r.Verdict == dissect.Partial:
		return exitFindings
	}
	return exitOK
}
