package report

import (
	"fmt"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

func (w *windowTally) violation(f *dissect.Finding, at dissect.Time) {
	if w == nil || w.at(at) != &w.during {
		return
	}
	if w.violations++; w.firstViolation == nil {
		w.firstViolation = f
	}
}

// leadWithWindow has a summary's headline and diagnosis be about the window, if there is one.
func (t *tally) leadWithWindow(s *Summary, problems []*dissect.Problem) {
	w := t.window
	if w == nil {
		return
	}
	var within []*dissect.Problem
	for _, p := range problems {
		if p.InWindow != nil {
			within = append(within, p.InWindow)
		}
	}
	s.Window.Problems, s.Diagnosis = uint64(len(within)), diagnosis(within)
	if s.Verdict == dissect.Unchecked && s.Problems == 0 {
		return
	}
	reason, during := w.verdictReason(s), "In the window "+s.Window.Period()
	if s.Verdict == dissect.Partial {
		reason += t.unread(s)
	}
	if d := s.Diagnosis; d != nil && w.violations == 0 {
		s.Headline, s.VerdictReason = fmt.Sprintf("%s: %s.", during, d.Message), reason+s.Window.outside(s)
	} else {
		s.Headline, s.VerdictReason = during+": "+reason+s.Window.outside(s), ""
	}
}

func (w *windowTally) verdictReason(s *Summary) string {
	if f := w.firstViolation; f != nil {
		return fmt.Sprintf("%s, the first by the %s.", words.Count(w.violations, "violation"), Blamed(f, nil))
	}
	part := Summary{Figures: s.Window.Figures, Results: s.Window.Results()}
	work := "No connect, call or request was seen to begin."
	if part.Results.All().Total() > 0 {
		work = successes(&part)
	}
	if s.Diagnosis != nil {
		return work
	}
	return "no violation or problem was seen. " + work
}

// Results counts the work that began in the window.
func (w *Window) Results() (results dissect.Results) {
	for kind, fare := range w.Work.Each {
		*results.Of(kind) = fare.Results
	}
	return results
}

// Period words the window's times, with their dates.
func (w *Window) Period() string {
	since, until := w.Since.UTC().Format(time.DateTime), w.Until.UTC().Format(time.DateTime)
	switch {
	case w.Until == 0:
		return "since " + since + " UTC"
	case w.Since == 0:
		return "up to " + until + " UTC"
	case words.Date(w.Since) == words.Date(w.Until):
		until = w.Until.UTC().Format(time.TimeOnly)
	}
	return "from " + since + " to " + until + " UTC"
}

// outside is empty unless the rest of the capture has trouble that the window lacks.
func (w *Window) outside(s *Summary) string {
	var parts []string
	if n := s.Violations - min(s.Violations, w.Violations); n > 0 {
		parts = append(parts, words.Count(n, "violation"))
	}
	if n := s.Problems - w.Problems; n > 0 {
		parts = append(parts, words.Count(n, "problem"))
	}
	if len(parts) == 0 {
		return ""
	}
	return " Outside that time, the capture has " + words.List(parts) + "."
}
