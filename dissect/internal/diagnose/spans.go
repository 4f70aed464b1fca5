package diagnose

import (
	"cmp"
	"slices"

	"dvsniff/dissect/internal/model"
)

const (
	// SpanGap is the pause after which a problem that comes back begins another span.
	SpanGap = historyWindow / 2
	// maxTallySpans bounds the spans of one tally, and maxAllSpans those of all but each tally's latest.
	maxTallySpans, maxAllSpans = 128, 2048
)

// problemSpan is a tally's symptoms that came close together, and have one root.
type problemSpan struct {
	totals
	root *tally
}

func (s *problemSpan) touches(other *problemSpan) bool {
	return s.root == other.root && s.since <= other.until+SpanGap && other.since <= s.until+SpanGap
}

// joinSpan adds a span to some that are in order of time.
func joinSpan(spans []problemSpan, added problemSpan) []problemSpan {
	for i := len(spans) - 1; i >= 0; i-- {
		if spans[i].touches(&added) {
			sum := spans[i]
			sum.merge(&added.totals)
			added, spans = sum, slices.Delete(spans, i, i+1)
		}
	}
	i, _ := slices.BinarySearchFunc(spans, added.since, func(s problemSpan, t int64) int { return cmp.Compare(s.since, t) })
	return slices.Insert(spans, i, added)
}

// root returns the tally at the end of a symptom's chain of causes.
func (s *symptom) root() *tally {
	t := s.tally
	if s.cause.counts() {
		t = s.cause.tally
	}
	for t.cause != nil {
		t = t.cause
	}
	return t
}

// keep leaves the figures of a symptom that retires with its tally.
func (e *Engine) keep(s *symptom) {
	t, sum := s.tally, e.totalsOf(s)
	before := len(t.spans)
	t.spans = joinSpan(t.spans, problemSpan{sum, s.root()})
	for i := range t.spans {
		if t.spans[i].first == s {
			s.detail = s.described()
		}
	}
	if e.spans += len(t.spans) - before; len(t.spans) > maxTallySpans || len(t.spans) > 1 && e.spans > maxAllSpans {
		t.spans = slices.Delete(t.spans, 0, 1)
		t.spansOmitted++
		e.spans--
	}
	t.retired.merge(&sum)
	if part, within := e.totalsInWindow(s); within {
		if t.retiredInWindow.merge(&part); t.retiredInWindow.first == part.first {
			part.first.detail = part.first.described()
		}
	}
	t.victimScopes = append(t.victimScopes, s.victimScopes...)
}

// described returns the Detail of a symptom, whether or not it is among its tally's examples.
func (s *symptom) described() *Detail {
	if s.detail == nil && s.detector != nil {
		return s.detector.describe()
	}
	return s.detail
}

// symptoms yields those that have not retired, or that go on.
func (t *tally) symptoms(yield func(*symptom) bool) {
	for s := range t.ended.Oldest {
		if !yield(s) {
			return
		}
	}
	t.open.Oldest(yield)
}

func (e *Engine) spansOf(t *tally) []problemSpan {
	spans := slices.Clone(t.spans)
	for s := range t.symptoms {
		spans = joinSpan(spans, problemSpan{e.totalsOf(s), s.root()})
	}
	return spans
}

// Toll is the work that a span cost. Work that waited and then failed counts in both.
type Toll struct{ Failed, Delayed, Dials uint64 }

// toll counts the work among some symptoms of one kind.
func (t *totals) toll(kind Kind) Toll {
	switch kind {
	case ConnectsRefused, ConnectsFailing, CallsFailing, RequestsFailing, DaemonDown, IdentityHeld:
		return Toll{Failed: t.count}
	case ConnectUnannounced, ConnectUntaken, ConnectUnanswered, CallUnanswered, RequestUnanswered, FinishOverdue, Slowdown:
		return Toll{Delayed: t.count}
	case LoginsRejected:
		return Toll{Dials: t.count}
	}
	if t.facts.Dials != nil {
		return Toll{Dials: t.count}
	}
	return Toll{}
}

// tollOf adds to the toll of a span that of its victims.
func tollOf(kind Kind, s *problemSpan, victims map[*tally][]problemSpan) Toll {
	sum := s.toll(kind)
	var failed [model.NumWorkKinds]uint64
	// An absence and a held identity count refusals that failing work counts too.
	var refused [model.NumWorkKinds]uint64
	add := func(kind Kind, s *problemSpan) {
		switch n := s.toll(kind).Failed; kind {
		case DaemonDown:
			refused[model.Connect] += n
		case IdentityHeld:
			refused[model.Request] += n
		default:
			failed[s.facts.Work] += n
		}
	}
	add(kind, s)
	for t, spans := range victims {
		for i := range spans {
			if v := &spans[i]; v.touches(s) {
				add(t.kind, v)
				sum.Delayed, sum.Dials = sum.Delayed+v.toll(t.kind).Delayed, sum.Dials+v.toll(t.kind).Dials
			}
		}
	}
	sum.Failed = 0
	for work := range failed {
		sum.Failed += max(failed[work], refused[work])
	}
	return sum
}

// addSpans gives a problem its spans. The victims are those of every problem.
func (e *Engine) addSpans(p *Problem, t *tally, victims map[*tally][]problemSpan) {
	spans, isVictim := victims[t]
	if isVictim {
		victims = nil
	} else {
		spans = e.spansOf(t)
	}
	p.SpansOmitted = t.spansOmitted
	for i := range spans {
		s := e.figuresOf(t, &spans[i].totals)
		s.Examples, s.Toll = []Example{e.example(spans[i].first)}, tollOf(t.kind, &spans[i], victims)
		p.Spans = append(p.Spans, s)
	}
}
