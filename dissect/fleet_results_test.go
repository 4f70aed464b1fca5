package dissect_test

import (
	"fmt"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
)

// whole tells whether the capture has every packet on the provider's host.
func (v *trial) whole() bool {
	return !v.config.Vantage.Has(sim.Late | sim.Incomplete | sim.NoProvider | sim.Merged)
}

// results checks each count of a whole capture. Work whose caller and provider saw different results may have either.
func (v *trial) results() {
	if !v.whole() {
		return
	}
	got := v.result.Totals.Results
	v.resultsOf(sim.Connects, got.Connects)
	v.resultsOf(sim.Calls, got.Calls)
	v.resultsOf(sim.Requests, got.Requests)
}

func (v *trial) resultsOf(kind sim.WorkKind, got dissect.ResultCounts) {
	least, most := map[sim.Outcome]uint64{}, map[sim.Outcome]uint64{}
	var asked, counted uint64
	for _, k := range v.truth.Work {
		if k.Kind != kind {
			continue
		}
		asked++
		outcomes := k.Outcomes()
		for _, outcome := range outcomes {
			most[outcome]++
		}
		if len(outcomes) == 1 {
			least[outcomes[0]]++
		}
	}
	check := func(outcome sim.Outcome, n uint64) {
		if counted += n; n < least[outcome] || n > most[outcome] {
			v.complain(wrongResults, fmt.Sprint(kind, " ", outcome), "%+v, want from %v to %v", got, least, most)
		}
	}
	check(sim.OK, got.OK)
	check(sim.Refused, got.Refused)
	check(sim.Error, got.Error)
	check(sim.Unserved, got.Unserved)
	check(sim.Abandoned, got.Abandoned)
	check(sim.Cut, got.Cut)
	check(sim.Pending, got.Pending)
	check("unknown", got.Unknown)
	if counted <= asked {
		check(sim.Unasked, asked-counted)
	} else {
		v.complain(wrongResults, fmt.Sprint(kind, " in all"), "%+v, want %d in all", got, asked)
	}
}
