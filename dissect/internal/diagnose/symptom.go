package diagnose

import (
	"time"

	"dvsniff/dissect/internal/linked"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxEnded bounds the symptoms that are still reviewed after their end.
const maxEnded = 1 << 15

var symptomCost = budget.SizeOf[longWait]()

// endedCost is for the tunnel and the socket that an ended symptom may keep alive.
const endedCost = 2 << 10

// reading is what a detector says of a symptom at one moment.
type reading struct {
	kind   Kind // "" while it is no problem
	party  Party
	daemon *daemon

	at           reassembly.Position // the packet of its example
	since, until int64               // until is 0 while it lasts
	// shownBy ends the stretch from since that made it a symptom. A cause has to account for that stretch.
	shownBy      int64
	socket, peer *Socket
	facts        Facts
	// sameAs is another view of the same thing. While that counts, this does not.
	sameAs *symptom

	// These are for a series of events, which ends by itself when none has come for a while.
	events uint64
	latest int64

	worst time.Duration // if that is not its whole length
}

// detector is the source of a symptom whose reading depends on more than its own events. Others write the reading
// themselves, and call review.
type detector interface {
	read() reading
	// describe is called when the symptom becomes an example.
	describe() *Detail
	// retired comes after the last read.
	retired()
}

// stage is how far a symptom has got.
type stage uint8

const (
	unreviewed stage = iota
	lasting
	over
	retired
)

// symptom is one overdue wait, one episode of TCP trouble or one series of failures.
type symptom struct {
	reading
	detector detector
	detail   *Detail

	engine     *Engine
	stage      stage
	inReview   bool
	nextReview int64 // 0 if no timer is set
	// The links are for Engine.symptoms, Engine.ended and the tally.
	listed, endedLink, filed linked.Link[symptom]

	// These are the result of the latest review.
	serial  uint64 // in the order of filing
	tally   *tally // nil unless it counts
	cause   *symptom
	victims int

	lastEvent    int64 // of those that countEvent took
	lapsed       int64 // when a series ended by itself
	inWindow     share
	victimScopes []VictimScope
}

// counts reports whether a symptom, which may be nil, is part of a problem.
func (s *symptom) counts() bool { return s != nil && s.tally != nil }

// goesOn reports whether a symptom, which may be nil, has not ended.
func (s *symptom) goesOn() bool { return s != nil && s.until == 0 }

// observe makes a symptom of a reading.
func (e *Engine) observe(r reading) *symptom {
	s := &symptom{reading: r}
	e.review(s)
	return s
}

// conclude ends a series, if it goes on.
func (e *Engine) conclude(s *symptom, time int64) {
	if s.goesOn() {
		s.until = max(time, s.since, 1)
		e.review(s)
	}
}

// review reads a symptom, finds its cause, and files it. Nothing else changes a problem.
func (e *Engine) review(s *symptom) {
	if s.stage == retired || s.inReview {
		return
	}
	s.inReview = true
	e.noteGap() // Timers fire before Announce.
	if s.detector != nil {
		s.reading = s.detector.read()
	}
	if s.until == 0 && s.latest != 0 && e.now()-s.latest >= s.patience() {
		s.until, s.lapsed = s.latest, s.latest+s.patience()
	}
	if s.kind == "" || s.sameAs.counts() {
		e.file(s, nil, nil)
	} else {
		r, cause := e.rowOf(s.kind, s.party), s.cause
		if r.owedBy != thatEnd {
			s.party = r.owedBy
		}
		if s.party == FarSide {
			s.facts.Blind = e.blindSpot(s)
		}
		// The signs of a cause are forgotten before the symptom is, so one that still fits is not looked for again.
		if !cause.counts() || s.tally.kind != s.kind || s.tally.party != s.party {
			cause = e.causeOf(s, r)
		}
		t, cause := e.tallyFor(s, cause)
		e.file(s, t, cause)
	}
	s.inReview = false
	e.schedule(s)
}

// schedule sets a symptom's next review. The intervals grow with its age, so that their number grows only with the
// logarithm of that.
func (e *Engine) schedule(s *symptom) {
	now := e.now()
	if s.stage == unreviewed {
		s.engine, s.stage = e, lasting
		e.symptoms.Push(&s.listed, s)
		e.memory.Add(symptomCost)
	}
	if s.stage == lasting && s.until != 0 {
		s.stage = over
		e.ended.Push(&s.endedLink, s)
		e.memory.Add(endedCost)
	}
	next := now + max(e.stall/10, (now-s.since)/2, settle)
	if due := s.since + e.stall + settle; now < due {
		next = due
	}
	if s.latest != 0 && s.until == 0 {
		next = min(next, s.latest+s.patience())
	}
	if s.nextReview == 0 || next < s.nextReview {
		s.nextReview = next
		e.timeline.AtTime(next, s)
	}
}

// Fire implements clock.Timer.
func (s *symptom) Fire() {
	e := s.engine
	if e.now() < s.nextReview {
		return
	}
	s.nextReview = 0
	e.review(s)
	if s.stage == over && e.now()-s.until >= e.reviewedAfterEnd(s) {
		e.retire(s)
	}
}

// Lapsed implements clock.Lapsing.
func (s *symptom) Lapsed() bool { return s.stage == retired }

// reviewedAfterEnd returns for how long a cause may still turn up. That of a series may be a series too.
func (e *Engine) reviewedAfterEnd(s *symptom) int64 {
	if s.latest != 0 {
		return historyWindow
	}
	return 2 * e.stall
}

// shed retires the oldest ended symptoms ahead of time, if they are many or memory is short.
func (e *Engine) shed() {
	for e.ended.Len() > maxEnded || e.ended.Len() > maxScan && !e.memory.Roomy() {
		e.retire(e.ended.First())
	}
}

// retire ends a symptom's reviews. One that is over leaves only its figures with its problem.
func (e *Engine) retire(s *symptom) {
	if s.stage == over {
		e.memory.Add(-endedCost)
		if s.counts() {
			s.filed.Leave()
			e.keep(s)
		}
	}
	e.memory.Add(-symptomCost)
	s.listed.Leave()
	s.endedLink.Leave()
	if s.detector != nil {
		s.detector.retired()
	}
	s.stage, s.detector, s.cause = retired, nil, nil
}

// length returns how long a symptom has lasted.
func (e *Engine) length(s *symptom) time.Duration {
	until := s.until
	switch {
	case s.worst != 0:
		return s.worst
	case until != 0:
	case s.latest != 0:
		until = s.latest
	default:
		until = e.Horizon(s.socket)
	}
	if seen, lost := e.seenUntil(s); lost {
		until = min(until, seen)
	}
	return time.Duration(max(0, until-s.since))
}
