package diagnose

import (
	"math"
	"time"

	"dvsniff/dissect/internal/model"
)

// window is a time that gets figures of its own. The zero value is none.
type window struct{ since, until int64 }

// SetWindow has each problem say what it was between two times. Either may be 0. Call it before the first packet.
func (e *Engine) SetWindow(since, until int64) {
	if e.window = (window{since, until}); until == 0 {
		e.window.until = math.MaxInt64
	}
}

func (w window) overlaps(from, until int64) bool {
	return w.until != 0 && from <= w.until && until >= w.since
}

// share is the part of a series that lies in the window.
type share struct {
	events, missing uint64
	// passed is the work among them that did not fail, and recovering that after the last.
	passed, recovering uint64
	from, until        int64
	example            *symptom // nil where that of the whole series has to do
}

// countEvent counts an event of a series, and reports whether it lies in the window.
func (e *Engine) countEvent(s *symptom, from, until int64) bool {
	s.events++
	s.lastEvent = max(s.lastEvent, until)
	if !e.window.overlaps(from, until) {
		return false
	}
	w := &s.inWindow
	if w.events == 0 || from < w.from {
		w.from = from
	}
	w.events, w.until = w.events+1, max(w.until, until)
	w.passed, w.recovering = w.passed+w.recovering, 0
	return true
}

// countPassed counts work that neither failed nor was slow.
func (e *Engine) countPassed(s *symptom, asked int64) {
	if s.inWindow.events > 0 && e.window.overlaps(asked, asked) {
		s.inWindow.recovering++
	}
}

// totalsInWindow returns a symptom's figures if it overlaps the window. Of a series they have only the events within it.
func (e *Engine) totalsInWindow(s *symptom) (sum totals, within bool) {
	if e.window.until == 0 {
		return sum, false
	}
	sum = e.totalsOf(s)
	w := &s.inWindow
	switch {
	case w.events == 0 && s.lastEvent != 0 && s.latest != 0, !e.window.overlaps(sum.since, sum.until):
		return sum, false
	case w.events == 0 || w.events == s.events:
		return sum, true
	}
	sum.count, sum.facts.Missing, sum.facts.Owed = w.events, w.missing, min(sum.facts.Owed, w.events)
	if sum.state == Ongoing {
		sum.open = w.events
	}
	if s.facts.Total > 0 {
		sum.facts.Total = w.events + w.passed
	}
	if s.latest != 0 {
		if sum.since = w.from; s.lastEvent > w.until {
			sum.state, sum.until, sum.open = PastWindow, w.until, 0
		}
	}
	if w.example != nil {
		sum.first = w.example
	}
	return sum, true
}

// inWindow returns a problem as the window has it, or nil.
func (e *Engine) inWindow(p *problem) *Problem {
	for i := range p.tallies {
		if t := &p.tallies[i]; t.stands() {
			if r, within := e.figuresInWindow(t); within {
				r.Victims = e.victimsOf(t, e.figuresInWindow)
				return &r
			}
		}
	}
	return nil
}

func (e *Engine) figuresInWindow(t *tally) (r Problem, within bool) {
	sum := t.retiredInWindow
	for s := range t.symptoms {
		if part, within := e.totalsInWindow(s); within {
			sum.merge(&part)
		}
	}
	if sum.symptoms == 0 {
		return r, false
	}
	r = e.figuresOf(t, &sum)
	r.Examples = []Example{e.example(sum.first)}
	return r, true
}

// exemplify gives failing or slow work an example within the window, if its own is not.
func (e *Engine) exemplify(s *symptom, w *model.Work, x *end, on *Socket, ended int64) {
	if s.inWindow.example != nil || !e.window.overlaps(w.Asked.Time, ended) || e.window.overlaps(s.at.Time, s.at.Time) {
		return
	}
	example := &symptom{reading: s.reading, detail: e.describeWork(w, x)}
	example.at, example.socket, example.peer, example.detail.Waited = w.Asked, on, nil, time.Duration(ended-w.Asked.Time)
	s.inWindow.example = example
}
