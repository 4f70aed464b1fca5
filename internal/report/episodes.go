package report

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/dissect"
)

const (
	// maxEpisodes bounds the list of episodes, and the runs of violations behind it. The latest are kept.
	maxEpisodes = 1000
	// maxCauses bounds the causes that one episode names.
	maxCauses  = 8
	episodeGap = dissect.Time(dissect.SpanGap)
	// episodePause is the longest calm between two causes of one episode.
	episodePause = dissect.Time(time.Minute)
)

// Episode is a span of time that had a violation, or a problem that no other explains. Those that begin together are one.
type Episode struct {
	Since dissect.Time         `json:"since"`
	Until dissect.Time         `json:"until,omitempty"` // absent while it goes on
	State dissect.ProblemState `json:"state"`
	// Cause is the message of the first of the Causes.
	Cause         string       `json:"cause"`
	Causes        []Cause      `json:"causes"` // oldest first
	CausesOmitted uint64       `json:"causes_omitted,omitempty"`
	Toll          dissect.Toll `json:"toll"`
	Violations    uint64       `json:"violations,omitempty"`
}

// Cause is a span of a problem, or a run of violations of one rule. Input and Packet are those of an example.
type Cause struct {
	Problem int                 `json:"problem,omitempty"`
	Kind    dissect.ProblemKind `json:"kind,omitempty"`
	Rule    dissect.RuleID      `json:"rule,omitempty"`
	OwedBy  dissect.Party       `json:"owed_by,omitempty"`
	Daemon  string              `json:"daemon,omitempty"`
	Count   uint64              `json:"count"`
	Message string              `json:"message"`
	Input   string              `json:"input"`
	Packet  uint64              `json:"packet"`
}

// violationRun is the violations of one rule that came close together.
type violationRun struct {
	since, until dissect.Time
	Cause
}

type violationRuns struct {
	runs    []violationRun
	omitted uint64
}

func (v *violationRuns) add(f *dissect.Finding, at dissect.Time) {
	for i := len(v.runs) - 1; i >= 0; i-- {
		if r := &v.runs[i]; r.Rule == f.Rule && at >= r.since-episodeGap && at <= r.until+episodeGap {
			r.since, r.until, r.Count = min(r.since, at), max(r.until, at), r.Count+1
			return
		}
	}
	if len(v.runs) == maxEpisodes {
		v.runs, v.omitted = slices.Delete(v.runs, 0, 1), v.omitted+1
	}
	v.runs = append(v.runs, violationRun{at, at, Cause{
		Rule: f.Rule, OwedBy: Blamed(f, nil), Daemon: f.Daemon, Count: 1, Message: f.Message, Input: f.Input, Packet: f.Packet,
	}})
}

func (v violationRuns) clone() violationRuns { return violationRuns{slices.Clone(v.runs), v.omitted} }

// episodes returns the latest, oldest first, and how many earlier spans are in none of them.
func episodes(problems []*dissect.Problem, violations violationRuns) (all []Episode, omitted uint64) {
	var parts []Episode
	for _, r := range violations.runs {
		parts = append(parts, Episode{Since: r.since, Until: r.until, State: dissect.StateOver, Causes: []Cause{r.Cause}, Violations: r.Count})
	}
	omitted = violations.omitted
	for _, p := range problems {
		if p.CausedBy != 0 {
			continue
		}
		omitted += p.SpansOmitted
		for _, s := range p.Spans {
			parts = append(parts, Episode{Since: s.Since, Until: s.Until, State: s.State, Toll: s.Toll, Causes: []Cause{{
				Problem: p.ID, Kind: p.Kind, OwedBy: p.OwedBy, Daemon: p.Daemon, Count: s.Count, Message: s.Message, Input: s.Example.Input, Packet: s.Example.Packet,
			}}})
		}
	}
	slices.SortStableFunc(parts, func(a, b Episode) int { return cmp.Compare(a.Since, b.Since) })
	all = []Episode{}
	for _, part := range parts {
		if last := len(all) - 1; last >= 0 && all[last].takes(&part) {
			all[last].extend(&part)
		} else {
			part.Cause = part.Causes[0].Message
			all = append(all, part)
		}
	}
	extra := max(0, len(all)-maxEpisodes)
	return all[extra:], omitted + uint64(extra)
}

// takes reports whether a later part belongs to an episode. A fault that lasts all week must not hide the others.
func (e *Episode) takes(part *Episode) bool {
	return part.Since <= e.Since+episodeGap && (e.Until == 0 || part.Since <= e.Until+episodePause)
}

func (e *Episode) extend(part *Episode) {
	if e.Until != 0 && (part.Until == 0 || part.Until > e.Until) {
		e.Until, e.State = part.Until, part.State
	}
	if len(e.Causes) < maxCauses {
		e.Causes = append(e.Causes, part.Causes...)
	} else {
		e.CausesOmitted++
	}
	e.Violations += part.Violations
	e.Toll.Failed += part.Toll.Failed
	e.Toll.Delayed += part.Toll.Delayed
	e.Toll.Dials += part.Toll.Dials
}
