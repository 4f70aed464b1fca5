package diagnose

import (
	"cmp"
	"slices"
	"time"
)

// linger is how long a problem must stay away to be announced as over, so that one which comes and goes with every
// frame is announced once.
const linger = int64(time.Second)

// announcement is what the Host was last told of a problem.
type announcement uint8

const (
	notAnnounced announcement = iota
	announcedOngoing
	announcedOver
)

// Announce tells the Host of the problems that have begun or ended. Call it after the timeline has advanced.
func (e *Engine) Announce() {
	e.noteGap()
	e.ageGreetings()
	e.shed()
	e.announce(linger)
}

func (e *Engine) announce(quiet int64) {
	for p := range e.changed.Oldest {
		t := p.listed()
		switch {
		case t != nil && t.open.Len() > 0:
			if p.announced != announcedOngoing {
				p.announced = announcedOngoing
				e.host.Began(e.problem(t))
			}
			p.link.Leave()
			continue
		case t != nil && p.announced == notAnnounced:
			p.announced = announcedOver
			e.host.Began(e.problem(t))
		}
		if e.now()-p.changedAt >= quiet {
			if p.announced == announcedOngoing {
				e.host.Ended(e.problem(cmp.Or(t, &p.tallies[roots])))
			}
			p.announced = notAnnounced
			p.link.Leave()
		}
	}
}

// stands reports whether a tally has symptoms. Victims fall with their cause, lest they take the blame, unless they are
// waits for the far side, which name nobody.
func (t *tally) stands() bool {
	return !t.empty() && (t == &t.tallies[roots] || t.party == FarSide || t.cause != nil && t.cause.stands())
}

// listed returns the tally that stands for a problem in a report, or nil. Roots come before victims.
func (p *problem) listed() *tally {
	for i := range p.tallies {
		if t := &p.tallies[i]; t.stands() {
			return t
		}
	}
	return nil
}

// nearestListed returns a tally if it is listed, or else its nearest cause that is, or nil.
func (t *tally) nearestListed() *tally {
	for t != nil && t.listed() != t {
		t = t.cause
	}
	return t
}

// ListedKinds yields Problem.Kinds for each problem so far.
func (e *Engine) ListedKinds(yield func([]Kind) bool) {
	for _, p := range e.all {
		if t := p.listed(); t != nil && !yield(t.kinds()) {
			return
		}
	}
}

// Problems returns the problems so far: those without a cause first, and then oldest first.
func (e *Engine) Problems() []Problem {
	var problems []Problem
	victimSpans := map[*tally][]problemSpan{}
	for _, p := range e.all {
		if t := &p.tallies[victims]; !t.empty() {
			victimSpans[t] = e.spansOf(t)
		}
	}
	for _, p := range e.all {
		t := p.listed()
		if t == nil {
			continue
		}
		r := e.problem(t)
		e.addSpans(&r, t, victimSpans)
		r.InWindow, r.VictimScopes = e.inWindow(p), e.victimScopesOf(t)
		problems = append(problems, r)
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(min(a.CausedBy, 1), min(b.CausedBy, 1)), cmp.Compare(a.Since, b.Since))
	})
	return problems
}

func (e *Engine) problem(t *tally) Problem {
	r := e.figures(t)
	for _, s := range t.examples {
		r.Examples = append(r.Examples, e.example(s))
	}
	r.Victims = e.victimsOf(t, func(v *tally) (Problem, bool) { return e.figures(v), true })
	return r
}

// victimsOf returns those for which there are figures.
func (e *Engine) victimsOf(t *tally, figures func(*tally) (Problem, bool)) (chain []Problem) {
	var candidates []*tally
	for _, p := range e.all {
		if v := &p.tallies[victims]; !v.empty() {
			candidates = append(candidates, v)
		}
	}
	for _, v := range appendVictims(nil, t, candidates) {
		if p, ok := figures(v); ok {
			chain = append(chain, p)
		}
	}
	return chain
}

// appendVictims follows each chain to its end, those through a full socket first.
func appendVictims(chain []*tally, cause *tally, candidates []*tally) []*tally {
	for _, full := range [...]bool{true, false} {
		for _, t := range candidates {
			if t.cause == cause && (t.kind == PeerNotReading) == full {
				chain = appendVictims(append(chain, t), t, candidates)
			}
		}
	}
	return chain
}

func (e *Engine) example(s *symptom) Example {
	x := Example{At: s.at, Waited: e.length(s), Socket: s.socket, Peer: s.peer, Detail: s.described()}
	if s.facts.Total > 0 {
		x.Waited = s.detail.Waited
	}
	return x
}

func (e *Engine) figures(t *tally) Problem {
	sum := t.retired
	for s := range t.symptoms {
		one := e.totalsOf(s)
		sum.merge(&one)
	}
	return e.figuresOf(t, &sum)
}

func (e *Engine) figuresOf(t *tally, sum *totals) Problem {
	r := Problem{
		ID: t.id, Kind: t.kind, Party: t.party, Daemon: t.daemon, Count: sum.count, Several: sum.symptoms > 1,
		Ongoing: sum.state == Ongoing, State: sum.state, Since: sum.since, Worst: sum.worst, Kinds: t.kinds(), Facts: sum.facts,
		Open: sum.open, Oldest: sum.oldest,
	}
	if !r.Ongoing {
		r.Until = cmp.Or(sum.until, e.now())
	}
	if cause := t.cause.nearestListed(); cause != nil {
		r.CausedBy = cause.id
	}
	return r
}

func (t *tally) kinds() (kinds []Kind) {
	for ; t != nil; t = t.cause {
		if kinds == nil || t.stands() {
			kinds = append(kinds, t.kind)
		}
	}
	return kinds
}
