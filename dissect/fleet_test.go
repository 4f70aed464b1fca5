package dissect_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
)

var (
	fleetSeed  = flag.Uint64("fleet.seed", 1, "the first seed of each simulated fleet test")
	fleetCases = flag.Uint64("fleet.cases", 8, "how many seeds each runs, for each point of capture")
	fleetPcap  = flag.String("fleet.pcap", "", "save the last case's capture under this name, and log its findings")
)

// vantages are the points of capture that have a subtest of their own. Another, "mixed", combines them by the seed.
var vantages = []sim.Vantage{
	sim.Direct, sim.DNAT, sim.Masquerade, sim.Overlay, sim.SplitVNI, sim.Sidecar, sim.Proxy, sim.Late, sim.Lossy,
	sim.Hosts, sim.Hosts | sim.NoProvider, sim.Merged,
}

// A faithful provider is never accused, and nothing untrue is said about its tunnels.
func TestFleetFaithful(t *testing.T) {
	eachVantage(t, sim.Faithful, (*trial).findings, (*trial).sightings, (*trial).tunnels)
}

// Every fault that the capture proves is found, once, and nothing else is.
func TestFleetFaults(t *testing.T) {
	eachVantage(t, faulty, (*trial).findings)
}

// A healthy fleet has no problem, whatever the capture lacks.
func TestFleetHealthy(t *testing.T) {
	eachVantage(t, func(seed uint64, v sim.Vantage) sim.Config {
		if seed%2 == 0 {
			v |= sim.Lossy
		}
		return sim.Faithful(seed, v)
	}, (*trial).problems)
}

// Each outage is diagnosed, and laid at the door of the right party alone.
func TestFleetOutages(t *testing.T) {
	eachVantage(t, func(seed uint64, v sim.Vantage) sim.Config {
		return sim.Troubled(seed, v, sim.Problems[seed%uint64(len(sim.Problems))].Outage)
	}, (*trial).findings, (*trial).problems)
}

// Few seeds in many thousands bring about these cases.
func TestFleetRareCases(t *testing.T) {
	for name, config := range map[string]sim.Config{
		"lookalikes under loss":                       sim.Faithful(128012229, sim.Lossy),
		"lookalikes on two clocks":                    sim.Faithful(1024014958, sim.Merged),
		"an announcement whose connect is on another": sim.Faithful(ownSeed(2374, sim.Merged), sim.Merged),
		"a hang-up in the second of two holes":        sim.Faithful(ownSeed(1531, sim.Lossy), sim.Lossy),
		"a rare frame whose twin comes later":         sim.Faithful(ownSeed(877, sim.Lossy), sim.Lossy),
		"a greeting as the first message":             sim.Faithful(ownSeed(3304, sim.Late), sim.Late),
		"a decline before NAT is known":               sim.Faithful(2785, sim.Mixed(2785)),
		"a hang-up that crosses a dropped socket":     sim.Faithful(ownSeed(865, sim.Hosts), sim.Hosts),
		"a refusal amid the frames after a late stop": sim.Faithful(ownSeed(10520, sim.Late), sim.Late),
		"a twin among the first, doubtful frames":     sim.Faithful(ownSeed(31932, sim.Late), sim.Late),
		"an announcement after a late stop":           sim.Faithful(ownSeed(41887, sim.Late), sim.Late),
		"a lookalike that went to another daemon":     faulty(6043, sim.Mixed(6043)),
		"a lookalike that is paired wrongly twice":    faulty(ownSeed(4047, sim.Overlay), sim.Overlay),
		"a reordered frame in a burst of lookalikes":  faulty(ownSeed(4045, sim.Masquerade), sim.Masquerade),
		"a late start on a clock that is barely off":  faulty(12312, sim.Mixed(12312)),
		"a lossy twin that ran ahead":                 faulty(ownSeed(51951, sim.Lossy), sim.Lossy),
		"a late twin that goes its own way":           faulty(51363, sim.Mixed(51363)),
		"a late twin beside a fault":                  faulty(ownSeed(2913, sim.Late), sim.Late),
		"a lossy twin beside a fault":                 faulty(ownSeed(3517, sim.Lossy), sim.Lossy),
		"a finish that overtakes in a late tunnel":    faulty(ownSeed(1019, sim.Late), sim.Late),
		"a repeat after a lookalike has finished":     faulty(ownSeed(3804, sim.Masquerade), sim.Masquerade),
	} {
		v := judgeFleet(t, config, filepath.Join(t.TempDir(), "fleet.pcap"), new(fleetCounts))
		v.findings()
		if config.Fault == "" {
			v.tunnels()
		}
		if len(v.complaints) > 0 {
			t.Errorf("%s: %q", name, v.complaints)
		}
	}
}

