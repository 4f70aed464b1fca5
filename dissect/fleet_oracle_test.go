package dissect_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
)

// The oracle is shown findings that the dissector did not make, beside one skipped frame.
func TestOracleAcceptsOnlyWhatTheTruthExplains(t *testing.T) {
	v, err := judgeFleet(sim.Config{
		Seed: 1, Connectors: 1, Acceptors: 1, Connects: 8, Burst: 1, Calls: 3, Duration: time.Second, Linger: time.Second,
		Fault: sim.Skipped, Faults: 1,
	}, filepath.Join(t.TempDir(), "fleet.pcap"))
	if err != nil || len(v.truth.Planted) != 1 {
		t.Fatalf("%d faults were planted: %v", len(v.truth.Planted), err)
	}
	v.truth.Planted[0].Provable = false // so that it may go unreported
	victim := v.truth.Planted[0].Connect
	other := v.truth.Connects[slices.IndexFunc(v.truth.Connects, func(c *sim.Connect) bool { return c != victim })]
	connection := v.connections[slices.IndexFunc(v.connections, func(c *dissect.Connection) bool { return v.socket(c.ID) == victim.Socket })].ID
	const admission = "it may be among the bytes missing from the capture"
	for name, c := range map[string]struct {
		rule        dissect.RuleID
		on          *sim.Connect
		message     string
		lost, wrong bool
	}{
		"the fault":                       {rule: dissect.RelayMismatch, on: victim},
		"another rule on its tunnel":      {rule: dissect.FinishUnexplained, on: victim, wrong: true},
		"its rule on another tunnel":      {rule: dissect.RelayMismatch, on: other, wrong: true},
		"frames after a stop with none":   {rule: dissect.FrameAfterFinish, on: other, wrong: true},
		"a loss that is admitted":         {rule: dissect.RelayMismatch, on: other, message: admission, lost: true},
		"a loss that is not admitted":     {rule: dissect.RelayMismatch, on: other, lost: true, wrong: true},
		"an admission, with nothing lost": {rule: dissect.RelayMismatch, on: other, message: admission, wrong: true},
	} {
		v.complaints, other.Acceptor.LostBytes = nil, c.lost
		v.found = []*dissect.Finding{{Rule: c.rule, Severity: dissect.Warning, Connection: connection, Scope: &c.on.Scope, Message: c.message}}
		v.findings()
		if wrong := len(v.complaints) == 1 && v.complaints[0].sort == falseWarning; wrong != c.wrong {
			t.Errorf("%s: %+v", name, v.complaints)
		}
	}
}

// The oracle is shown claims that the dissector did not make, while farm-1 answers every call with an error.
func TestOracleBearsOutOnlyTrueFailures(t *testing.T) {
	truth := sim.Run(sim.Failing(1, sim.Direct, sim.CallsErr))
	farm := sim.Slice{Daemon: "farm-1"}
	toll := truth.Toll("calls-failing", farm)
	if c := (sim.Claim{Kind: "calls-failing", OwedBy: sim.Acceptor, Slice: farm, Count: toll}); !truth.Excuses(c) {
		t.Errorf("%+v is true", c)
	}
	for name, c := range map[string]sim.Claim{
		"another party":        {Kind: "calls-failing", OwedBy: sim.Provider, Slice: farm, Count: toll},
		"another daemon":       {Kind: "calls-failing", OwedBy: sim.Acceptor, Slice: sim.Slice{Daemon: "farm-2"}, Count: toll},
		"one of two callers":   {Kind: "calls-failing", OwedBy: sim.Acceptor, Slice: sim.Slice{Address: "10.2.0.20"}, Count: toll},
		"another sort of work": {Kind: "connects-failing", OwedBy: sim.Acceptor, Slice: farm, Count: toll},
		"twice the count":      {Kind: "calls-failing", OwedBy: sim.Acceptor, Slice: farm, Count: 2 * toll},
	} {
		if truth.Excuses(c) {
			t.Errorf("%s passes", name)
		}
	}
}

func TestTallyHoldsRatesAgainstCeilings(t *testing.T) {
	y := newFleetTally("")
	for seed := range uint64(10) {
		v := &trial{counts: fleetCounts{cases: 1, provable: 2}}
		if seed == 0 {
			v.complaints = []complaint{{sort: falseWarning}, {sort: falseWarning}, {sort: faultNotFound}, {sort: faultNotFound}}
		}
		y.add(v, "direct", seed, "")
	}
	// That is one case in ten, and two faults in twenty.
	for _, sort := range []failureSort{falseWarning, faultNotFound} {
		if y.exceeds(sort, 0.1) || !y.exceeds(sort, 0.09) {
			t.Errorf("%s: %d of %d", sort, y.failed[sort], y.chances(sort))
		}
	}
}
