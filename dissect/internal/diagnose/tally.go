package diagnose

import (
	"slices"
	"time"

	"dvsniff/dissect/internal/linked"
)

const (
	// maxProblems bounds the problems that name a daemon. Further ones share one that names none.
	maxProblems = 1000
	maxExamples = 3
)

// problemTable sums symptoms up into problems.
type problemTable struct {
	problems map[problemKey]*problem
	all      []*problem           // by ID
	changed  linked.List[problem] // since the Host was last told of them
}

type problemKey struct {
	kind   Kind
	party  Party
	daemon string
}

// problem is the symptoms of one kind, party and daemon.
type problem struct {
	problemKey
	id      int
	tallies [2]tally // roots and victims

	announced announcement
	changedAt int64
	link      linked.Link[problem]
}

// The tallies of a problem.
const (
	roots = iota
	victims
)

// tally is a problem's symptoms that have no cause, or those that have one.
type tally struct {
	*problem
	cause       *tally // of its latest victim
	open, ended linked.List[symptom]
	retired     totals
	examples    []*symptom
	newest      *symptom
}

// totals are the figures of some symptoms.
type totals struct {
	symptoms, count uint64
	since, until    int64
	worst           time.Duration
	facts           Facts    // of the latest symptom, with the counts of all
	example         *symptom // the latest
}

func (t *totals) add(s *symptom, length time.Duration) {
	sum, facts := t.facts, t.facts
	if t.example == nil || s.serial > t.example.serial {
		t.example, facts = s, s.facts
	}
	facts.Refused, facts.Missing, facts.Total = sum.Refused+s.facts.Refused, sum.Missing+s.facts.Missing, sum.Total+s.facts.Total
	facts.Owed = sum.Owed + s.facts.Owed
	if facts.Dials != nil {
		if t.example == s {
			facts.Dials = sum.Dials.plus(s.facts.Dials)
		} else {
			facts.Dials = s.facts.Dials.plus(sum.Dials)
		}
	}
	if t.symptoms > 0 {
		facts.Cuts = sum.Cuts.merge(s.facts.Cuts)
		facts.DaemonAt, facts.Endpoint = ifSame(sum.DaemonAt, s.facts.DaemonAt), ifSame(sum.Endpoint, s.facts.Endpoint)
		facts.Caller, facts.Listener = ifSame(sum.Caller, s.facts.Caller), ifSame(sum.Listener, s.facts.Listener)
		facts.Mixed = sum.Mixed || s.facts.Mixed || sum.Standing != s.facts.Standing
	}
	if t.symptoms == 0 || s.since < t.since {
		t.since = s.since
	}
	t.symptoms++
	t.count += max(s.events, 1)
	t.facts, t.until, t.worst = facts, max(t.until, s.until, s.at.Time), max(t.worst, length)
}

func ifSame[T comparable](a, b T) (none T) {
	if a == b {
		return a
	}
	return none
}

func (t *tally) empty() bool { return t.open.Len()+t.ended.Len() == 0 && t.retired.symptoms == 0 }

// current returns the oldest symptom that goes on, or else the last that was filed, or nil.
func (t *tally) current() *symptom {
	if s := t.open.First(); s != nil || t.newest == nil || t.newest.tally != t {
		return s
	}
	return t.newest
}

func (t *tally) followsFrom(other *tally) bool {
	for ; t != nil; t = t.cause {
		if t == other {
			return true
		}
	}
	return false
}

// tallyFor returns where a symptom belongs, given its cause. It drops a cause that the problem itself has caused.
func (e *Engine) tallyFor(s, cause *symptom) (*tally, *symptom) {
	key, d := problemKey{s.kind, s.party, s.daemon.Name()}, s.daemon
	p := e.problems[key]
	if p == nil && len(e.all) >= maxProblems {
		key.daemon, d = "", nil
		p = e.problems[key]
	}
	if p == nil {
		p = &problem{problemKey: key, id: len(e.all) + 1}
		p.tallies[roots].problem, p.tallies[victims].problem = p, p
		e.problems[key], e.all = p, append(e.all, p)
	}
	if d != nil && !slices.Contains(d.problems, p) {
		d.problems = append(d.problems, p)
	}
	t := &p.tallies[victims]
	switch {
	case cause == nil:
		return &p.tallies[roots], nil
	case !cause.tally.followsFrom(t):
		t.cause = cause.tally
	}
	return t, cause
}

// file puts a symptom where its review has found it to belong. A nil tally is nowhere.
func (e *Engine) file(s *symptom, t *tally, cause *symptom) {
	if s.cause != nil {
		s.cause.victims--
	}
	if s.cause = cause; cause != nil {
		cause.victims++
	}
	var list *linked.List[symptom]
	if t != nil {
		list = &t.open
		if s.until != 0 {
			list = &t.ended
		}
	}
	if list == s.filed.List() {
		return
	}
	s.filed.Leave()
	if old := s.tally; old != nil && old != t {
		e.dropExample(old, s)
		e.noteChange(old.problem)
	}
	if t != nil && t != s.tally {
		e.serial++
		s.serial = e.serial
		e.addExample(t, s)
	}
	if s.tally = t; t != nil {
		list.Push(&s.filed, s)
		t.newest = s
		e.noteChange(t.problem)
	}
}

func (e *Engine) addExample(t *tally, s *symptom) {
	// A problem that comes back gets a fresh example, since the old ones' packets may be long gone.
	if len(t.examples) == maxExamples && t.open.Len() == 0 && !t.link.Listed() {
		t.examples = t.examples[:maxExamples-1]
	}
	if len(t.examples) < maxExamples {
		if s.detail == nil && s.detector != nil {
			s.detail = s.detector.describe()
		}
		t.examples = append(t.examples, s)
	}
}

// dropExample keeps at least one, as long as there is a symptom to take.
func (e *Engine) dropExample(t *tally, s *symptom) {
	t.examples = slices.DeleteFunc(t.examples, func(x *symptom) bool { return x == s })
	for _, next := range [...]*symptom{t.open.First(), t.ended.First(), t.retired.example} {
		if len(t.examples) == 0 && next != nil {
			e.addExample(t, next)
		}
	}
}

func (e *Engine) noteChange(p *problem) {
	p.changedAt = e.now()
	if !p.link.Listed() {
		e.changed.Push(&p.link, p)
	}
}
