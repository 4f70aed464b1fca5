package simulate

import (
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// Outage is trouble that breaks no rule.
type Outage string

// The outages.
const (
	Unannounced         Outage = "unannounced"
	Untaken             Outage = "untaken"
	Unanswered          Outage = "unanswered"
	Silent              Outage = "silent" // the acceptor answers no call
	RequestUnanswered   Outage = "request-unanswered"
	RelayStalled        Outage = "relay-stalled" // in Config.Direction
	Unfinished          Outage = "unfinished"
	AcceptorUnplugged   Outage = "acceptor-unplugged"
	ConnectorUnplugged  Outage = "connector-unplugged"
	AcceptorNotReading  Outage = "acceptor-not-reading"
	ConnectorNotReading Outage = "connector-not-reading"
	DialsRefused        Outage = "dials-refused"
	DialsIgnored        Outage = "dials-ignored"
	IdentityHeld        Outage = "identity-held"
	Flapping            Outage = "flapping"
	Declining           Outage = "declining"
	BadKey              Outage = "bad-key"
	IdleCut             Outage = "idle-cut"
)

// Problem is the diagnosis that an outage calls for.
type Problem struct {
	Outage Outage
	Kind   string
	OwedBy Party // empty if nobody owes anything
	Slice  Slice // what the problem has to name
	// Sequels are kinds of problem that the outage may truly bring with it.
	Sequels []string
}

// Problems has one entry for each of the outages above.
var Problems = []Problem{
	{Outage: Unannounced, Kind: "connect-unannounced", OwedBy: Provider},
	{Outage: Untaken, Kind: "connect-untaken", OwedBy: Acceptor},
	{Outage: Unanswered, Kind: "connect-unanswered", OwedBy: Provider},
	{Outage: Silent, Kind: "call-unanswered", OwedBy: Acceptor},
	{Outage: RequestUnanswered, Kind: "request-unanswered", OwedBy: Provider},
	{Outage: RelayStalled, Kind: "relay-stalled", OwedBy: Provider},
	{Outage: Unfinished, Kind: "finish-overdue", OwedBy: Provider},
	{Outage: AcceptorUnplugged, Kind: "peer-unreachable", OwedBy: Acceptor},
	{Outage: ConnectorUnplugged, Kind: "peer-unreachable", OwedBy: Connector},
	{Outage: AcceptorNotReading, Kind: "peer-not-reading", OwedBy: Acceptor},
	{Outage: ConnectorNotReading, Kind: "peer-not-reading", OwedBy: Connector},
	{Outage: DialsRefused, Kind: "listener-down", OwedBy: Provider},
	{Outage: DialsIgnored, Kind: "listener-down", OwedBy: Provider},
	{Outage: IdentityHeld, Kind: "identity-held", OwedBy: Provider, Sequels: []string{"connect-unannounced", "connect-unanswered", "call-unanswered", "relay-stalled", "finish-overdue"}},
	{Outage: Flapping, Kind: "acceptor-flapping", OwedBy: Acceptor},
	{Outage: Declining, Kind: "connects-refused", OwedBy: Acceptor},
	{Outage: BadKey, Kind: "logins-rejected"},
	{Outage: IdleCut, Kind: "idle-cut"},
}

// struck is the identity of the first acceptor.
const struck = "farm-1"

const (
	downtime    = 8 * time.Second
	idleTimeout = 40 * time.Second
)

func (w *world) during(o Outage) bool { return w.Outage == o && w.now >= w.Onset }

// suffers tells whether the outage has begun, and the tunnel leads to the daemon that it strikes.
func (w *world) suffers(o Outage, t *tunnel) bool {
	return w.during(o) && t.Daemon == w.acceptors[0].identity
}

// ordinary is a tunnel that makes sure of something which the random traffic leaves to chance.
var ordinary = plan{calls: 1, ending: acceptorHangsUp}

func (w *world) scheduleOutage() {
	if w.Outage == "" {
		return
	}
	// These show a capture that began late who the two daemons are.
	for i := range time.Duration(4) {
		w.after(w.Onset-(i+2)*100*time.Millisecond, func() { w.connectors[0].connect(w.acceptors[0].identity, ordinary) })
	}
	w.after(w.Onset, w.beginOutage)
	if w.Vantage.Has(After) {
		w.probeOutage()
	}
}

// probeOutage makes sure that connects meet the outage after a capture has begun amid it.
func (w *world) probeOutage() {
	probes := 4
	if w.Outage == Declining {
		probes = 16
	}
	for range probes {
		w.after(w.recorder.start+w.between(time.Second, 4*time.Second), func() { w.connectors[0].connect(w.acceptors[0].identity, ordinary) })
	}
}

// beginOutage does what happens once. The parties ask during and suffers about the rest.
func (w *world) beginOutage() {
	a, c := w.acceptors[0], w.connectors[0]
	switch w.Outage {
	case Unannounced, Untaken, Unanswered, Silent, RelayStalled, Unfinished:
		c.connect(a.identity, ordinary)
	case Declining:
		for range 12 {
			w.after(w.between(100*time.Millisecond, time.Second), func() { c.connect(a.identity, ordinary) })
		}
	case RequestUnanswered:
		c.askVersion()
	case AcceptorUnplugged:
		a.host.unplugged = true
		c.connect(a.identity, ordinary)
	case ConnectorUnplugged:
		c.connect(a.identity, ordinary)
		w.after(c.host.latency/2, func() { c.host.unplugged = true })
	case AcceptorNotReading:
		w.overfill(a.daemon, ToAcceptor)
	case ConnectorNotReading:
		w.overfill(c.daemon, ToConnector)
	case DialsRefused:
		w.provider.crash(refusesDials)
	case DialsIgnored:
		w.provider.crash(ignoresDials)
	case ErrorUnfinished:
		c.connect("retired-0", plan{})
	case IdentityHeld, DaemonDies:
		a.dropSocket(Acceptor)
	case Flapping:
		for i := range 4 {
			w.after(time.Duration(i)*1500*time.Millisecond, func() { a.dropSocket(Acceptor) })
		}
	case BadKey:
		stranger := newConnector(&daemon{world: w, identity: "stranger", host: w.newHost(3, 0), badKey: true})
		w.recorder.addHost(stranger.host, Connector)
		stranger.dial()
	case IdleCut:
		w.after(w.Duration+idleTimeout-w.Onset, func() { a.dropSocket(Provider) })
	}
}

// overfill starts a transfer that is larger than every buffer on its way, and has its receiver stop reading.
func (w *world) overfill(receiver *daemon, d Direction) {
	transfer := plan{calls: 100, pipelined: true, pause: 5 * time.Millisecond, ending: leftOpen}
	transfer.padding[d] = 3 * wiretest.MSS
	w.connectors[0].connect(w.acceptors[0].identity, transfer)
	w.after(80*time.Millisecond, func() { receiver.socket.client.pauses++ })
}

func (p *provider) crash(listener listenerState) {
	p.listener = listener
	for _, s := range p.result.Sockets {
		if s.server != nil {
			s.dropByProvider()
		}
	}
	p.after(downtime, func() { p.listener = takesDials })
}
