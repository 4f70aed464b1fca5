package evidence_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"dvsniff/internal/testkit/simulate"
)

var cases = flag.Int("cases", 1, "multiply the number of seeded cases")

// Every fault and every outage of a simulated provider, from any point of capture, is in its scrubbed evidence too.
func TestFleetsGiveTheSameFindingsAgain(t *testing.T) {
	var configs []simulate.Config
	for range *cases {
		for _, fault := range simulate.Faults {
			seed := uint64(len(configs))
			configs = append(configs, simulate.Faulty(seed, simulate.Mixed(seed), fault))
		}
		for _, problem := range simulate.Problems {
			seed := uint64(len(configs))
			configs = append(configs, simulate.Troubled(seed, simulate.Mixed(seed), problem.Outage))
		}
	}
	var tol tolerance
	for _, config := range configs {
		t.Run(fmt.Sprintf("%d,%s%s,%s", config.Seed, config.Fault, config.Outage, config.Vantage), func(t *testing.T) {
			paths, err := simulate.Run(config).Save(filepath.Join(t.TempDir(), "fleet.pcap"))
			check(t, err)
			got := scrubbing.on(t, paths...)
			if tol.expectSameOrAdmitted(t, got); config.Fault != "" && got.result.Unshown+got.result.Invented > 0 {
				t.Errorf("of %q, the evidence %s", got.found, got.result)
			}
		})
	}
	tol.expectAtMost(t, 20)
}
