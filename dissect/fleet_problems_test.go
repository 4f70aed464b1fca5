package dissect_test

import (
	"cmp"
	"fmt"
	"slices"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
)

// problems checks that the outage, if there is one, is the only cause named.
func (v *trial) problems() {
	var want sim.Problem
	if i := slices.IndexFunc(sim.Problems, func(p sim.Problem) bool { return p.Outage == v.config.Outage }); i >= 0 {
		want = sim.Problems[i]
	}
	// From the daemons' hosts alone, or with packets missing unannounced, an outage may look like another.
	blurred := v.config.Vantage.Has(sim.Lossy | sim.NoProvider | sim.Merged)
	named := false
	for _, p := range v.result.Problems {
		kind := string(p.Kind)
		switch {
		case kind == want.Kind && v.namesDebtor(p, want):
			named = named || p.CausedBy == 0
		case want.Kind != "" && (p.CausedBy != 0 || blurred):
		case !v.truth.Excuses(claimOf(p)) && !slices.Contains(want.Sequels, kind):
			beside := cmp.Or(string(want.Outage), string(v.config.Fault), "nothing")
			v.complain(falseProblem, fmt.Sprintf("%s owed by %q", kind, p.OwedBy), "beside %s: %s", beside, p.Message)
		}
	}
	if v.truth.OutageProvable {
		v.counts.provable++
		if !named {
			v.complain(outageMissed, string(want.Outage), "want %s owed by %q", want.Kind, want.OwedBy)
		}
	}
}

func claimOf(p *dissect.Problem) sim.Claim {
	return sim.Claim{Kind: string(p.Kind), OwedBy: sim.Party(p.OwedBy), Daemon: p.Daemon, Count: int(p.Count)}
}

// namesDebtor tells whether a problem of the outage's kind is owed by the right party, under any name that fits it.
func (v *trial) namesDebtor(p *dissect.Problem, want sim.Problem) bool {
	switch {
	case want.OwedBy == "" || string(p.OwedBy) == string(want.OwedBy):
		return true
	case want.OwedBy == sim.Provider || p.Kind != dissect.PeerUnreachable && p.Kind != dissect.PeerNotReading:
		return false
	case p.OwedBy == dissect.Connector:
		return v.config.HealthChecks > 0 // That acceptor is a connector too.
	}
	// The socket may have fallen silent before the capture could show the daemon's role.
	dials := want.OwedBy == sim.Connector || !v.config.ProviderDials || v.config.Vantage.Has(sim.DNAT|sim.Masquerade|sim.Sidecar|sim.Proxy)
	return !v.truth.OutageProvable && (p.OwedBy == dissect.Client || p.OwedBy == dissect.Dialer && dials || p.OwedBy == dissect.Listener && !dials)
}
