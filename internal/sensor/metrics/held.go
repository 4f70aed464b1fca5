package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dvsniff/dissect"
)

// held divides waits by who held them. Each wait counts for every holder, so their means add up to the mean wait.
type held struct{ connects, calls holders }

type holders struct{ provider, acceptor, network, fullSocket prometheus.Observer }

func newHeld(factory promauto.Factory) *held {
	vector := factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "held_seconds", Help: "Each holder's part of a wait for an answer, counted when a tunnel that was seen on both sockets ends.", Buckets: waitBuckets,
	}, []string{"work", "held_by"})
	of := func(work dissect.WorkKind) holders {
		by := func(holder string) prometheus.Observer { return vector.WithLabelValues(string(work), holder) }
		return holders{by("provider"), by("acceptor"), by("network"), by("full-socket")}
	}
	return &held{of(dissect.ConnectWork), of(dissect.CallWork)}
}

func (h *held) observeTunnel(connect *dissect.Scope) {
	if s := connect.Split; s != nil {
		provider := s.Announcing
		if s.Answering != nil {
			provider += *s.Answering
		}
		h.connects.observe(provider, s.Deciding, s.Network, s.Blocked)
	}
	for i := range connect.Calls {
		if s := connect.Calls[i].Split; s != nil {
			h.calls.observe(s.ToAcceptor+s.ToConnector, s.Acceptor, s.Network, s.Blocked)
		}
	}
}

func (h *holders) observe(provider, acceptor, network, fullSocket dissect.Millis) {
	h.provider.Observe(provider.Duration().Seconds())
	h.acceptor.Observe(acceptor.Duration().Seconds())
	h.network.Observe(network.Duration().Seconds())
	h.fullSocket.Observe(fullSocket.Duration().Seconds())
}
