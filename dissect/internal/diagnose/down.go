package diagnose

import (
	"cmp"

	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

// absence is the detector of a daemon whose accept scope has ended, and that a connect has found missing since.
type absence struct {
	symptom
	first   reassembly.Position // the answer to the first connect that did
	missing int64               // when the latest did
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
	switch {
	case x.Answer == model.Connected && e.followsEnd(d, x.socket, x.Asked):
		e.endAbsence(d, x.Asked.Time) // It came back unseen.
		d.last = nil
	case x.Answer != model.Missing:
	case d.acceptors.Len() > 0:
		d.missedEarly = &miss{x.socket, x.Scope, x.Asked, at}
	case e.countMiss(d, &miss{x.socket, x.Scope, x.Asked, at}):
		e.noteConnect(&d.absence.symptom, x)
	}
}

// miss is a connect that was told that its daemon is missing.
type miss struct {
	socket          *Socket
	scope           uint32
	asked, answered reassembly.Position
}

// followsEnd reports whether a connect was asked for after the end of a daemon's last accept scope.
func (e *Engine) followsEnd(d *daemon, s *Socket, asked reassembly.Position) bool {
	last := d.last
	return last != nil && d.acceptors.Len() == 0 && asked.Time >= last.Ended.Time && e.sameClock(s, last.socket)
}

// countMiss adds a connect to the daemon's absence, and reports whether it belongs there.
func (e *Engine) countMiss(d *daemon, m *miss) bool {
	last, at := d.last, m.answered
	if !e.followsEnd(d, m.socket, m.asked) {
		return false
	}
	if d.absence == nil {
		d.absence = &absence{first: at, ended: last}
		d.absence.engine, d.absence.detector = e, d.absence
		d.absence.reading = reading{daemon: d, at: last.Ended, since: last.Ended.Time, socket: last.socket, peer: m.socket}
		d.absence.facts = Facts{Party: last.endedBy, DaemonAt: last.Conn.Client}
		e.addVictimScope(&d.absence.symptom, last.victimScope())
	}
	e.countEvent(&d.absence.symptom, at.Time, at.Time)
	if d.absence.missing = at.Time; !d.absence.counts() {
		e.review(&d.absence.symptom)
	}
	return true
}

// countEarlyMiss takes a refusal that was read before the end that it followed. Reassembly waits to see whether a reset
// is obeyed.
func (e *Engine) countEarlyMiss(d *daemon) {
	m := d.missedEarly
	if d.missedEarly = nil; m != nil && e.countMiss(d, m) {
		e.addVictimScope(&d.absence.symptom, VictimScope{Socket: m.socket.ID, Number: m.scope, At: m.asked})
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
	r.kind, r.facts.Cuts.Manner = "", s.ended.manner()
	due := r.since + e.stall
	// The time before the first refusal may be only the offset between two clocks, or hide that the daemon was back.
	merged := model.MayBeMerged(e.timeline, s.peer.Conn, s.first, s.socket.Conn, r.at)
	if merged || e.timeline.LostBetween(&s.socket.Conn.Socket, r.since, s.first.Time) {
		due = s.first.Time + e.stall
	}
	if s.missing >= due && e.sameClock(s.peer, s.socket) || cmp.Or(r.until, e.now()-e.margin) >= due && e.silenceShows(s.ended.socket, due) {
		r.kind = DaemonDown
	}
	return r
}

func (s *absence) describe() *Detail { return nil }
func (s *absence) retired()          {}
