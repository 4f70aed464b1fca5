package diagnose

import (
	"slices"

	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// maxPerScope bounds the symptoms that one scope lists.
const maxPerScope = 8

// ScopeKey names a connect by its end, or another scope by its number and its request.
type ScopeKey struct {
	Connect *model.TunnelEnd
	Number  uint32
	Asked   reassembly.Position
}

// noteOnScope lets the record of a connect or a request list the problem that a wait of its own counts towards.
func (e *Engine) noteOnScope(w *longWait) {
	key, s := ScopeKey{Number: w.number, Asked: w.from}, w.on
	if x := w.end; x != nil {
		if x.Side != model.Connector {
			return
		}
		key, s = ScopeKey{Connect: x.TunnelEnd}, x.socket
	}
	if w.noted || w.awaited == forRunner {
		return
	}
	w.noted = true
	s.note(key, &w.symptom)
}

func (s *Socket) note(key ScopeKey, added *symptom) {
	noted := s.symptoms.of(key)
	if slices.Contains(noted, added) {
		return
	}
	if len(noted) == maxPerScope {
		// One for each problem is enough.
		slices.SortStableFunc(noted, func(a, b *symptom) int { return a.problemID() - b.problemID() })
		noted = slices.CompactFunc(noted, func(a, b *symptom) bool { return a.problemID() == b.problemID() })
	}
	if len(noted) < maxPerScope {
		noted = append(noted, added)
	}
	s.symptoms = s.symptoms.with(key, noted)
}

// listedAs returns the tally under which a report lists a symptom, or nil.
func (s *symptom) listedAs() *tally {
	if s.sameAs.counts() {
		s = s.sameAs
	}
	return s.tally.nearestListed()
}

func (s *symptom) problemID() int {
	if t := s.listedAs(); t != nil {
		return t.id
	}
	return 0
}

// Problems returns the ID of each problem that a scope counts towards, and of their causes. It leaves out those for whose
// Kinds ignored holds, unless that is nil.
func (s *Socket) Problems(key ScopeKey, ignored func([]Kind) bool) (ids []int) {
	for _, noted := range s.symptoms.of(key) {
		for t := noted.listedAs(); t != nil; t = t.cause.nearestListed() {
			if (ignored == nil || !ignored(t.kinds())) && !slices.Contains(ids, t.id) {
				ids = append(ids, t.id)
			}
		}
	}
	return ids
}

// Forget says that a scope has been reported.
func (s *Socket) Forget(key ScopeKey) { s.symptoms.forget(key) }

func (w *longWait) describe() *Detail {
	e, x := w.engine, w.end
	if exit := e.exitOf(x); w.awaited == forRelay && exit != nil {
		x = exit
	}
	d := e.describeEnd(x)
	switch h := w.currentTwin(); {
	case d.Far.Socket != nil || w.awaited != forAnswer:
	case h != nil && h.stage != retired:
		d.Like = Likeness{h.on.Scopes, h.from, endpoint.Announced}
	case scope.Seen(x.decided):
		d.Like = Likeness{x.acceptor.socket.Scopes, x.decided, x.decision}
	}
	if w.isCall() {
		d.InnerScope, d.Tag = new(w.number), w.tag
	}
	if w.end.Side == model.Connector && (w.awaited == forRelay || e.heldUp(w.end, w)) {
		d.To = Acceptor
	}
	return d
}

func (e *Engine) describeEnd(x *end) *Detail {
	d := &Detail{Scope: x.Scope, To: Connector, Near: e.host.Trail(x.TunnelEnd)}
	if peer := e.anyPeer(x); peer != nil {
		d.Far = e.host.Trail(peer.TunnelEnd)
	}
	return d
}
