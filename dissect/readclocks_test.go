package dissect_test

import (
	"flag"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dvsniff/dissect"
	sim "dvsniff/internal/simulate"
)

func readSimulated(t *testing.T, truth *sim.Result, events dissect.Events) dissect.Result {
	t.Helper()
	paths, err := truth.Save(filepath.Join(t.TempDir(), "host.pcap"))
	if err != nil {
		t.Fatal(err)
	}
	result, err := dissect.ReadFiles(t.Context(), paths, events, dissect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// expectTrueOffsets returns how many of the inputs were tied to the first.
func expectTrueOffsets(t *testing.T, seed uint64, truth *sim.Result, inputs []dissect.Input) (tied int) {
	t.Helper()
	for i, input := range inputs {
		if !input.ClockUnrelated {
			tied++
		}
		uncertainty := input.ClockUncertainty + dissect.MillisOf(2*time.Microsecond)
		if input.ClockOffset == 0 {
			if input.ClockUnrelated || input.Packets == 0 {
				continue
			}
			uncertainty = 200 // more than any simulated round trip
		}
		reference := max(0, slices.IndexFunc(inputs, func(in dissect.Input) bool { return in.Name == input.ClockReference }))
		want := dissect.MillisOf(truth.Files[reference].Clock - truth.Files[i].Clock)
		if miss := input.ClockOffset - want; max(miss, -miss) > uncertainty {
			t.Errorf("seed %d: input %d has an offset of %v ± %v ms, want %v", seed, i, input.ClockOffset, input.ClockUncertainty, want)
		}
	}
	return tied
}

func TestClockOffsetsOfSimulatedHosts(t *testing.T) {
	for _, vantage := range []sim.Vantage{sim.Hosts, sim.Hosts | sim.Masquerade | sim.Late | sim.Lossy} {
		t.Run(vantage.String(), func(t *testing.T) {
			var tied, all int
			for seed := range *clockCases {
				config := sim.Faithful(seed, vantage)
				config.Content = sim.Distinct
				if truth := sim.Run(config); len(truth.Files) > 1 {
					tied += expectTrueOffsets(t, seed, truth, readSimulated(t, truth, dissect.Events{}).Inputs) - 1
					all += len(truth.Files) - 1
				}
			}
			// A host may have no traffic in common with any other.
			if t.Logf("%d of %d inputs were tied to the first", tied, all); 3*tied < 2*all {
				t.Fail()
			}
		})
	}
}

var clockCases = flag.Uint64("clocks.cases", 20, "how many simulated fleets have their clock offsets checked")

func TestRotatedFilesHaveNoOffset(t *testing.T) {
	for seed := range uint64(10) {
		truth := sim.Run(sim.Faithful(seed, sim.Masquerade))
		whole := truth.Files[0].Segments
		truth.Files = nil
		for part := range slices.Chunk(whole, len(whole)/4+1) {
			truth.Files = append(truth.Files, sim.File{Segments: part})
		}
		for i, input := range readSimulated(t, truth, dissect.Events{}).Inputs {
			if input.ClockOffset != 0 || input.ClockUnrelated {
				t.Errorf("seed %d: input %d is %+v", seed, i, input)
			}
		}
	}
}
