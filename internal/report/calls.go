package report

import (
	"slices"

	"dvsniff/dissect"
)

// CountCalls returns how many calls a scope lists, those of its accepted connections included.
func CountCalls(s *dissect.Scope) int {
	n := len(s.Calls)
	for _, a := range s.Accepted {
		n += len(a.Calls)
	}
	return n
}

// withoutFinishedCalls returns a scope that lists only the calls that were in flight. It leaves s as it is.
func withoutFinishedCalls(s *dissect.Scope) *dissect.Scope {
	if CountCalls(s) == 0 {
		return s
	}
	trimmed := *s
	if s.Calls != nil {
		trimmed.Calls, trimmed.CallsOmitted = inFlight(s.Calls, s.CallsOmitted)
	}
	trimmed.Accepted = slices.Clone(s.Accepted)
	for i, a := range s.Accepted {
		trimmed.Accepted[i] = new(*a)
		trimmed.Accepted[i].Calls, trimmed.Accepted[i].CallsOmitted = inFlight(a.Calls, a.CallsOmitted)
	}
	return &trimmed
}

func inFlight(calls []dissect.Call, omitted uint64) ([]dissect.Call, uint64) {
	kept := []dissect.Call{}
	for _, call := range calls {
		if !call.Finished {
			kept = append(kept, call)
		}
	}
	return kept, omitted + uint64(len(calls)-len(kept))
}
