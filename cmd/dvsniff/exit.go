package main

import "dvsniff/dissect"

const (
	exitOK        = 0
	exitFindings  = 1
	exitFailure   = 2
	exitUnchecked = 3
)

func exitStatus(r *dissect.Result, failOn string) int {
	switch {
	case r.Verdict == dissect.Unchecked:
		return exitUnchecked
	case failOn != "never" && r.Findings.Violations > 0, failOn == "warning" && r.Findings.Warnings > 0:
		return exitFindings
	}
	return exitOK
}
