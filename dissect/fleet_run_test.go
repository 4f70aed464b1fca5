package dissect_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sim "dvsniff/internal/testkit/simulate"
)

var (
	fleetSeed  = flag.Uint64("fleet.seed", 1, "the first seed of each simulated fleet test")
	fleetCases = flag.Uint64("fleet.cases", 8, "how many seeds each runs, for each point of capture")
	fleetPcap  = flag.String("fleet.pcap", "", "save the last case's capture under this name, and log its findings")
)

type scenario func(seed uint64, v sim.Vantage) sim.Config

// eachVantage runs one property at every point of capture, and holds the totals against the ceilings.
func eachVantage(t *testing.T, configure scenario, checks ...func(*trial)) {
	// The live heap is tiny, so by default a quarter of the time goes to collecting it.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	tally := newFleetTally(strings.TrimPrefix(t.Name(), "TestFleet"))
	run := func(point string, configure func(seed uint64) sim.Config) {
		t.Run(point, func(t *testing.T) {
			eachSeed(t, configure, checks, func(seed uint64, v *trial) { tally.add(v, point, seed, replayCommand(t, seed)) })
		})
	}
	for _, v := range vantages {
		run(v.String(), func(seed uint64) sim.Config { return configure(ownSeed(seed, v), v) })
	}
	run("mixed", func(seed uint64) sim.Config { return configure(seed, sim.Mixed(seed)) })
	run("combined", func(seed uint64) sim.Config { return configure(seed, sim.Combined(seed)) })
	tally.judge(t)
	fleetTallies = append(fleetTallies, tally)
}

// eachSeed runs the seeds on all cores, and calls done for one at a time.
func eachSeed(t *testing.T, configure func(seed uint64) sim.Config, checks []func(*trial), done func(seed uint64, v *trial)) {
	var (
		started atomic.Uint64
		mutex   sync.Mutex
		workers sync.WaitGroup
	)
	work := func(path string) {
		for n := started.Add(1); n <= *fleetCases; n = started.Add(1) {
			seed := *fleetSeed + n - 1
			v, err := judgeFleet(configure(seed), path)
			if err != nil {
				t.Errorf("%v: %s", err, replayCommand(t, seed))
				return
			}
			for _, check := range checks {
				check(v)
			}
			if *fleetPcap != "" {
				t.Logf("%+v\n%s", v.config, v.describe())
			}
			mutex.Lock()
			done(seed, v)
			mutex.Unlock()
		}
	}
	if *fleetPcap != "" {
		work(*fleetPcap)
		return
	}
	folder := t.TempDir()
	for i := range runtime.GOMAXPROCS(0) {
		workers.Go(func() { work(filepath.Join(folder, fmt.Sprintf("fleet%d.pcap", i))) })
	}
	workers.Wait()
}

// replayCommand selects one case of this subtest. A dot stands for the plus, which a pattern would take for a repeat.
func replayCommand(t *testing.T, seed uint64) string {
	pattern := strings.NewReplacer("/", "/^", "+", ".").Replace(t.Name())
	return fmt.Sprintf("go test ./dissect -v -run '%s$' -fleet.cases 1 -fleet.seed %d -fleet.pcap /tmp/fleet.pcap", pattern, seed)
}
