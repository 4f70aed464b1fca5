package report

import (
	"slices"

	"dvsniff/dissect"
)

// victimKey has no scope number for all that a connection's end cut.
type victimKey struct {
	scopeKey
	allCut bool
}

type victim struct {
	at      dissect.Time
	problem int
}

type victims map[victimKey][]victim

func victimsOf(problems []*dissect.Problem) victims {
	all := victims{}
	for _, p := range problems {
		for _, v := range p.Victims {
			key := victimKey{scopeKey{v.Connection, v.Scope}, v.AllCut}
			all[key] = append(all[key], victim{v.Time, p.ID})
		}
	}
	return all
}

// mark gives a connection's scopes the problems that were found only after they had been reported.
func (all victims) mark(c *ListedConnection, marked func(problem int)) {
	if len(all) == 0 {
		return
	}
	for i, s := range c.Scopes {
		mark := func(id int) {
			if marked(id); !slices.Contains(c.Scopes[i].Problems, id) {
				changed := *c.Scopes[i] // The lists and other documents may hold the record.
				changed.Problems = append(slices.Clone(changed.Problems), id)
				c.Scopes[i] = &changed
			}
		}
		for _, v := range all[victimKey{scopeKey{c.ID, s.Scope}, false}] {
			if s.Start <= v.at && v.at <= End(&s.Span) {
				mark(v.problem)
			}
		}
		for _, v := range all[victimKey{scopeKey{c.ID, 0}, true}] {
			if s.Outcome == dissect.Cut {
				mark(v.problem)
			}
		}
	}
}
