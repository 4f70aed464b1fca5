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

	// These are of the retired symptoms too.
	retiredInWindow totals
	spans           []problemSpan
	spansOmitted    uint64
	victimScopes    []VictimScope
}

// totals are the figures of some symptoms.
type totals struct {
	symptoms, count uint64
	since, until    int64
	state           State // of the last to end
	worst           time.Duration
	// open is the count of those that were not seen to end, and oldest the longest of those.
	open           uint64
	oldest         time.Duration
	facts          Facts    // of the latest symptom, with the counts of all
	first, example *symptom // the first to begin, and the latest to be filed
}

func (e *Engine) totalsOf(s *symptom) totals {
	t := totals{symptoms: 1, count: max(s.events, 1), since: s.since, worst: e.length(s), facts: s.facts, first: s, example: s}
	if t.state, t.until = e.ending(s); t.state == Ongoing || t.state == OutOfSight {
		t.open, t.oldest = t.count, t.worst
	}
	return t
}

func (t *totals) merge(more *totals) {
	if t.symptoms == 0 {
		*t = *more
		return
	}
	earlier, later := t.facts, more.facts
	if more.example.serial > t.example.serial {
		t.example = more.example
	} else {
		earlier, later = later, earlier
	}
	t.facts = earlier.plus(later)
	if more.since < t.since {
		t.since, t.first = more.since, more.first
	}
	switch {
	case more.state == t.state && (t.state == Ongoing || max(t.until-more.until, more.until-t.until) <= SpanGap):
		t.open, t.oldest = t.open+more.open, max(t.oldest, more.oldest)
	case more.outlasts(t):
		t.state, t.open, t.oldest = more.state, more.open, more.oldest
	}
	t.symptoms, t.count = t.symptoms+more.symptoms, t.count+more.count
	t.until, t.worst = max(t.until, more.until), max(t.worst, more.worst)
}

// outlasts reports whether the state of some symptoms stands for others as well.
func (t *totals) outlasts(other *totals) bool {
	if t.state == Ongoing || other.state == Ongoing || t.until == other.until {
		return t.state > other.state
	}
	return t.until > other.until
}

// plus returns the facts of a later symptom, with the counts of both.
func (f Facts) plus(later Facts) Facts {
	sum := later
	sum.Refused, sum.Missing, sum.Total, sum.Owed = f.Refused+later.Refused, f.Missing+later.Missing, f.Total+later.Total, f.Owed+later.Owed
	if later.Dials != nil {
		sum.Dials = f.Dials.plus(later.Dials)
	}
	sum.Cuts = f.Cuts.merge(later.Cuts)
	sum.DaemonAt, sum.Endpoint = ifSame(f.DaemonAt, later.DaemonAt), ifSame(f.Endpoint, later.Endpoint)
	sum.Caller, sum.Listener = ifSame(f.Caller, later.Caller), ifSame(f.Listener, later.Listener)
	sum.Mixed = f.Mixed || later.Mixed || f.Standing != later.Standing
	return sum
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
