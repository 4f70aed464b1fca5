package main

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"dvsniff/internal/testkit/simulate"
	w "dvsniff/internal/testkit/wiretest"
	"dvsniff/reassembly"
)

// BenchmarkLiveRate replays captures at ten times their size, which is many times what the ring holds.
func BenchmarkLiveRate(b *testing.B) {
	b.Run("fleet", func(b *testing.B) { replay(b, fleet(simulate.Direct, fleetTunnels)) })
	b.Run("chatty", func(b *testing.B) { replay(b, chatty) })
}

func replay(b *testing.B, s script) {
	var packets []reassembly.Packet
	s(&w.Capture{Sink: func(segment *w.Segment) { packets = append(packets, w.Packets([]w.Segment{*segment}, 0)...) }}, 10)
	for _, rate := range []float64{250_000, 500_000, math.Inf(1)} {
		b.Run(fmt.Sprintf("%.0f", rate), func(b *testing.B) {
			for b.Loop() {
				l := newLink(b)
				reached := l.send(packets, rate)
				summary, cpu := l.stop()
				if summary.Capture.KernelDrops == 0 && summary.Violations != 1 {
					b.Fatalf("%d violations instead of the one", summary.Violations)
				}
				b.ReportMetric(reached, "packets/s")
				b.ReportMetric(float64(summary.Capture.KernelDrops), "drops")
				b.ReportMetric(float64(cpu)/float64(summary.Packets), "cpu-ns/packet")
			}
		})
	}
}

// BenchmarkLiveLatency times a finding from its packet to its line of output, on a link that then goes quiet.
func BenchmarkLiveLatency(b *testing.B) {
	for name, fault := range map[string]func(*w.Capture, *w.Relay){
		"sequence": func(_ *w.Capture, r *w.Relay) { violate(r.Connector, 1) },
		"after-a-gap": func(c *w.Capture, r *w.Relay) {
			r.Connector.Up(1, w.Request(2, "\x05{}"))
			c.Segments = c.Segments[:len(c.Segments)-1]
			violate(r.Connector, 1)
		},
		"relay-altered": func(_ *w.Capture, r *w.Relay) {
			r.Answer(w.Response(1, "a"))
			r.Connector.Down(1, w.Response(1, "b"))
		},
		"relay-skipped": func(_ *w.Capture, r *w.Relay) {
			r.Answer(w.Response(1, "a"))
			r.Down(w.Finish(1))
		},
	} {
		b.Run(name, func(b *testing.B) {
			l := newLink(b)
			var c w.Capture
			var delays []time.Duration
			for i := 0; b.Loop(); i++ {
				daemon := fmt.Sprint("farm-", i)
				r := w.OpenRelay(c.Open(dialer(i)), c.Open(dialer(1<<20+i)).Accept(daemon), 1, daemon)
				r.Up(w.Request(1, "\x05{}"))
				fault(&c, r)
				l.send(w.Packets(c.Segments, 0), math.Inf(1))
				sent := time.Now()
				l.await("violation ")
				delays, c.Segments = append(delays, time.Since(sent)), nil
			}
			l.stop()
			b.ReportMetric(median(delays).Seconds()*1000, "median-ms")
			b.ReportMetric(slices.Max(delays).Seconds()*1000, "worst-ms")
		})
	}
}
