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

// markVictims gives the listed scopes the problems that were found only after they had been reported.
func (r *Recorder) markVictims(doc *Document, problems []*dissect.Problem) {
	victims := map[victimKey][]victim{}
	for _, p := range problems {
		for _, v := range p.Victims {
			key := victimKey{scopeKey{v.Connection, v.Scope}, v.AllCut}
			victims[key] = append(victims[key], victim{v.Time, p.ID})
		}
	}
	if len(victims) == 0 {
		return
	}
	for _, c := range doc.Connections {
		for i, s := range c.Scopes {
			mark := func(id int) {
				if r.selectedProblems[id] = true; !slices.Contains(c.Scopes[i].Problems, id) {
					marked := *c.Scopes[i] // Subscribers may hold the record.
					marked.Problems = append(slices.Clone(marked.Problems), id)
					c.Scopes[i] = &marked
				}
			}
			for _, v := range victims[victimKey{scopeKey{c.ID, s.Scope}, false}] {
				if s.Start <= v.at && v.at <= End(&s.Span) {
					mark(v.problem)
				}
			}
			for _, v := range victims[victimKey{scopeKey{c.ID, 0}, true}] {
				if s.Outcome == dissect.Cut {
					mark(v.problem)
				}
			}
		}
	}
}
