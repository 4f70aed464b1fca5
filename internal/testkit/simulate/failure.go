package simulate

import (
	"slices"
	"time"
)

// The outages that show in the results of work, or in its pace. Unless a comment says otherwise, those of an acceptor
// strike the first one, and those of the provider strike every daemon.
const (
	CallsErr        Outage = "calls-err"
	HalfErr         Outage = "half-err"
	EndpointErrs    Outage = "endpoint-errs"    // on every acceptor
	CallerForbidden Outage = "caller-forbidden" // by every acceptor
	BareFinishes    Outage = "bare-finishes"
	HangingUp       Outage = "hanging-up" // on every call
	GivingUp        Outage = "giving-up"  // the acceptor answers no call, and callers hang up
	SlowHandler     Outage = "slow-handler"
	SlowRelay       Outage = "slow-relay" // in Config.Direction
	ConnectsBare    Outage = "connects-bare"
	CallerDenied    Outage = "caller-denied" // by every acceptor
	DaemonDies      Outage = "daemon-dies"
	RequestsErr     Outage = "requests-err"
	ErrorUnfinished Outage = "error-unfinished"
	NoFramesChannel Outage = "no-frames-channel" // for the first acceptor
	EmptyProvider   Outage = "empty-provider"    // a second one, which knows no daemon
)

// Failures has one entry for each of those. They are apart from Problems because tests pick from that by seed.
var Failures = []Problem{
	{Outage: CallsErr, Kind: "calls-failing", OwedBy: Acceptor, Slice: Slice{Daemon: struck}},
	{Outage: HalfErr, Kind: "calls-failing", OwedBy: Acceptor, Slice: Slice{Daemon: struck}},
	{Outage: EndpointErrs, Kind: "calls-failing", OwedBy: Acceptor, Slice: Slice{Endpoint: agentsEdit.name}},
	{Outage: CallerForbidden, Kind: "calls-failing", OwedBy: Acceptor, Slice: Slice{Address: struckCaller}},
	{Outage: BareFinishes, Kind: "calls-failing", OwedBy: Acceptor, Slice: Slice{Daemon: struck}},
	{Outage: HangingUp, Kind: "calls-failing", OwedBy: Acceptor, Slice: Slice{Daemon: struck}},
	{Outage: GivingUp, Kind: "calls-failing", OwedBy: Acceptor, Slice: Slice{Daemon: struck}},
	{Outage: SlowHandler, Kind: "slowdown", OwedBy: Acceptor, Slice: Slice{Daemon: struck, Endpoint: agentsGet.name}},
	{Outage: SlowRelay, Kind: "slowdown", OwedBy: Provider},
	{Outage: ConnectsBare, Kind: "connects-failing", OwedBy: Provider},
	{Outage: CallerDenied, Kind: "connects-refused", OwedBy: Acceptor, Slice: Slice{Address: struckCaller}},
	{Outage: DaemonDies, Kind: "daemon-down", OwedBy: Acceptor, Slice: Slice{Daemon: struck}},
	{Outage: RequestsErr, Kind: "requests-failing", OwedBy: Provider, Slice: Slice{Endpoint: volumesStat}},
	{Outage: ErrorUnfinished, Kind: "finish-overdue", OwedBy: Provider},
	{Outage: NoFramesChannel, Kind: "connect-unanswered", OwedBy: Provider, Slice: Slice{Daemon: struck}},
	{Outage: EmptyProvider, Kind: "connects-refused", Slice: Slice{Listener: secondProvider}},
}

// Problem returns the diagnosis that the outage calls for, or the zero value if there is no outage.
func (o Outage) Problem() Problem {
	for _, p := range slices.Concat(Problems, Failures) {
		if p.Outage == o {
			return p
		}
	}
	return Problem{}
}

// struckCaller is the address of the first connector.
const struckCaller = "10.2.0.20"

const (
	giveUpAfter = 3 * time.Second
	fastHandler = 5 * time.Millisecond
	slowHandler = 2 * time.Second
	slowRelay   = time.Second
)

// startRounds gives every daemon, endpoint and caller steady work, so that what fails can be told from what does not.
func (w *world) startRounds() {
	callers := w.connectors[:min(2, len(w.connectors))]
	if w.Outage == EmptyProvider {
		callers = slices.Concat(callers, w.dialSecondProvider(callers))
	}
	for i := range time.Duration(w.Rounds) {
		for _, c := range callers {
			soon := func(do func()) {
				w.after(warmUp+(w.Duration*i+w.between(0, w.Duration/2))/time.Duration(w.Rounds), do)
			}
			soon(c.statVolume)
			for _, a := range w.acceptors {
				soon(func() { c.connect(a.identity, w.roundPlan()) })
			}
		}
	}
}

func (w *world) roundPlan() plan {
	p := plan{calls: 2, endpoints: 2, content: w.Content, pipelined: w.chance(0.5)}
	if w.Noise {
		p.calls, p.endpoints = 1+w.rng.IntN(5), len(endpoints)
		p.ending = pick(w.rng, connectorHangsUp, connectorHangsUp, acceptorHangsUp, leftOpen)
		if w.chance(0.03) {
			p.ending = declined
		}
	}
	return p
}

// dialSecondProvider gives each caller's host another socket, which a balancer sends there from the onset.
func (w *world) dialSecondProvider(callers []*connector) (astray []*connector) {
	for _, c := range callers {
		d := &daemon{world: w, identity: c.identity, host: c.host, astray: true}
		astray = append(astray, newConnector(d))
		w.after(w.Onset, d.dial)
	}
	return astray
}

// verdict decides how an acceptor answers a call.
func (a *acceptor) verdict(t *tunnel, e *endpoint) verdict {
	switch {
	case a.suffers(CallsErr, t), a.suffers(HalfErr, t) && a.chance(0.5), a.during(EndpointErrs) && e == &agentsEdit:
		return errs
	case a.during(CallerForbidden) && t.fromStruckCaller():
		return forbids
	case a.suffers(BareFinishes, t):
		return saysNothing
	case !a.Noise:
		return succeeds
	case a.chance(0.03):
		return errs
	case !a.chance(0.3):
		return succeeds
	case e == &agentsLogs:
		return saysNothing
	}
	return findsNothing
}

// handlingTime is how long an acceptor takes over a call, beyond the usual.
func (a *acceptor) handlingTime(t *tunnel, e *endpoint) time.Duration {
	switch {
	case a.suffers(SlowHandler, t) && e == &agentsGet:
		return slowHandler
	case a.Outage == SlowHandler:
		return fastHandler
	case !a.Noise:
		return 0
	case a.chance(0.05):
		return a.between(slowAnswer, slowHandler)
	case e == &agentsLogs && a.identity == struck: // It always was slow.
		return a.between(slowAnswer, 2*slowAnswer)
	}
	return a.between(0, 8*fastHandler)
}

func (t *tunnel) fromStruckCaller() bool {
	return t.Socket.daemon.host.address.String() == struckCaller
}
