// Package metrics gives a run's figures to Prometheus. No label takes text from the wire, except the names of a bounded
// number of daemons if those are asked for.
package metrics

import (
	"cmp"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
)

var (
	// From half a millisecond to 16 s.
	waitBuckets = prometheus.ExponentialBuckets(0.0005, 2, 16)
	// From 50 µs to 13 s, and the threshold of the alert DivergeRelaySlow, which only an edge can measure.
	relayBuckets = slices.Sorted(slices.Values(append(prometheus.ExponentialBuckets(0.00005, 4, 10), 0.25)))

	refusalKinds = []dissect.Answer{dissect.AnswerMissing, dissect.AnswerDenied, dissect.AnswerError, dissect.AnswerUnserved}
)

// State is how a run stands at one moment.
type State struct {
	Result       dissect.Result
	Gauges       dissect.Gauges
	DroppedLines uint64
}

// Metrics holds the series. Any goroutine may scrape them; Events and Update are for one at a time.
type Metrics struct {
	registry *prometheus.Registry
	latest   atomic.Pointer[State]

	findings, connects, refusals, problems *prometheus.CounterVec
	timeToConnect, callLatency, relayDelay prometheus.Histogram
	results                                resultCounters
	held                                   *held
	writeFailures                          prometheus.Counter
	daemons                                *daemons
}

type workResult struct {
	work   dissect.WorkKind
	result dissect.WorkResult
}

type resultCounters map[workResult]prometheus.Counter

// newResultCounters makes a series for each work and result, in a vector that has only those two labels left.
func newResultCounters(vector *prometheus.CounterVec) resultCounters {
	counters := resultCounters{}
	for _, work := range report.WorkKinds {
		for _, result := range dissect.WorkResults() {
			counters[workResult{work, result}] = vector.WithLabelValues(string(work), string(result))
		}
	}
	return counters
}

// New returns metrics in which every series without a daemon's name exists, since Prometheus cannot see the first
// increase of one that does not. Up to maxDaemons daemons get series of their own.
func New(maxDaemons int) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.latest.Store(&State{})
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("dvsniff_", m.registry))
	m.registerState(factory)
	m.registerEvents(factory)
	m.registerProblems(factory)
	m.results = newResultCounters(counterVec(factory, "results_total", "Connects, calls and requests whose result is final.", "work", "result"))
	m.held = newHeld(factory)
	m.daemons = newDaemons(factory, maxDaemons)
	return m
}

func (m *Metrics) registerState(factory promauto.Factory) {
	counter := func(name, help string, read func(*State) uint64) {
		factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read(m.latest.Load())) })
	}
	gauge := func(name, help string, read func(*State) int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read(m.latest.Load())) })
	}
	counter("packets_total", "Packets read.", func(s *State) uint64 { return s.Result.Packets.Packets })
	counter("kernel_drops_total", "Packets that the kernel dropped before they were read.", func(s *State) uint64 { return KernelDrops(&s.Result) })
	counter("tcp_connections_total", "TCP connections seen.", func(s *State) uint64 { return s.Result.Packets.Connections })
	counter("connections_total", "Diverge connections seen.", func(s *State) uint64 { return s.Result.Totals.DivergeConnections })
	counter("frames_total", "Outer Diverge frames seen.", func(s *State) uint64 { return s.Result.Totals.Frames })
	counter("relays_total", "Tunnels seen on both their sockets.", func(s *State) uint64 { return s.Result.Totals.Relays })
	counter("relays_audited_total", "Tunnels whose frames were compared across the provider.", func(s *State) uint64 { return s.Result.Totals.RelaysAudited })
	counter("dropped_lines_total", "Lines that the reader of standard output did not take.", func(s *State) uint64 { return s.DroppedLines })
	gauge("open_tcp_connections", "TCP connections in the table.", func(s *State) int { return s.Result.Packets.OpenConnections })
	gauge("open_connections", "Diverge connections that are open.", func(s *State) int { return s.Result.Totals.OpenConnections })
	gauge("open_connects", "Connect scopes that are open.", func(s *State) int { return s.Result.Totals.OpenConnects })
	gauge("pending_connects", "Connects that have had no answer yet.", func(s *State) int { return s.Gauges.PendingConnects })
	gauge("acceptors_up", "Daemons that were seen to have an accept scope open. One that has been idle since before the capture is not seen.",
		func(s *State) int { return s.Gauges.AcceptorsUp })
	gauge("acceptors_down", "Daemons whose accept scope was seen to end, and not to come back.", func(s *State) int { return s.Gauges.AcceptorsDown })
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "oldest_wait_seconds", Help: "How long the oldest pending connect has waited."},
		func() float64 { return m.latest.Load().Gauges.OldestWait.Seconds() })
}

// KernelDrops sums the drops of every input.
func KernelDrops(result *dissect.Result) (drops uint64) {
	for i := range result.Inputs {
		drops += result.Inputs[i].KernelDrops
	}
	return drops
}