func faulty(seed uint64, v sim.Vantage) sim.Config {
	return sim.Faulty(seed, v, sim.Faults[seed%uint64(len(sim.Faults))])
}

// ownSeed gives each point of capture fleets of its own, which start at another fault or outage.
func ownSeed(seed uint64, v sim.Vantage) uint64 { return seed + uint64(v)*1_000_003 }

type scenario func(seed uint64, v sim.Vantage) sim.Config

func eachVantage(t *testing.T, configure scenario, checks ...func(*trial)) {
	for _, v := range vantages {
		t.Run(v.String(), func(t *testing.T) {
			eachSeed(t, func(seed uint64) sim.Config { return configure(ownSeed(seed, v), v) }, checks)
		})
	}
	t.Run("mixed", func(t *testing.T) {
		eachSeed(t, func(seed uint64) sim.Config { return configure(seed, sim.Mixed(seed)) }, checks)
	})
}

// eachSeed reports each sort of failure once, with its seeds and its smallest case.
func eachSeed(t *testing.T, configure func(seed uint64) sim.Config, checks []func(*trial)) {
	type failure struct {
		seeds   []uint64
		packets int
		example string
	}
	failures, counts := map[string]failure{}, fleetCounts{}
	path := *fleetPcap
	if path == "" {
		path = filepath.Join(t.TempDir(), "fleet.pcap")
	}
	for seed := *fleetSeed; seed < *fleetSeed+*fleetCases; seed++ {
		v := judgeFleet(t, configure(seed), path, &counts)
		for _, check := range checks {
			check(v)
		}
		for sort, detail := range v.complaints {
			f := failures[sort]
			if f.seeds == nil || v.packets < f.packets {
				f.packets = v.packets
				f.example = fmt.Sprintf("%s\n(%s, %d packets) go test ./dissect -run '%s$' -fleet.cases 1 -fleet.seed %d -fleet.pcap /tmp/fleet.pcap",
					detail, v.config.Vantage, v.packets, subtestPattern(t), seed)
			}
			f.seeds = append(f.seeds, seed)
			failures[sort] = f
		}
		if *fleetPcap != "" {
			t.Logf("%+v\n%s", v.config, v.describe())
		}
	}
	for _, sort := range slices.Sorted(maps.Keys(failures)) {
		f := failures[sort]
		t.Errorf("%s, in %d of %d cases %v: %s", sort, len(f.seeds), *fleetCases, f.seeds[:min(len(f.seeds), 10)], f.example)
	}
	t.Logf("%+v", counts)
}

// subtestPattern selects this subtest alone. A dot stands for the plus, which a pattern would take for a repeat.
func subtestPattern(t *testing.T) string {
	return strings.NewReplacer("/", "/^", "+", ".").Replace(t.Name())
}

// fleetCounts shows that a property had something to hold on to.
type fleetCounts struct{ Cases, Connects, Certain, Planted, Provable, Found int }

// judgeFleet simulates a fleet, and reads its captures as the command does.
func judgeFleet(t *testing.T, config sim.Config, path string, counts *fleetCounts) *trial {
	v := &trial{config: config, truth: sim.Run(config), complaints: map[string]string{}, counts: counts}
	counts.Cases++
	counts.Connects += len(v.truth.Connects)
	paths, err := v.truth.Save(path)
	if err != nil {
		t.Fatal(err)
	}
	if len(paths) == 0 {
		return v // The capture began after the last packet.
	}
	for _, f := range v.truth.Files {
		v.packets += len(f.Segments)
	}
	events := dissect.Events{
		Finding:    func(f *dissect.Finding) { v.found = append(v.found, f) },
		Scope:      func(s *dissect.Scope) { v.scopes = append(v.scopes, s) },
		Connection: func(c *dissect.Connection) { v.connections = append(v.connections, c) },
	}
	v.result, err = dissect.ReadFiles(context.Background(), paths, events, dissect.Options{})
	if err != nil {
		t.Fatalf("seed %d: %v", config.Seed, err)
	}
	return v
}
