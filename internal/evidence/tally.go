package evidence

import (
	"maps"

	"dvsniff/dissect"
)

// tally counts violations and problems by what does not change when their packets are renumbered.
type tally struct {
	violations map[violationKind]int
	problems   map[problemKind]problemState
}

type violationKind struct {
	rule  dissect.RuleID
	blame dissect.Party
	scope uint32
}

type problemKind struct {
	kind   dissect.ProblemKind
	owedBy dissect.Party
	daemon string
}

type problemState struct {
	count, total uint64
	ongoing      bool
}

func newTally() tally {
	return tally{violations: map[violationKind]int{}, problems: map[problemKind]problemState{}}
}

func (t *tally) clone() tally { return tally{maps.Clone(t.violations), maps.Clone(t.problems)} }

func kindOf(f *dissect.Finding) violationKind {
	kind := violationKind{rule: f.Rule, blame: f.Blame}
	if f.Scope != nil {
		kind.scope = *f.Scope
	}
	return kind
}

// addViolation takes no new kind once the tally is full.
func (t *tally) addViolation(f *dissect.Finding) {
	if kind := kindOf(f); t.violations[kind] > 0 || len(t.violations) < maxRemembered {
		t.violations[kind]++
	}
}

// addIfIn counts a violation of a kind that another tally has.
func (t *tally) addIfIn(other *tally, f *dissect.Finding) {
	if f.Severity == dissect.Violation && other.violations[kindOf(f)] > 0 {
		t.addViolation(f)
	}
}

// addRule leaves the scope out, so that the tally stays small however long the capture.
func (t *tally) addRule(f *dissect.Finding) {
	if f.Severity == dissect.Violation {
		t.violations[violationKind{rule: f.Rule, blame: f.Blame}]++
	}
}

func (t *tally) addProblem(p *dissect.Problem) {
	if len(t.problems) >= maxRemembered {
		clear(t.problems)
	}
	t.problems[problemKind{p.Kind, p.OwedBy, p.Daemon}] = problemState{p.Count, p.Total, p.Ongoing}
}

// beyond returns how many violations and problems t has that other lacks.
func (t *tally) beyond(other *tally) int {
	n := 0
	for kind, count := range t.violations {
		n += max(0, count-other.violations[kind])
	}
	for kind := range t.problems {
		if _, found := other.problems[kind]; !found {
			n++
		}
	}
	return n
}

// differing returns how many of t's problems other has with different figures.
func (t *tally) differing(other *tally) int {
	n := 0
	for kind, state := range t.problems {
		if theirs, found := other.problems[kind]; found && theirs != state {
			n++
		}
	}
	return n
}
