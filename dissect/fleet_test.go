package dissect_test

import (
	"testing"

	sim "dvsniff/internal/testkit/simulate"
)

// ceilings has the highest rate at which each sort of failure may occur in one property. For a fault or an outage that
// is not found, it is a share of those that are provable. For the other sorts, it is a share of the cases.
var ceilings = [failureSorts]float64{
	falseViolation: 0,
	falseWarning:   0,
	falseProblem:   0.001,
	wrongPairing:   0,
	wrongEnder:     0.0005,
	pairingNotMade: 0.0005,
	countedTwice:   0.001,
	wrongOffset:    0.001,
	wrongResults:   0,
	notHealthy:     0,
	faultNotFound:  0.003,
	outageMissed:   0.003,
	twoRunsWarning: 0.006,
}

// vantages are the points of capture that have a subtest of their own. Two more, "mixed" and "combined", join them
// by the seed.
var vantages = []sim.Vantage{
	sim.Direct, sim.DNAT, sim.Masquerade, sim.Overlay, sim.SplitVNI, sim.Sidecar, sim.Proxy, sim.Late, sim.Lossy,
	sim.Hosts, sim.Hosts | sim.NoProvider, sim.Merged, sim.Rotated, sim.Stepped, sim.Stray, sim.Drops, sim.Mutual, sim.Late | sim.After,
	sim.Hosts | sim.NoProvider | sim.OneHost | sim.Mutual,
}

// A faithful provider is never accused, and nothing untrue is said about its tunnels.
func TestFleetFaithful(t *testing.T) {
	eachVantage(t, sim.Faithful, (*trial).findings, (*trial).sockets, (*trial).tunnels, (*trial).problems, (*trial).results)
}

// Every fault that the capture proves is found, once, and nothing else is.
func TestFleetFaults(t *testing.T) {
	eachVantage(t, faulty, (*trial).findings, (*trial).problems)
}

// A healthy fleet has no problem, whatever the capture lacks.
func TestFleetHealthy(t *testing.T) {
	eachVantage(t, healthy, (*trial).findings, (*trial).problems)
}

// Each outage is diagnosed, and laid at the door of the right party alone.
func TestFleetOutages(t *testing.T) {
	eachVantage(t, troubled, (*trial).findings, (*trial).problems, (*trial).results)
}

// Work that fails or slows down is counted, and laid at the door of the right party, daemon, endpoint, caller or listener.
func TestFleetFailing(t *testing.T) {
	eachVantage(t, failingFleet, (*trial).findings, (*trial).problems, (*trial).results)
}

// The refusals, errors and waits of an ordinary day are counted, and are no problem.
func TestFleetNoisy(t *testing.T) {
	eachVantage(t, sim.Noisy, (*trial).findings, (*trial).health, (*trial).results)
}

func faulty(seed uint64, v sim.Vantage) sim.Config {
	return sim.Faulty(seed, v, sim.Faults[seed%uint64(len(sim.Faults))])
}

func healthy(seed uint64, v sim.Vantage) sim.Config {
	if seed%2 == 0 && !v.Has(sim.Drops) {
		v |= sim.Lossy
	}
	return sim.Faithful(seed, v)
}

func troubled(seed uint64, v sim.Vantage) sim.Config {
	return sim.Troubled(seed, v, sim.Problems[seed%uint64(len(sim.Problems))].Outage)
}

func failingFleet(seed uint64, v sim.Vantage) sim.Config {
	return sim.Failing(seed, v, sim.Failures[seed%uint64(len(sim.Failures))].Outage)
}

// ownSeed gives each point of capture fleets of its own, which start at another fault or outage.
func ownSeed(seed uint64, v sim.Vantage) uint64 { return seed + uint64(v)*1_000_003 }
