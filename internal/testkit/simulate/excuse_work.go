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
	Slice
	Count int
}

// CountsWork tells whether the claim is of failing or slow work.
func (c Claim) CountsWork() bool {
	return slices.Contains([]string{"connects-refused", "connects-failing", "calls-failing", "requests-failing", "slowdown"}, c.Kind)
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

func (r *Result) count(kind string, has func(*Work) bool) (n int) {
	for _, k := range r.Work {
		if afflicts(kind, k) && has(k) {
			n++
		}
	}
	return n
}

// Toll returns how much of a slice's work truly counts towards a kind of problem.
func (r *Result) Toll(kind string, s Slice) int {
	return r.count(kind, func(k *Work) bool { return k.belongsTo(s) })
}

// BearsOut tells whether work truly failed, or was slow, as claimed: ten times, and as often as the claim counts; four
// times in five with each name that it gives; and a third of the time, which may be the most of three, by its party.
func (r *Result) BearsOut(c Claim) bool {
	// A daemon that is not given by its name stands for any, and so does the address of a proxy or a bridge.
	if !r.hasDaemon(c.Daemon) {
		c.Daemon = ""
	}
	if c.Address == upstreamAddress.Addr().String() || c.Address == bridgeAddress.String() {
		c.Address = ""
	}
	caused := r.count(c.Kind, func(k *Work) bool { return k.belongsTo(c.Slice) && c.blames(k) })
	return r.Toll(c.Kind, Slice{}) >= max(leastFailures, c.Count) && 3*caused >= c.Count &&
		!slices.ContainsFunc(c.facets(), func(s Slice) bool { return 5*r.Toll(c.Kind, s) < 4*c.Count })
}

// blames tells whether the claim's party did this to the work. Refusals need not be laid at anyone's door.
func (c Claim) blames(k *Work) bool {
	switch c.Kind {
	case "slowdown":
		return c.OwedBy == FarSide || c.OwedBy == k.holder() || c.OwedBy == Network && k.socket.daemon.NetworkLoss > 0
	case "connects-refused":
		return k.tunnel.Refusal != "" && (c.OwedBy == "" || k.failedBy(c.OwedBy))
	}
	return k.failedBy(c.OwedBy)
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
