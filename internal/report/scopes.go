package report

import (
	"slices"

	"dvsniff/dissect"
)

// End returns when a span ended.
func End(s *dissect.Span) dissect.Time { return s.Start + dissect.Time(s.Duration.Duration()) }

// Unanswered tells whether a scope's request had no frame in reply when its socket or the capture ended.
func Unanswered(s *dissect.Scope) bool {
	return (s.Outcome == dissect.Open || s.Outcome == dissect.Cut) && !s.Inferred && s.FromServer.Frames == 0
}

// Failed tells whether a scope was turned down.
func Failed(s *dissect.Scope) bool {
	return s.Outcome == dissect.Refused || s.Outcome == dissect.Unserved
}

// Wait returns how long a scope's request waited, for its answer or in vain. It is nil if the capture does not tell.
func Wait(s *dissect.Scope) *dissect.Millis {
	switch {
	case s.TimeToConnect != nil:
		return s.TimeToConnect
	case s.TimeToFirstResponse != nil:
		return s.TimeToFirstResponse
	case Unanswered(s), Failed(s) && !s.Inferred:
		return &s.Duration
	}
	return nil
}

// CallWait is Wait for a call.
func CallWait(c *dissect.Call) *dissect.Millis {
	if c.TimeToFirstResponse == nil && c.FromAcceptor.Frames == 0 {
		return c.Age
	}
	return c.TimeToFirstResponse
}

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
