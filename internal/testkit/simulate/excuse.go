package simulate

import (
	"cmp"
	"slices"
	"time"
)

// stall is dvsniff's default for how long a wait may last, less the time that a frame may take to travel.
const stall = 5*time.Second - tailSpan

// Excuse is a problem that is true although no outage was planned. A report may name it, and need not.
type Excuse struct {
	Kind   string
	OwedBy Party  // empty if anyone may be named
	Daemon string // the same
}

// Excuses tells whether a problem is true. The far side stands for the provider and the acceptor, and a daemon that is
// not given by its name stands for any.
func (r *Result) Excuses(c Claim) bool {
	named := r.hasDaemon(c.Daemon)
	return r.BearsOut(c) || slices.ContainsFunc(r.Excused, func(e Excuse) bool {
		return e.Kind == c.Kind && (!named || e.Daemon == "" || e.Daemon == c.Daemon) &&
			(e.OwedBy == "" || e.OwedBy == c.OwedBy || c.OwedBy == FarSide && e.OwedBy != Connector)
	})
}

func (r *Result) hasDaemon(name string) bool {
	return slices.ContainsFunc(r.Connects, func(c *Connect) bool { return c.Daemon == name })
}

func (w *world) excuse(kind string, owedBy Party, daemon string) {
	if e := (Excuse{kind, owedBy, daemon}); !slices.Contains(w.result.Excused, e) {
		w.result.Excused = append(w.result.Excused, e)
	}
}

// excuseMissedStops covers a tunnel that the reference left open when its acceptor stopped. The connector goes on
// calling, and nobody answers.
func (w *world) excuseMissedStops() {
	for _, t := range w.tunnels {
		if !t.relay.missedStop || w.end()-t.endedAt < stall {
			continue
		}
		w.excuse("finish-overdue", Provider, t.Daemon)
		if t.connector.called > t.connector.done {
			w.excuse("call-unanswered", FarSide, t.Daemon)
		}
	}
}

// outlasts tells whether the tunnel was still open a whole stall after a moment.
func (t *tunnel) outlasts(at time.Duration) bool {
	return cmp.Or(t.endedAt, t.Socket.daemon.end())-at >= stall
}

// excuseUndelivered covers a frame that a fault kept from its receiver: it entered the provider, and did not leave on
// its tunnel. If it was a request, its call has no answer.
func (w *world) excuseUndelivered() {
	for _, t := range w.tunnels {
		plan := t.planting
		if plan == nil || plan.tunnel != t {
			continue
		}
		since := plan.happenedAt
		switch {
		case plan.held != nil && since == 0: // No frame came to overtake it.
			since = plan.heldAt
		case since == 0 || w.Fault != Skipped && w.Fault != Crossed:
			continue
		}
		if t.outlasts(since) {
			w.excuse("relay-stalled", Provider, t.Daemon)
			if w.Direction == ToAcceptor {
				w.excuse("call-unanswered", FarSide, t.Daemon)
			}
		}
		// An acceptor does not answer a request that was meant for another tunnel.
		if o := plan.other; o != nil && w.Direction == ToAcceptor && o.outlasts(since) {
			w.excuse("call-unanswered", Acceptor, o.Daemon)
		}
	}
}

// leastCuts is how many of one host's sockets must be reset to make a problem.
const leastCuts = 3

// excuseResets covers a host whose sockets were reset again and again by chance, and names whoever reset the most.
func (w *world) excuseResets() {
	for _, resets := range w.chanceResets {
		for _, by := range resets {
			own := len(slices.DeleteFunc(slices.Clone(resets), func(other Party) bool { return other != by }))
			if len(resets) >= leastCuts && 2*own >= len(resets) {
				w.excuse("sockets-cut", by, "")
			}
		}
	}
}

// A socket is lossy once so many of its segments, and one in so many, were sent again.
const leastResent, lossyShare = 10, 20

// excuseResending covers a socket that chance losses have truly made lossy. One loss amid a burst is enough for that,
// since all that follows it is sent again.
func (e *tcpEnd) excuseResending() {
	resent, segments := e.resent+e.peer.resent, e.segments+e.peer.segments
	if e.NetworkLoss > 0 && resent >= leastResent && resent >= segments/lossyShare {
		e.excuse("path-lossy", Network, "")
	}
}

// victims has, for each outage, the waits that truly queue behind it.
var victims = map[Outage][]Excuse{
	Unannounced:         {{"connect-unanswered", FarSide, struck}},
	Untaken:             {{"connect-unanswered", FarSide, struck}},
	Unanswered:          {{"connect-unanswered", FarSide, struck}},
	Silent:              {{"call-unanswered", FarSide, struck}},
	RelayStalled:        {{"call-unanswered", FarSide, struck}, {"finish-overdue", Provider, struck}},
	AcceptorUnplugged:   {{"connect-unanswered", FarSide, struck}, {"call-unanswered", FarSide, struck}},
	Flapping:            {{"sockets-cut", Acceptor, ""}},
	AcceptorNotReading:  behindFullSocket,
	ConnectorNotReading: behindFullSocket,
}

// The provider stops reading the socket that feeds a full one, whichever daemon the work on it is for.
var behindFullSocket = []Excuse{{"peer-not-reading", Provider, ""}, {"connect-unanswered", FarSide, ""}, {"call-unanswered", FarSide, ""}}

// excuseVictims covers a capture that may lack what ties a victim to the outage.
func (w *world) excuseVictims() {
	if w.Vantage.Has(After|Drops) && !w.result.OutageProvable || w.Vantage.Has(After) && w.Content != Distinct {
		w.result.Excused = append(w.result.Excused, victims[w.Outage]...)
		if w.Outage == AcceptorNotReading || w.Outage == ConnectorNotReading {
			w.excuseUnreadConnects()
		}
	}
}

// excuseUnreadConnects covers the connects that the provider really sat on, since it had stopped reading the socket with
// their request, or with the acceptor's decision.
func (w *world) excuseUnreadConnects() {
	for _, t := range w.tunnels {
		switch decided := t.connectWork().heldUntil; {
		case t.Connected || t.Refusal != "":
		case t.Acceptor == nil && t.outlasts(t.requestedAt):
			w.excuse("connect-unannounced", Provider, t.Daemon)
		case decided != 0 && t.outlasts(t.requestedAt):
			w.excuse("connect-unanswered", Provider, t.Daemon)
		}
	}
}
