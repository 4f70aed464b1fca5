package dissect_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

var (
	cases     = flag.Uint64("cases", 2000, "how many seeds each property is tried with")
	firstSeed = flag.Uint64("seed", 0, "the first seed")
	savePath  = flag.String("save", "", "write the first failing case to this pcap")
)

// forSeeds tries a property, which returns the segments that it used and what is wrong, if anything.
func forSeeds(t *testing.T, property func(rng *rand.Rand, twoSockets bool) ([]w.Segment, string)) {
	t.Parallel()
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+*cases && failures < 5; seed++ {
		segments, problem := property(rand.New(rand.NewPCG(seed, 1)), seed%2 == 1)
		if problem == "" {
			continue
		}
		t.Errorf("-seed %d: %s", seed, problem)
		if failures++; failures == 1 && *savePath != "" {
			file, err := os.Create(*savePath)
			if err != nil {
				t.Fatal(err)
			}
			w.WritePcap(file, segments)
			file.Close()
		}
	}
}

func sometimes(rng *rand.Rand) bool { return rng.IntN(2) == 0 }

func resegment(rng *rand.Rand, segments []w.Segment) []w.Segment {
	return w.Resegment(rng, segments, []int{25, 200, w.MSS, 60000}[rng.IntN(4)])
}

// shuffle applies a mix of everything that loses no byte.
func shuffle(rng *rand.Rand, segments []w.Segment) []w.Segment {
	if sometimes(rng) {
		segments = resegment(rng, segments)
	}
	if sometimes(rng) {
		segments = w.Duplicate(rng, segments, 1+rng.IntN(10))
	}
	if sometimes(rng) {
		segments = w.Reorder(rng, segments, 2+rng.IntN(10), 1+rng.IntN(8))
	}
	return segments
}

// spoil applies a mix of everything that does.
func spoil(rng *rand.Rand, segments []w.Segment) []w.Segment {
	if rng.IntN(4) > 0 {
		segments = w.Lose(rng, segments, 3+rng.IntN(40), 1<<rng.IntN(5))
	}
	if rng.IntN(3) == 0 {
		segments = segments[rng.IntN(len(segments)+1):]
	}
	if rng.IntN(4) == 0 {
		segments = segments[:rng.IntN(len(segments)+1)]
	}
	if rng.IntN(5) == 0 {
		segments = w.Snap(segments, []int{60, 68, 96, 128, 400}[rng.IntN(5)])
	}
	if rng.IntN(10) == 0 && len(segments) > 0 {
		silent := segments[rng.IntN(len(segments))]
		segments = slices.DeleteFunc(slices.Clone(segments), func(s w.Segment) bool { return s.Src == silent.Src && s.Dst == silent.Dst })
	}
	return segments
}

// stamp spaces packets closely, or so widely that waits run out in the middle of the capture.
func stamp(rng *rand.Rand, segments []w.Segment) []w.Segment {
	segments = w.Retime(segments)
	stretch := []int64{1, 1, 20}[rng.IntN(3)]
	for i := range segments {
		segments[i].Time = w.Start + (segments[i].Time-w.Start)*stretch
	}
	return segments
}

func accusations(r *result) string {
	if len(r.brief(dissect.Violation)) > 0 {
		return "false violation\n" + r.messages()
	}
	if r.Totals.DivergeConnections != uint64(len(r.Connections)) || r.Totals.ConnectScopes != uint64(len(r.connects())) {
		return fmt.Sprintf("%d connections and %d connects were reported of %+v", len(r.Connections), len(r.connects()), r.Totals)
	}
	return ""
}

func TestLegalTrafficIsNeverAccused(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand, twoSockets bool) ([]w.Segment, string) {
		segments := stamp(rng, spoil(rng, shuffle(rng, newConversation(rng, false, twoSockets).Segments)))
		return segments, accusations(analyse(dissect.Options{}, segments))
	})
}

// bySocket splits a capture as two hosts would make it, with the acceptor's clock off by skew.
func bySocket(segments []w.Segment, skew time.Duration) (connector, acceptor []w.Segment) {
	connector, acceptor = onSocket(segments, w.Connector), onSocket(segments, w.Acceptor)
	for i := range acceptor {
		acceptor[i].Time += int64(skew)
	}
	return connector, acceptor
}

func TestSkewedClocksAreNeverAccused(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand, _ bool) ([]w.Segment, string) {
		skew := time.Duration(rng.NormFloat64() * float64([]time.Duration{time.Millisecond, 30 * time.Millisecond, time.Minute}[rng.IntN(3)]))
		segments := stamp(rng, shuffle(rng, newConversation(rng, false, true).Segments))
		connector, acceptor := bySocket(segments, skew)
		if sometimes(rng) {
			connector, acceptor = spoil(rng, connector), spoil(rng, acceptor)
		}
		return slices.Concat(connector, acceptor), accusations(analyse(dissect.Options{}, connector, acceptor))
	})
}

func TestFaultyTrafficGivesExactlyItsOwnViolations(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand, twoSockets bool) ([]w.Segment, string) {
		c := newConversation(rng, true, twoSockets)
		// The packets keep their times, as when a capture is written from several queues.
		segments := shuffle(rng, c.Segments)
		if !twoSockets {
			segments = stamp(rng, segments)
		}
		r := analyse(dissect.Options{}, segments)
		if got := r.brief(dissect.Violation); !slices.Equal(got, c.want) || len(r.Findings) != len(got) {
			return segments, fmt.Sprintf("want only %q\n%s", c.want, r.messages())
		}
		return segments, ""
	})
}

func TestSegmentationChangesNothing(t *testing.T) {
	type essence struct {
		Findings []string
		Scopes   []string
		Totals   dissect.Totals
	}
	distil := func(segments []w.Segment) essence {
		r := analyse(dissect.Options{}, segments)
		e := essence{Findings: slices.Concat(r.brief(dissect.Violation), r.brief(dissect.Warning), r.brief(dissect.Note)), Totals: r.Totals}
		for _, s := range r.connects() {
			e.Scopes = append(e.Scopes, fmt.Sprint(s.Scope, s.Daemon, s.Outcome, s.EndedBy, s.FromClient, s.FromServer, len(s.Calls)))
		}
		return e
	}
	forSeeds(t, func(rng *rand.Rand, twoSockets bool) ([]w.Segment, string) {
		c := newConversation(rng, true, twoSockets)
		segments := w.Resegment(rng, c.Segments, []int{1, 7, 100, 60000}[rng.IntN(4)])
		return segments, cmp.Diff(distil(c.Segments), distil(segments))
	})
}
