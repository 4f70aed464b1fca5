package diagnose

import (
	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

// longRun is how many refusals in a row are a problem.
const longRun = 10

// refusalRun is the refusals since a daemon's last connect that was taken.
type refusalRun struct {
	first                     *end
	length, declined, missing uint64
	symptom                   *symptom
}

// countAnswer counts a connect's answer towards its daemon's run of refusals.
func (e *Engine) countAnswer(x *end, at reassembly.Position) {
	d := x.asks
	r := &d.refusals
	if x.Answer == model.Connected || x.Answer == model.Unanswered {
		e.conclude(r.symptom, at.Time)
		*r = refusalRun{}
		return
	}
	// A connect that was taken may be among lost bytes, so a short run starts again after a loss.
	if r.symptom != nil && !r.symptom.goesOn() || r.symptom == nil && r.first != nil && (r.first.socket.lostSince(r.first.Answered.Time+1, false) || x.socket.lostSince(r.first.Answered.Time+1, false)) {
		*r = refusalRun{}
	}
	d.refused++
	r.length++
	if r.first == nil {
		r.first = x
	}
	// Out of sight, a run of denials can only be the acceptor's: one that had gone would be missing.
	if x.Answer == model.Denied && (e.acceptorOf(x) != nil || e.inSight(x, at.Time) == nil) {
		r.declined++
	} else if x.Answer == model.Missing {
		r.missing++
	}
	if r.length == longRun {
		r.symptom = e.refusedRun(d)
	}
	if s := r.symptom; s != nil {
		s.events, s.latest, s.facts = r.length, at.Time, Facts{Missing: r.missing, Up: d.acceptors.Len() > 0}
		e.review(s)
	}
}

func (e *Engine) refusedRun(d *daemon) *symptom {
	first := d.refusals.first
	s := &symptom{reading: reading{kind: ConnectsRefused, daemon: d, at: first.Answered, since: first.Asked.Time, socket: first.socket}}
	if a := e.acceptorOf(first); a != nil {
		s.peer = a.socket
	}
	if d.refusals.declined > longRun/2 {
		s.party = Acceptor
	}
	s.detail = e.describeEnd(first)
	return s
}
