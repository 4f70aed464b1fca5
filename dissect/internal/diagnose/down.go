package diagnose

import (
	"cmp"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// absence is the detector of a daemon whose accept scope has ended, and that a connect has found missing since.
type absence struct {
	symptom
	missing int64 // when the latest connect did
	ended   *acceptor
}

// noteAnswer takes a connect's answer as a sign of whether its daemon is there.
func (e *Engine) noteAnswer(x *end, at reassembly.Position) {
	d := x.asks
	if x.Answer != model.Connected && x.Answer != model.Unanswered {
		d.refused++
	}
	if f := d.flapping; x.Answer == model.Missing && d.acceptors.Len() == 0 && len(d.outages) > 0 {
		if f != nil && f.goesOn() {
			e.noteConnect(&f.symptom, x)
		} else if o := &d.outages[len(d.outages)-1]; o.Until == 0 && len(o.scopes) <= leastFailures {
			o.scopes = append(o.scopes, VictimScope{Socket: x.socket.ID, Number: x.Scope, At: x.Asked})
		}
	}
	last := d.last
	switch {
	case last == nil || d.acceptors.Len() > 0 || x.Asked.Time < last.Ended.Time || !e.sameClock(x.socket, last.socket):
	case x.Answer == model.Connected:
		e.endAbsence(d, x.Asked.Time) // It came back unseen.
		d.last = nil
	case x.Answer == model.Missing && e.timeline.Before(x.At(x.Asked), last.Conn.At(last.Ended)) != timeline.Yes:
		if d.absence == nil {
			d.absence = &absence{ended: last}
			d.absence.engine, d.absence.detector = e, d.absence
			d.absence.reading = reading{daemon: d, at: last.Ended, since: last.Ended.Time, socket: last.socket, peer: x.socket}
			d.absence.facts = Facts{Party: last.endedBy, DaemonAt: last.Conn.Client}
			e.addVictimScope(&d.absence.symptom, last.victimScope())
		}
		e.countEvent(&d.absence.symptom, at.Time, at.Time)
		e.noteConnect(&d.absence.symptom, x)
		if d.absence.missing = at.Time; !d.absence.counts() {
			e.review(&d.absence.symptom)
		}
	}
}

func (e *Engine) endAbsence(d *daemon, time int64) {
	if d.absence != nil {
		e.conclude(&d.absence.symptom, time)
		d.absence = nil
	}
}

// read needs a refusal after the stall time, or else a capture that would have shown the daemon's return.
func (s *absence) read() reading {
	e, r := s.engine, s.reading
	r.facts.Cuts.Manner = s.ended.manner()
	due := r.since + e.stall
	if s.missing >= due && e.sameClock(s.peer, s.socket) || cmp.Or(r.until, e.now()-e.margin) >= due && e.silenceShows(s.ended.socket, due) {
		r.kind = DaemonDown
	}
	return r
}

func (s *absence) describe() *Detail { return nil }
func (s *absence) retired()          {}
