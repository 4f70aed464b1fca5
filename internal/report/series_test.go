package report

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
)

func TestTheSeriesIsBoundedAndExactInAnyOrder(t *testing.T) {
	const start = dissect.Time(1_790_000_000e9)
	for _, span := range []time.Duration{time.Millisecond, 90 * time.Second, 1000 * 24 * time.Hour} {
		rng, recorder := rand.New(rand.NewPCG(1, 2)), NewRecorder(Options{MaxListed: 1, Lists: true})
		recorder.Begin(start, []dissect.Input{{Name: "a"}, {Name: "b", ClockOffset: 60_000}})
		var scopes []*dissect.Scope
		events := recorder.Events()
		for range 3000 {
			at := start + dissect.Time(rng.Int64N(int64(span)))
			s := &dissect.Scope{Endpoint: codec.EndpointConnect, Outcome: ScopeOutcomes[rng.IntN(2)], Span: dissect.Span{Input: "b", Start: at - 60e9}}
			events.Scope(s)
			events.CallAnswered(dissect.CallLatency{Time: at, Latency: time.Millisecond})
			scopes = append(scopes, s)
		}
		series := recorder.Document(&Run{}).Summary.Series
		step, want := dissect.Time(series.Step.Duration()), map[dissect.Time]Outcomes{}
		for _, s := range scopes {
			at := (s.Start + 60e9) / step * step
			if want[at] == nil {
				want[at] = Outcomes{}
			}
			want[at][s.Outcome]++
		}
		if len(series.Points) > MaxSteps || len(series.Points) != len(want) || span > time.Second && len(want) < MaxSteps/5 {
			t.Errorf("%v has %d points of %v ms, and %d steps with connects", span, len(series.Points), series.Step, len(want))
		}
		for _, p := range series.Points {
			if !reflect.DeepEqual(p.Connects, want[p.Time]) || p.CallLatency.Count != p.Connects.Total() {
				t.Errorf("of %v, the point at %v has %v and %d calls, want %v", span, p.Time, p.Connects, p.CallLatency.Count, want[p.Time])
			}
		}
	}
}

func TestLatencyPastTheCapStillCountsOverall(t *testing.T) {
	tally := newFigureTally(1)
	for i := range maxTimings + 5 {
		tally.call(dissect.CallLatency{Daemon: string(rune('a' + i)), Endpoint: "agents::list", Latency: time.Duration(i) * time.Millisecond})
	}
	if f := tally.figures(); len(f.Latencies) != maxTimings || f.CallLatency.Count != maxTimings+5 || f.CallLatency.Worst != maxTimings+4 || f.Latencies[3].Worst != 3 {
		t.Errorf("there are %d rows, and overall %+v", len(f.Latencies), f.CallLatency)
	}
}
