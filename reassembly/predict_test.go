package reassembly_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"dvsniff/internal/testkit/simulate"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// samePredicted reads packets with and without header prediction, and returns how many left their connection predictable.
func samePredicted(t *testing.T, packets []reassembly.Packet) (predictable int) {
	t.Helper()
	var got, want journal
	options := reassembly.Options{MaxQueuedSegments: 16}
	quick, slow := reassembly.NewAssembler(&got, options), reassembly.NewAssembler(&want, options)
	for i := range packets {
		placed, wantPlaced := quick.Packet(&packets[i]), slow.Unpredicted(&packets[i])
		state, steady := quick.State()
		if wantState, _ := slow.State(); placed != wantPlaced || state != wantState {
			t.Fatalf("after packet %d:\n%v %s, want\n%v %s", i+1, placed, state, wantPlaced, wantState)
		}
		if steady {
			predictable++
		}
	}
	quick.Close()
	slow.Close()
	if !slices.Equal(got.calls, want.calls) {
		t.Fatal("the calls differ")
	}
	return predictable
}

func TestPredictionChangesNothing(t *testing.T) {
	var predictable, all int
	for seed := range *fleetCases {
		rng := rand.New(rand.NewPCG(seed, 0))
		var packets []reassembly.Packet
		for i, file := range simulate.Run(simulate.Faithful(seed, simulate.Mixed(seed))).Files {
			segments := later(file.Segments, -file.Clock)
			if seed%2 == 1 {
				segments = oddHeaders(rng, w.Duplicate(rng, w.Reorder(rng, segments, 60, 4), 60))
			}
			packets = append(packets, w.Packets(segments, i)...)
		}
		slices.SortStableFunc(packets, func(a, b reassembly.Packet) int { return cmp.Compare(a.At.Time, b.At.Time) })
		predictable, all = predictable+samePredicted(t, packets), all+len(packets)
	}
	if predictable < all/10 {
		t.Errorf("only %d of %d packets left a connection predictable", predictable, all)
	}
}

func TestPredictionFollowsIgnoredAndLongStreams(t *testing.T) {
	for _, first := range []string{"I", "P"} {
		c := w.Capture{ACKEvery: 2}
		talk(&c, first, "x").Write(w.Listener, make([]byte, 5<<20))
		if packets := w.Packets(c.Segments, 0); samePredicted(t, packets) < len(packets)-10 {
			t.Errorf("the stream that starts with %s was not predicted", first)
		}
	}
}

// oddHeaders changes one field in about one segment of twenty.
func oddHeaders(rng *rand.Rand, segments []w.Segment) []w.Segment {
	changes := []func(*w.Segment){
		func(s *w.Segment) { s.Unread = w.MaxWindow },
		func(s *w.Segment) { s.Unread = uint16(rng.Uint32()) },
		func(s *w.Segment) { s.Ack += uint32(rng.IntN(200) - 100) },
		func(s *w.Segment) { s.Seq-- },
		func(s *w.Segment) { s.Seq, s.Ack = rng.Uint32(), rng.Uint32() },
		func(s *w.Segment) { s.Hops++ },
		func(s *w.Segment) { s.Snap = 60 },
		func(s *w.Segment) { s.Flags ^= []byte{w.RST, w.FIN, w.ACK, w.PSH}[rng.IntN(4)] },
	}
	for i := range segments {
		if rng.IntN(20) == 0 {
			changes[rng.IntN(len(changes))](&segments[i])
		}
	}
	return segments
}
