package dissect_test

import (
	"cmp"
	"fmt"
	"slices"

	sim "dvsniff/internal/testkit/simulate"
)

// problems checks that the outage, if there is one, is the only cause named.
func (v *trial) problems() {
	var want sim.Problem
	if i := slices.IndexFunc(sim.Problems, func(p sim.Problem) bool { return p.Outage == v.config.Outage }); i >= 0 {
		want = sim.Problems[i]
	}
	// From the daemons' hosts alone, or with packets missing, an outage may look like another, or like none.
	plain := want.Kind != "" && !v.config.Vantage.Has(sim.Lossy|sim.NoProvider|sim.Merged)
	named := false
	for _, p := range v.result.Problems {
		kind := string(p.Kind)
		switch {
		case kind == want.Kind && (want.OwedBy == "" || string(p.OwedBy) == string(want.OwedBy)):
			named = named || p.CausedBy == 0
		case want.Kind != "" && (p.CausedBy != 0 || !plain):
		case !v.truth.Excuses(kind, sim.Party(p.OwedBy), p.Daemon) && !slices.Contains(want.Sequels, kind):
			beside := cmp.Or(string(want.Outage), string(v.config.Fault), "nothing")
			v.complain(falseProblem, fmt.Sprintf("%s owed by %q, beside %s", kind, p.OwedBy, beside), "%s", p.Message)
		}
	}
	if plain {
		v.counts.provable++
		if !named {
			v.complain(outageMissed, string(want.Outage), "want %s owed by %q", want.Kind, want.OwedBy)
		}
	}
}
