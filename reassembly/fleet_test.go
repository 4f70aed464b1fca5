package reassembly_test

import (
	"flag"
	"testing"

	"dvsniff/internal/testkit/simulate"
	w "dvsniff/internal/testkit/wiretest"
)

var fleetCases = flag.Uint64("fleet.cases", 30, "how many simulated fleets to reassemble")

// However a simulated fleet is captured, no two streams are of one socket.
func TestEachSocketOfAFleetIsOneStream(t *testing.T) {
	// In these, the flows first meet after heavy loss, or at an RST.
	seeds := []uint64{395, 747, 755, 1099, 1837, 2090, 2782}
	for seed := range *fleetCases {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		config := simulate.Faithful(seed, simulate.Mixed(seed)&^simulate.Proxy)
		fleet := simulate.Run(config)
		var inputs [][]w.Segment
		for _, file := range fleet.Files {
			inputs = append(inputs, later(file.Segments, -file.Clock))
		}
		var r recorder
		_, placed := r.read(inputs...)
		if len(r.streams) > len(fleet.Sockets) || len(placed) < len(fleet.Sockets) && !config.Vantage.Has(simulate.Late|simulate.Lossy) {
			t.Errorf("seed %d, %v: %d streams of %d sockets", seed, config.Vantage, len(r.streams), len(fleet.Sockets))
		}
	}
}
