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
	want := v.config.Outage.Problem()
	// From the daemons' hosts alone, or with packets missing unannounced, an outage may look like another.
	blurred := v.config.Vantage.Has(sim.Lossy | sim.NoProvider | sim.Merged)
	if v.config.Vantage.Has(sim.After) {
		want.Slice.Daemon = "" // Nothing names the daemon of a tunnel that is older than the capture.
	}
	counted := 0
	for _, p := range v.result.Problems {
		kind, claim := string(p.Kind), claimOf(p)
		switch {
		case kind == want.Kind && v.namesDebtor(p, want) && (!claim.CountsWork() || v.truth.BearsOut(claim)):
			if p.CausedBy == 0 && claim.Within(want.Slice) {
				counted += claim.Count
			}
		case want.Kind != "" && (p.CausedBy != 0 || blurred):
		case !v.truth.Excuses(claim) && !slices.Contains(want.Sequels, kind):
			beside := cmp.Or(string(want.Outage), string(v.config.Fault), "nothing")
			v.complain(falseProblem, fmt.Sprintf("%s owed by %q", kind, p.OwedBy), "beside %s: %s", beside, p.Message)
		}
	}
	if v.truth.OutageProvable {
		v.counts.provable++
		if counted == 0 {
			v.complain(outageMissed, string(want.Outage), "want %s owed by %q of %+v, not %q", want.Kind, want.OwedBy, want.Slice, v.problemMessages())
		} else if toll := v.truth.Toll(want.Kind, want.Slice); v.config.Rounds > 0 && v.whole() && toll-counted >= max(10, toll/4) {
			// Fewer than ten may lie outside its slice, since they make no problem of their own.
			v.complain(outageMissed, "most of "+string(want.Outage), "want about %d, not %q", toll, v.problemMessages())
		}
	}
}

func claimOf(p *dissect.Problem) sim.Claim {
	slice := sim.Slice{Daemon: p.Daemon, Endpoint: p.Endpoint, Address: p.Address, Listener: sim.ProviderAt(p.Listener)}
	return sim.Claim{Kind: string(p.Kind), OwedBy: sim.Party(p.OwedBy), Slice: slice, Count: int(p.Count)}
}

func (v *trial) problemMessages() (messages []string) {
	for _, p := range v.result.Problems {
		messages = append(messages, p.Message)
	}
	return messages
}

// health checks that a fleet with no trouble at all is called healthy. Nothing excuses a problem here.
func (v *trial) health() {
	if len(v.result.Problems) > 0 {
		v.complain(falseProblem, string(v.result.Problems[0].Kind), "%q", v.problemMessages())
	} else if v.result.Health != dissect.Healthy {
		v.complain(notHealthy, string(v.result.Health), "%+v", v.result.Totals.Results)
	}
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
