package diagnose

import (
	"cmp"
	"slices"
)

// announce tells the Host of the problems that have begun or ended.
func (e *Engine) announce(margin int64) {
	for p := range e.watching.Oldest {
		if p.announced == notAnnounced && e.listed(p) {
			p.announced = announcedOver
			if p.open.Len() > 0 {
				p.announced = announcedOngoing
			}
			e.host.Began(e.problem(p))
		}
		switch {
		case p.open.Len() > 0 && p.announced == announcedOver:
			p.announced = announcedOngoing
			e.host.Began(e.problem(p))
			p.link.Leave()
		case p.open.Len() > 0:
			p.link.Leave()
		case e.now-p.lastOpen >= margin || e.now < p.lastOpen:
			if p.announced == announcedOngoing {
				e.host.Ended(e.problem(p))
			}
			p.announced = notAnnounced
			p.link.Leave()
		}
	}
}

// stands reports whether a problem has instances. A victim falls with its cause, lest it take the blame, unless it is a
// wait for the far side, which names nobody.
func (p *entry) stands() bool {
	return p.count > 0 && (!p.victim || p.party == FarSide || p.cause != nil && p.cause.stands())
}

func (e *Engine) listed(p *entry) bool {
	if !p.stands() || !p.victim {
		return p.stands()
	}
	twin := e.entries[entryKey{p.kind, p.party, p.daemon, false}]
	return twin == nil || twin.count == 0
}

// Listed returns the ID under which a problem is listed, or else that of its nearest cause which is, or else 0.
// The kinds are as in Problem.
func (e *Engine) Listed(id int) (int, []Kind) {
	if id == 0 {
		return 0, nil
	}
	p := e.all[id-1]
	for p != nil && !e.listed(p) {
		p = p.cause
	}
	if p == nil {
		return 0, nil
	}
	return p.id, p.kinds()
}

// ListedKinds yields Problem.Kinds for each problem so far.
func (e *Engine) ListedKinds(yield func([]Kind) bool) {
	for _, p := range e.all {
		if e.listed(p) && !yield(p.kinds()) {
			return
		}
	}
}

// Problems returns the problems so far: those without a cause first, and then oldest first.
func (e *Engine) Problems() []Problem {
	var problems []Problem
	for _, p := range e.all {
		if e.listed(p) {
			problems = append(problems, e.problem(p))
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(min(a.CausedBy, 1), min(b.CausedBy, 1)), cmp.Compare(a.Since, b.Since))
	})
	return problems
}

func (e *Engine) problem(p *entry) Problem {
	r := e.figures(p)
	for _, in := range p.examples {
		r.Examples = append(r.Examples, Example{At: in.at, Waited: e.length(in), Socket: in.socket, Peer: in.peer, Detail: in.detail})
	}
	r.Victims = e.appendVictims(nil, p)
	return r
}

// appendVictims follows each chain to its end, those through a full socket first.
func (e *Engine) appendVictims(victims []Problem, cause *entry) []Problem {
	if !cause.blamed {
		return victims
	}
	for _, full := range [...]bool{true, false} {
		for _, p := range e.all {
			if p.cause == cause && p.count > 0 && (p.kind == PeerNotReading) == full {
				victims = e.appendVictims(append(victims, e.figures(p)), p)
			}
		}
	}
	return victims
}

func (e *Engine) figures(p *entry) Problem {
	r := Problem{
		ID: p.id, Kind: p.kind, Party: p.party, Daemon: p.daemon, Count: p.count, Several: len(p.examples) > 1, Ongoing: p.open.Len() > 0,
		Since: p.since, Worst: p.worst, Kinds: p.kinds(), Facts: p.facts,
	}
	if oldest := p.open.First(); oldest != nil {
		r.Worst = max(r.Worst, e.length(oldest))
	} else {
		r.Until = cmp.Or(p.until, e.now)
	}
	if p.cause != nil {
		r.CausedBy, _ = e.Listed(p.cause.id)
	}
	return r
}

func (p *entry) kinds() (kinds []Kind) {
	for ; p != nil; p = p.cause {
		if kinds == nil || p.stands() {
			kinds = append(kinds, p.kind)
		}
	}
	return kinds
}
