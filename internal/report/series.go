package report

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/dissect"
)

// MaxSteps is the most steps that a Series spans.
const MaxSteps = 120

// Series shows when things changed. It covers every connect, call, request and relayed frame, listed or not.
type Series struct {
	Step   dissect.Millis `json:"step_ms"`
	Points []Point        `json:"points"` // in order; a step in which nothing happened has none
}

// Point is one step of a Series. A connect counts where it began.
type Point struct {
	Time dissect.Time `json:"time"` // when the step begins, on the first input's clock
	// Succeeded and Failed count connects, calls and requests, where they were asked for. An ordinary refusal is neither.
	Succeeded uint64 `json:"succeeded,omitempty"`
	Failed    uint64 `json:"failed,omitempty"`
	// OpenTunnels is how many were open on connectors' sockets at the step's end. It holds until the next point.
	OpenTunnels uint64   `json:"open_tunnels,omitempty"`
	Connects    Outcomes `json:"connects"`
	Unanswered  uint64   `json:"connects_unanswered,omitempty"`
	// Wait is how long the connects waited, for their answer or in vain.
	Wait        *Timing `json:"wait,omitempty"`
	CallLatency *Timing `json:"call_latency,omitempty"`
	RelayDelay  *Timing `json:"relay_delay,omitempty"`
	Violations  uint64  `json:"violations,omitempty"`
}

// steps are round, and each divides the next. Past the last they double.
var steps = []time.Duration{
	5 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// seriesTally takes times in any order, and lengthens its step to keep them within MaxSteps. The zero value is empty.
type seriesTally struct {
	step   dissect.Time
	points []*pointTally // in order
	last   *pointTally   // the one used last
}

type pointTally struct {
	start             dissect.Time
	connects          connectTally
	calls, relays     dissect.Durations
	violations        uint64
	succeeded, failed uint64
	tunnelsGained     int64 // those that opened, less those that ended
}

func (p *pointTally) work(w *dissect.Work) {
	switch {
	case w.Failed:
		p.failed++
	case w.Result == dissect.ResultOK:
		p.succeeded++
	}
}

func (p *pointTally) connect(s *dissect.Scope) { p.connects.add(s, Wait(s)) }

func (p *pointTally) merge(other *pointTally) {
	p.connects.merge(&other.connects)
	p.calls.Merge(&other.calls)
	p.relays.Merge(&other.relays)
	p.violations += other.violations
	p.succeeded += other.succeeded
	p.failed += other.failed
	p.tunnelsGained += other.tunnelsGained
}

// tunnel counts a connect that was connected as open from its start to its end.
func (s *seriesTally) tunnel(connect *dissect.Scope, start dissect.Time) {
	s.at(start).tunnelsGained++
	if connect.Outcome != dissect.Open {
		s.at(start+dissect.Time(max(0, connect.Duration.Duration()))).tunnelsGained--
	}
}

// at returns the point that a time falls in.
func (s *seriesTally) at(t dissect.Time) *pointTally {
	// A time before 1970 is damage, and would overflow the differences here.
	t = max(t, 0)
	if s.last != nil && t >= s.last.start && t-s.last.start < s.step {
		return s.last
	}
	if len(s.points) == 0 {
		s.step = dissect.Time(steps[0])
	}
	for len(s.points) > 0 && max(t, s.points[len(s.points)-1].start)/s.step-min(t, s.points[0].start)/s.step >= MaxSteps {
		s.lengthen()
	}
	start := t - t%s.step
	i, found := slices.BinarySearchFunc(s.points, start, func(p *pointTally, start dissect.Time) int { return cmp.Compare(p.start, start) })
	if !found {
		s.points = slices.Insert(s.points, i, &pointTally{start: start})
	}
	s.last = s.points[i]
	return s.last
}

func (s *seriesTally) lengthen() {
	if i := slices.Index(steps, time.Duration(s.step)); i >= 0 && i+1 < len(steps) {
		s.step = dissect.Time(steps[i+1])
	} else {
		s.step *= 2
	}
	var joined []*pointTally
	for _, p := range s.points {
		p.start -= p.start % s.step
		if n := len(joined); n > 0 && joined[n-1].start == p.start {
			joined[n-1].merge(p)
		} else {
			joined = append(joined, p)
		}
	}
	s.points = joined
}

func (s *seriesTally) clone() seriesTally {
	c := seriesTally{step: s.step}
	for _, p := range s.points {
		twin := &pointTally{start: p.start}
		twin.merge(p)
		c.points = append(c.points, twin)
	}
	return c
}

func (s *seriesTally) series() *Series {
	if len(s.points) == 0 {
		return nil
	}
	series := &Series{Step: dissect.MillisOf(time.Duration(s.step))}
	var open int64
	for _, p := range s.points {
		open += p.tunnelsGained
		series.Points = append(series.Points, Point{
			Succeeded: p.succeeded, Failed: p.failed, OpenTunnels: uint64(open),
			Time: p.start, Connects: p.connects.outcomes(), Unanswered: p.connects.unanswered, Wait: timingOf(&p.connects.waits),
			CallLatency: timingOf(&p.calls), RelayDelay: timingOf(&p.relays), Violations: p.violations,
		})
	}
	return series
}