func (m *Metrics) registerEvents(factory promauto.Factory) {
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	m.timeToConnect = histogram("time_to_connect_seconds", "From a connect request to its byte 0.", waitBuckets)
	m.callLatency = histogram("call_latency_seconds", "From a call in a tunnel to the first frame in reply.", waitBuckets)
	m.relayDelay = histogram("relay_delay_seconds", "The time that a relayed frame spent in the provider.", relayBuckets)
	m.writeFailures = factory.NewCounter(prometheus.CounterOpts{Name: "write_failures_total", Help: "Times that a file could not be written."})

	m.findings = counterVec(factory, "findings_total", "Findings, by rule and severity.", "rule", "severity")
	for _, rule := range dissect.Rules() {
		m.findings.WithLabelValues(string(rule.ID), string(rule.Severity))
		if rule.Severity == dissect.Violation { // It is a warning where missing bytes could explain it.
			m.findings.WithLabelValues(string(rule.ID), string(dissect.Warning))
		}
	}
	m.connects = counterVec(factory, "connects_total", "Connect scopes that have ended, by outcome.", "outcome")
	for _, outcome := range []dissect.Outcome{dissect.Closed, dissect.Refused, dissect.Unserved, dissect.Cut, dissect.Unknown} {
		m.connects.WithLabelValues(string(outcome))
	}
	m.refusals = counterVec(factory, "refusals_total", "Connects that were not connected, by what they were told.", "kind")
	for _, kind := range refusalKinds {
		m.refusals.WithLabelValues(string(kind))
	}
}

func counterVec(factory promauto.Factory, name, help string, labels ...string) *prometheus.CounterVec {
	return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// noParty is the label of a problem that nobody owes. Prometheus takes an empty label for an absent one.
const noParty = "none"

func partyLabel(party dissect.Party) string { return cmp.Or(string(party), noParty) }

func (m *Metrics) registerProblems(factory promauto.Factory) {
	m.problems = counterVec(factory, "problems_total", "Times that a problem began, unless another explains it.", "kind", "owed_by")
	for _, rule := range dissect.ProblemRules() {
		for _, party := range slices.Concat(rule.OwedBy, []dissect.Party{""}) {
			m.problems.WithLabelValues(string(rule.Kind), partyLabel(party))
			factory.NewGaugeFunc(prometheus.GaugeOpts{
				Name: "problems_ongoing", Help: "Problems that are going on, less those that another such problem explains.",
				ConstLabels: prometheus.Labels{"kind": string(rule.Kind), "owed_by": partyLabel(party)},
			}, func() float64 { return float64(m.ongoing(rule.Kind, party)) })
		}
	}
}

func (m *Metrics) ongoing(kind dissect.ProblemKind, party dissect.Party) (count int) {
	problems := m.latest.Load().Result.Problems
	for _, p := range problems {
		if p.Ongoing && p.Kind == kind && p.OwedBy == party && !causeGoesOn(p, problems) {
			count++
		}
	}
	return count
}

// causeGoesOn is false for a victim that has outlasted its cause, since nothing else would then show the outage.
func causeGoesOn(victim *dissect.Problem, problems []*dissect.Problem) bool {
	return victim.CausedBy != 0 && slices.ContainsFunc(problems, func(p *dissect.Problem) bool { return p.ID == victim.CausedBy && p.Ongoing })
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// Update takes over a state, and publishes it.
func (m *Metrics) Update(state *State) {
	// A pairing can be revised, and Prometheus would take a counter that falls for a restart.
	totals, before := &state.Result.Totals, &m.latest.Load().Result.Totals
	totals.Relays, totals.RelaysAudited = max(totals.Relays, before.Relays), max(totals.RelaysAudited, before.RelaysAudited)
	m.latest.Store(state)
	m.daemons.update(state.Gauges.Daemons)
}

// WriteFailed counts a file that could not be written. Any goroutine may call it.
func (m *Metrics) WriteFailed() { m.writeFailures.Inc() }

// Events returns the input for what is counted as it happens.
func (m *Metrics) Events() dissect.Events {
	return dissect.Events{
		Finding: func(f *dissect.Finding) { m.findings.WithLabelValues(string(f.Rule), string(f.Severity)).Inc() },
		Scope: func(scope *dissect.Scope) {
			if scope.Endpoint == codec.EndpointConnect {
				m.connects.WithLabelValues(string(scope.Outcome)).Inc()
				m.held.observeTunnel(scope)
			}
		},
		ProblemBegan: func(p *dissect.Problem) {
			if p.CausedBy == 0 {
				m.problems.WithLabelValues(string(p.Kind), partyLabel(p.OwedBy)).Inc()
			}
		},
		Work: func(w dissect.Work) {
			m.results[workResult{w.Kind, w.Result}].Inc()
			m.daemons.work(&w)
		},
		ConnectAnswered: func(answer dissect.ConnectAnswer) {
			if answer.Answer == dissect.AnswerConnected {
				m.timeToConnect.Observe(answer.Wait.Seconds())
			} else {
				m.refusals.WithLabelValues(string(answer.Answer)).Inc()
			}
			m.daemons.connectAnswered(answer)
		},
		CallAnswered: func(call dissect.CallLatency) {
			m.callLatency.Observe(call.Latency.Seconds())
			m.daemons.callAnswered(call)
		},
		Relayed: func(frame dissect.RelayDelay) { m.relayDelay.Observe(frame.Delay.Seconds()) },
	}
}
