package diagnose

import (
	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

// maxVictimScopes bounds the VictimScopes of a run.
const maxVictimScopes = 1 << 15

// VictimScope is a scope that may have been reported before it was known to count towards a problem.
type VictimScope struct {
	Socket uint64
	Number uint32
	// AllCut is set instead of Number, for every scope that the socket's end cut.
	AllCut bool
	At     reassembly.Position // a packet within the scope's time
}

func scopeOfWork(w *model.Work, on *Socket) VictimScope {
	if w.End != nil {
		return VictimScope{Socket: on.ID, Number: w.End.Scope, At: w.Asked}
	}
	return VictimScope{Socket: on.ID, Number: w.Number, At: w.Asked}
}

func (e *Engine) addVictimScope(s *symptom, v VictimScope) {
	if e.victimScopes < maxVictimScopes {
		e.victimScopes++
		s.victimScopes = append(s.victimScopes, v)
	}
}

// noteWork has the scope of some work list a symptom's problem. The end may be nil.
func (e *Engine) noteWork(s *symptom, w *model.Work, x *end, on *Socket) {
	switch {
	case !s.counts() || w.End != nil && (x == nil || x.Side != model.Connector):
		e.addVictimScope(s, scopeOfWork(w, on))
	case x != nil:
		x.socket.note(ScopeKey{Connect: x.TunnelEnd}, s)
	default:
		on.note(ScopeKey{Number: w.Number, Asked: w.Asked}, s)
	}
}

// noteConnect is noteWork for a connect.
func (e *Engine) noteConnect(s *symptom, x *end) {
	e.noteWork(s, &model.Work{End: x.TunnelEnd, Asked: x.Asked}, x, x.socket)
}

// victimScopesOf returns those that a report lists under a tally.
func (e *Engine) victimScopesOf(listed *tally) (scopes []VictimScope) {
	if e.victimScopes == 0 {
		return nil
	}
	for _, p := range e.all {
		for i := range p.tallies {
			if t := &p.tallies[i]; t.followsFrom(listed) {
				scopes = append(scopes, t.victimScopes...)
				for s := range t.symptoms {
					scopes = append(scopes, s.victimScopes...)
				}
			}
		}
	}
	return scopes
}

func (a *acceptor) victimScope() VictimScope {
	return VictimScope{Socket: a.socket.ID, Number: a.Scope, At: a.opened}
}
