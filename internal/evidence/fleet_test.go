package evidence_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"dvsniff/internal/simulate"
)

var cases = flag.Int("cases", 1, "multiply the number of seeded cases")

// Every fault and every outage of a simulated provider, from any point of capture, is in its evidence too.
func TestFleetsGiveTheSameFindingsAgain(t *testing.T) {
	var configs []simulate.Config
	for range *cases {
		for _, fault := range simulate.Faults {
			seed := uint64(len(configs))
			configs = append(configs, simulate.Faulty(seed, vantageOf(seed), fault))
		}
		for _, problem := range simulate.Problems {
			seed := uint64(len(configs))
			configs = append(configs, simulate.Troubled(seed, vantageOf(seed), problem.Outage))
		}
	}
	for _, config := range configs {
		t.Run(fmt.Sprintf("%d,%s%s,%s", config.Seed, config.Fault, config.Outage, config.Vantage), func(t *testing.T) {
			paths, err := simulate.Run(config).Save(filepath.Join(t.TempDir(), "fleet.pcap"))
			check(t, err)
			bothWays(t, func(t *testing.T, r run) {
				got := r.on(t, paths...)
				if got.expectSame(t); r.Scrub && holdsSecret(got.file) {
					t.Error("the evidence holds a secret")
				}
			})
		})
	}
}

func vantageOf(seed uint64) simulate.Vantage {
	return simulate.Mixed(seed) & (simulate.Late | simulate.Lossy)
}
