package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dvsniff/dissect"
)

// daemons holds the series that carry a daemon's name. Only a daemon that was seen to accept gets them, so that
// connects to made-up names cannot use up the room.
type daemons struct {
	limit  int
	byName map[string]*daemon

	up, pending, oldestWait *prometheus.GaugeVec
	refusals, results       *prometheus.CounterVec
	callLatency             *prometheus.HistogramVec
	unlabelled              prometheus.Gauge
}

type daemon struct {
	label               string
	pending, oldestWait prometheus.Gauge
	callLatency         prometheus.Observer
	results             resultCounters
}

func newDaemons(factory promauto.Factory, limit int) *daemons {
	if limit == 0 {
		return &daemons{}
	}
	byDaemon := []string{"daemon"}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, byDaemon)
	}
	return &daemons{
		limit: limit, byName: map[string]*daemon{},
		up:         gauge("daemon_up", "1 while the daemon has an accept scope open. Absent where its own socket is not seen."),
		pending:    gauge("daemon_pending_connects", "Connects to the daemon that have had no answer yet."),
		oldestWait: gauge("daemon_oldest_wait_seconds", "How long the oldest of those has waited."),
		refusals:   counterVec(factory, "daemon_refusals_total", "Connects to the daemon that were not connected.", "daemon", "kind"),
		results:    counterVec(factory, "daemon_results_total", "The daemon's share of results_total.", "daemon", "work", "result"),
		callLatency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "daemon_call_latency_seconds", Help: "From a call to the daemon to the first frame in reply.", Buckets: waitBuckets,
		}, byDaemon),
		unlabelled: factory.NewGauge(prometheus.GaugeOpts{Name: "daemons_unlabelled", Help: "Acceptors that have no series, for lack of room."}),
	}
}

// admit returns a daemon's series, or nil if there is no room for them.
func (d *daemons) admit(name string) *daemon {
	if known := d.byName[name]; known != nil || len(d.byName) == d.limit || name == "" {
		return known
	}
	label := strings.ToValidUTF8(name, "\uFFFD") // The client panics on anything else.
	for _, kind := range refusalKinds {
		d.refusals.WithLabelValues(label, string(kind))
	}
	d.byName[name] = &daemon{
		label: label, pending: d.pending.WithLabelValues(label), oldestWait: d.oldestWait.WithLabelValues(label),
		callLatency: d.callLatency.WithLabelValues(label),
		results:     newResultCounters(d.results.MustCurryWith(prometheus.Labels{"daemon": label})),
	}
	return d.byName[name]
}

func (d *daemons) update(all []dissect.DaemonGauges) {
	if d.limit == 0 {
		return
	}
	current := make(map[string]dissect.DaemonGauges, len(d.byName))
	unlabelled := 0
	for _, gauges := range all {
		if gauges.State != dissect.AcceptorUnseen && d.admit(gauges.Daemon) == nil {
			unlabelled++
		}
		if d.byName[gauges.Daemon] != nil {
			current[gauges.Daemon] = gauges
		}
	}
	d.unlabelled.Set(float64(unlabelled))
	for name, series := range d.byName {
		gauges := current[name]
		series.pending.Set(float64(gauges.PendingConnects))
		series.oldestWait.Set(gauges.OldestWait.Seconds())
		switch gauges.State {
		case dissect.AcceptorUp:
			d.up.WithLabelValues(series.label).Set(1)
		case dissect.AcceptorDown:
			d.up.WithLabelValues(series.label).Set(0)
		default:
			d.up.DeleteLabelValues(series.label)
		}
	}
}

func (d *daemons) connectAnswered(answer dissect.ConnectAnswer) {
	if answer.Answer == dissect.AnswerConnected {
		d.admit(answer.Daemon)
	} else if series := d.byName[answer.Daemon]; series != nil {
		d.refusals.WithLabelValues(series.label, string(answer.Answer)).Inc()
	}
}

func (d *daemons) callAnswered(call dissect.CallLatency) {
	if series := d.byName[call.Daemon]; series != nil {
		series.callLatency.Observe(call.Latency.Seconds())
	}
}

func (d *daemons) work(w *dissect.Work) {
	if w.Kind == dissect.ConnectWork && w.Result == dissect.ResultOK {
		d.admit(w.Daemon)
	}
	if series := d.byName[w.Daemon]; series != nil {
		series.results[workResult{w.Kind, w.Result}].Inc()
	}
}
