package diagnose

import (
	"cmp"
	"math/bits"
	"time"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/quantile"
)

const (
	// An answer is slow if it takes slowAnswer or more, and slowFactor times the median of the earlier ones.
	slowAnswer = int64(250 * time.Millisecond)
	slowFactor = 10
	// leastSlow answers among the latest 2*leastSlow-1 make the median slow.
	leastSlow = 10
	// leastEarlier answers have to be known to compare with.
	leastEarlier = 5
)

// pace is how long one endpoint of one daemon takes to answer. Endpoints differ, so a change in their mix is no slowdown.
type pace struct {
	// earlier counts the answers that were not slow, four bins for each doubling of microseconds.
	earlier [4 * 32]uint32
	usual   uint64 // their sum
	// strays counts the slow answers that never made a slowdown. Where they are common, a run of them is chance.
	strays   uint64
	recent   uint32 // a bit for each of the latest answers, set for a slow one
	slow     [leastSlow]slowWork
	slowdown *slowdown
}

type slowWork struct {
	asked, wait int64
	party       Party
	scope       VictimScope
}

func binOf(wait int64) int {
	micros := uint32(min(max(wait/int64(time.Microsecond), 4), 1<<31))
	octave := bits.Len32(micros) - 1
	return 4*octave + int(micros>>(octave-2)&3)
}

// median is that of the earlier answers, to within an eighth.
func (p *pace) median() time.Duration {
	var seen uint64
	for bin, count := range p.earlier {
		if seen += uint64(count); 2*seen >= p.usual && count > 0 {
			return time.Duration(9+2*(bin%4)) << (bin / 4) * time.Microsecond / 8
		}
	}
	return 0
}

func (p *pace) slowed() bool { return p != nil && p.slowdown != nil && p.slowdown.goesOn() }

// paceOf shares one among a cell's callers and listeners.
func paceOf(c *cell) *pace {
	if c.pace != nil {
		return c.pace
	}
	for _, s := range c.slices {
		if s != nil && s.key == c.only(ByDaemon|ByEndpoint) {
			if s.pace == nil {
				s.pace = new(pace)
			}
			c.pace = s.pace
		}
	}
	return c.pace
}

// timeAnswer takes the first reply to some work, as its caller saw it.
func (e *Engine) timeAnswer(w *model.Work, x *end, on *Socket) {
	c := e.cellOf(w, x, on)
	p, wait := paceOf(c), w.Answered.Time-w.Asked.Time
	if p == nil || wait >= slowAnswer && on.lostSince(w.Asked.Time+1, false) {
		return
	}
	const window = 2*leastSlow - 1
	if p.recent <<= 1; p.recent>>window != 0 && !p.slowed() {
		p.strays++
	}
	p.recent &= 1<<window - 1
	if wait < slowAnswer || p.usual < leastEarlier || wait < slowFactor*int64(p.median()) {
		if !p.slowed() {
			p.earlier[binOf(wait)]++
			p.usual++
			return
		}
		e.countPassed(&p.slowdown.symptom, w.Asked.Time)
		if p.slowdown.facts.Total++; p.recent&(1<<leastSlow-1) == 0 {
			p.slowdown.facts.Total -= leastSlow
			e.conclude(&p.slowdown.symptom, p.slowdown.latest)
			p.recent = 0
		}
		return
	}
	answer := slowWork{w.Asked.Time, wait, Acceptor, scopeOfWork(w, on)}
	switch {
	case e.networkHeld(x, on, w.Asked.Time, w.Answered.Time, p.median()):
		answer.party = Network
	case w.End == nil:
		answer.party = on.server()
	case x != nil && x.Side == model.Connector:
		answer.party = e.sightOf(x, w.Asked.Time)
	}
	if p.recent |= 1; p.slowed() {
		if p.slowdown.add(answer); p.slowdown.kind == "" {
			e.review(&p.slowdown.symptom)
		}
		e.noteWork(&p.slowdown.symptom, w, x, on)
		e.exemplify(&p.slowdown.symptom, w, x, on, w.Answered.Time)
		return
	}
	copy(p.slow[:], p.slow[1:])
	if p.slow[leastSlow-1] = answer; bits.OnesCount32(p.recent) >= leastSlow && slowFactor*p.strays <= p.usual {
		e.beginSlowdown(p, w, x, on)
	}
}

// slowdown is the detector of a pace that has become slow.
type slowdown struct {
	symptom
	key     workKey
	waits   quantile.Sketch
	parties shares[Party]
	// Until some slow work is asked for after the first has been answered, one pause may have held it all: a lost
	// segment, or a short step of the clock.
	firstAnswered, lastAsked int64
}

func (e *Engine) beginSlowdown(p *pace, w *model.Work, x *end, on *Socket) {
	s := &slowdown{key: on.cell.only(ByDaemon | ByEndpoint)}
	s.engine, s.detector, s.detail, p.slowdown = e, s, e.describeWork(w, x), s
	s.detail.Waited = time.Duration(w.Answered.Time - w.Asked.Time)
	s.reading = reading{daemon: s.key.daemon, at: w.Asked, since: w.Asked.Time, shownBy: w.Answered.Time, socket: on}
	s.facts = Facts{Work: w.Kind, Endpoint: s.key.endpoint.name(), Before: p.median()}
	s.facts.Total = uint64(bits.Len32(p.recent) - leastSlow)
	if x != nil && x.Side == model.Connector {
		if a := e.acceptorOf(x); a != nil {
			s.peer, s.facts.DaemonAt = a.socket, a.Conn.Client
		}
	}
	for _, answer := range p.slow {
		s.add(answer)
		e.addVictimScope(&s.symptom, answer.scope)
	}
	e.review(&s.symptom)
}

func (s *slowdown) add(answer slowWork) {
	s.engine.countEvent(&s.symptom, answer.asked, answer.asked+answer.wait)
	s.facts.Total++
	s.waits.Add(time.Duration(answer.wait))
	s.parties.add(answer.party)
	s.firstAnswered, s.lastAsked = cmp.Or(s.firstAnswered, answer.asked+answer.wait), max(s.lastAsked, answer.asked)
	s.since, s.latest, s.worst = min(s.since, answer.asked), max(s.latest, answer.asked+answer.wait), s.waits.Worst()
}

func (s *slowdown) read() reading {
	e, r := s.engine, s.reading
	if s.stage == over {
		return r
	}
	if s.lastAsked >= s.firstAnswered {
		r.kind = Slowdown
	}
	r.facts.After = s.waits.At(0.5)
	if r.party, _ = s.parties.most(); r.party == holderInSight || r.party == holderUnseen {
		r.party = e.holder(s.key.kind, r.daemon, r.since, int64(r.facts.After+r.facts.Before)/2, s.events, r.party)
	}
	if r.daemon != nil && (r.until == 0 || r.facts.Working == nil) {
		r.facts.Working = e.working(s.key, ByDaemon, r.since)
	}
	return r
}

func (s *slowdown) describe() *Detail { return nil }
func (s *slowdown) retired()          {}
