package report

import "dvsniff/dissect"

// Window has the figures for the time from --since to --until, and for the times around it to compare them with. A
// connect counts where it began.
type Window struct {
	Since dissect.Time `json:"since,omitempty"`
	Until dissect.Time `json:"until,omitempty"`
	// These two count what lies in the window.
	Violations uint64 `json:"violations,omitempty"`
	Problems   uint64 `json:"problems,omitempty"`
	Figures
	Before *Figures `json:"before,omitempty"` // with --since
	After  *Figures `json:"after,omitempty"`  // with --until
}

type windowTally struct {
	since, until          *Moment
	before, during, after figureTally
	violations            uint64
	firstViolation        *dissect.Finding
}

func newWindowTally(n *Narrowing, maxDaemons int) *windowTally {
	if n.Since == nil && n.Until == nil {
		return nil
	}
	return &windowTally{since: n.Since, until: n.Until, before: newFigureTally(maxDaemons), during: newFigureTally(maxDaemons), after: newFigureTally(maxDaemons)}
}

func (w *windowTally) at(t dissect.Time) *figureTally {
	switch {
	case w.since != nil && t < w.since.at:
		return &w.before
	case w.until != nil && t > w.until.at:
		return &w.after
	}
	return &w.during
}

func (w *windowTally) clone() *windowTally {
	if w == nil {
		return nil
	}
	return &windowTally{w.since, w.until, w.before.clone(), w.during.clone(), w.after.clone(), w.violations, w.firstViolation}
}

func (w *windowTally) figures() *Window {
	if w == nil {
		return nil
	}
	window := &Window{Violations: w.violations, Figures: w.during.figures()}
	if w.since != nil {
		window.Since, window.Before = w.since.at, new(w.before.figures())
	}
	if w.until != nil {
		window.Until, window.After = w.until.at, new(w.after.figures())
	}
	return window
}
