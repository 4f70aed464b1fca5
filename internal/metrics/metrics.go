// Package metrics serves a run's counts to Prometheus. Every label value is a constant, never text from the wire.
package metrics

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/reassembly"
)

// Server holds the metrics and serves them until the process ends.
type Server struct {
	listener      net.Listener
	latest        atomic.Pointer[counts]
	findings      *prometheus.CounterVec
	connects      *prometheus.CounterVec
	timeToConnect prometheus.Histogram
}

type counts struct {
	packets reassembly.Stats
	totals  dissect.Totals
	drops   uint64
}

// Serve listens at address. A port alone, with or without its colon, means loopback.
func Serve(address string) (*Server, error) {
	full := address
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		full = net.JoinHostPort("127.0.0.1", port)
	}
	listener, err := net.Listen("tcp", full)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics at %s: %w; give a free PORT or HOST:PORT", address, err)
	}
	s := &Server{listener: listener}
	s.latest.Store(&counts{})
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.register(promauto.With(prometheus.WrapRegistererWithPrefix("dvsniff_", registry)))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
	go server.Serve(listener) //nolint:errcheck // It retries what can pass, and the capture must go on without it.
	return s, nil
}

func (s *Server) register(factory promauto.Factory) {
	counter := func(name, help string, read func(*counts) uint64) {
		factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read(s.latest.Load())) })
	}
	gauge := func(name, help string, read func(*counts) int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read(s.latest.Load())) })
	}
	counter("packets_total", "Packets read.", func(c *counts) uint64 { return c.packets.Packets })
	counter("kernel_drops_total", "Packets that the kernel dropped before they were read.", func(c *counts) uint64 { return c.drops })
	counter("tcp_connections_total", "TCP connections seen.", func(c *counts) uint64 { return c.packets.Connections })
	counter("connections_total", "Diverge connections seen.", func(c *counts) uint64 { return c.totals.DivergeConnections })
	counter("frames_total", "Outer Diverge frames seen.", func(c *counts) uint64 { return c.totals.Frames })
	counter("relays_total", "Tunnels seen on both their sockets.", func(c *counts) uint64 { return c.totals.Relays })
	gauge("open_tcp_connections", "TCP connections in the table.", func(c *counts) int { return c.packets.OpenConnections })
	gauge("open_connections", "Diverge connections that are open.", func(c *counts) int { return c.totals.OpenConnections })
	gauge("open_connects", "Connect scopes that are open.", func(c *counts) int { return c.totals.OpenConnects })

	s.findings = factory.NewCounterVec(prometheus.CounterOpts{Name: "findings_total", Help: "Findings, by rule and severity."}, []string{"rule", "severity"})
	s.connects = factory.NewCounterVec(prometheus.CounterOpts{Name: "connects_total", Help: "Connect scopes that have ended, by outcome."}, []string{"outcome"})
	s.timeToConnect = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "time_to_connect_seconds", Help: "From a connect request to its byte 0.", Buckets: prometheus.ExponentialBuckets(0.0005, 2, 16),
	})
	// A series must exist at zero for its first increase to be seen.
	for _, rule := range dissect.Rules() {
		s.findings.WithLabelValues(string(rule.ID), string(rule.Severity))
	}
	for _, outcome := range []dissect.Outcome{dissect.Closed, dissect.Refused, dissect.Unserved, dissect.Cut, dissect.Unknown} {
		s.connects.WithLabelValues(string(outcome))
	}
}

// URL returns where the metrics are served.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/metrics" }

// Update publishes the latest totals.
func (s *Server) Update(packets reassembly.Stats, totals dissect.Totals, drops uint64) {
	s.latest.Store(&counts{packets, totals, drops})
}

// Connected counts one connect's time to connect.
func (s *Server) Connected(wait time.Duration) { s.timeToConnect.Observe(wait.Seconds()) }

// Events returns the input for what is counted as it happens.
func (s *Server) Events() dissect.Events {
	return dissect.Events{
		Finding: func(f *dissect.Finding) { s.findings.WithLabelValues(string(f.Rule), string(f.Severity)).Inc() },
		Scope: func(scope *dissect.Scope) {
			if scope.Endpoint == codec.EndpointConnect {
				s.connects.WithLabelValues(string(scope.Outcome)).Inc()
			}
		},
	}
}
