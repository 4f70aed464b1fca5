package simulate

import (
	"slices"
	"time"
)

const (
	// leastFailures, or slow answers, make a problem.
	leastFailures = 10
	// slowAnswer is the least that a slow answer takes.
	slowAnswer = 250 * time.Millisecond
)

// Claim is what a report says of a problem.
type Claim struct {
	Kind   string
	OwedBy Party
	Daemon string
	Count  int
}

// afflicts tells whether some work counts towards a kind of problem.
func afflicts(kind string, k *Work) bool {
	switch kind {
	case "connects-refused", "connects-failing":
		return k.Kind == Connects && k.failed()
	case "calls-failing":
		return k.Kind == Calls && k.failed()
	case "requests-failing":
		return k.Kind == Requests && k.failed()
	case "slowdown":
		return slices.ContainsFunc(k.at[:], func(s standing) bool { return s.wait() >= slowAnswer && s.outcome != Abandoned && s.outcome != Cut })
	}
	return false
}

// BearsOut tells whether work truly failed, or was slow, as claimed: ten times, and as often as the claim counts; four
// times in five to the daemon that it names; and a third of the time, which may be the most of three, by its party.
func (r *Result) BearsOut(c Claim) bool {
	var all, daemons, parties, refusals int
	named := r.hasDaemon(c.Daemon)
	for _, k := range r.Work {
		if !afflicts(c.Kind, k) {
			continue
		}
		if all++; named && k.Daemon != c.Daemon {
			continue
		}
		daemons++
		if c.Kind == "slowdown" && (c.OwedBy == FarSide || c.OwedBy == k.holder()) || c.Kind != "slowdown" && k.failedBy(c.OwedBy) {
			parties++
		}
		if k.tunnel != nil && k.tunnel.Refusal != "" {
			refusals++
		}
	}
	if c.Kind == "connects-refused" {
		if 3*refusals < c.Count {
			return false
		}
		if c.OwedBy == "" {
			parties = refusals
		}
	}
	return all >= max(leastFailures, c.Count) && 5*daemons >= 4*c.Count && 3*parties >= c.Count
}

// absence is the time since a daemon's accept scope ended.
type absence struct {
	since  time.Duration
	missed bool // a connect has been told that it is missing
}

// endAbsence excuses one that has lasted.
func (p *provider) endAbsence(identity string, at time.Duration) {
	if a := p.absent[identity]; a != nil && a.missed && at-a.since >= stall {
		p.excuse("daemon-down", Acceptor, identity)
	}
	delete(p.absent, identity)
}
