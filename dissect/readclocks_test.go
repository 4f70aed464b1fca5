package dissect_test

import (
	"flag"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dvsniff/dissect"
	sim "dvsniff/internal/testkit/simulate"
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
	for _, vantage := range []sim.Vantage{sim.Hosts, sim.Hosts | sim.NoProvider, sim.Hosts | sim.NoProvider | sim.Late, sim.Hosts | sim.Masquerade | sim.Late | sim.Lossy} {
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
			if t.Logf("%d of %d inputs were tied to the first", tied, all); 3*tied < all {
				t.Fail()
			}
		})
	}
}

var clockCases = flag.Uint64("clocks.cases", 20, "how many simulated fleets have their clock offsets checked")

func TestPacketsKeepTheTimesOfTheirOwnFiles(t *testing.T) {
	var shifted int
	for seed := range uint64(6) {
		truth := sim.Run(sim.Faulty(seed, sim.Hosts|sim.NoProvider, sim.Skipped))
		type stamp struct {
			input  string
			packet uint64
			time   dissect.Time
		}
		var stamps []stamp
		result := readSimulated(t, truth, dissect.Events{
			Frame: func(f *dissect.Frame) { stamps = append(stamps, stamp{f.Input, f.Packet, f.Time}) },
			Scope: func(s *dissect.Scope) { stamps = append(stamps, stamp{s.Input, s.FirstPacket, s.Start}) },
			Finding: func(f *dissect.Finding) {
				stamps = append(stamps, stamp{f.Input, f.Packet, f.Time})
				for _, s := range f.Context {
					stamps = append(stamps, stamp{s.Input, s.Packet, s.Time})
				}
			},
		})
		for _, s := range stamps {
			i := slices.IndexFunc(result.Inputs, func(in dissect.Input) bool { return in.Name == s.input })
			if want := truth.Files[i].Segments[s.packet-1].Time; time.Duration(int64(s.time)-want).Abs() >= time.Microsecond {
				t.Fatalf("seed %d: packet %d of input %d is given the time %d, and has %d", seed, s.packet, i, s.time, want)
			}
			if result.Inputs[i].ClockOffset != 0 {
				shifted++
			}
		}
	}
	if shifted == 0 {
		t.Error("no input had an offset")
	}
}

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
