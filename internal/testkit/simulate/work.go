package simulate

import (
	"slices"
	"time"
)

// WorkKind is a sort of work, named as a report's results name it.
type WorkKind string

// The kinds of work.
const (
	Connects WorkKind = "connects"
	Calls    WorkKind = "calls"
	Requests WorkKind = "requests"
)

// Outcome is what became of some work, named as a report names its result.
type Outcome string

// The outcomes.
const (
	Unasked   Outcome = "" // the request has not got this far
	Pending   Outcome = "pending"
	OK        Outcome = "ok"
	Refused   Outcome = "refused"
	Error     Outcome = "error"
	Unserved  Outcome = "unserved"
	Abandoned Outcome = "abandoned"
	Cut       Outcome = "cut"
)

// patience is how long work must have waited for its abandonment to be a failure.
const patience = time.Second

// reply is what a frame tells the caller about its work.
type reply struct {
	outcome  Outcome
	ordinary bool // a refusal that is no failure
	bySocket bool // the end of the caller's own socket settled it
}

// place is an end of the caller's socket.
type place uint8

const (
	atCaller place = iota
	atProvider
)

// standing is some work as one end of the caller's socket knows it.
type standing struct {
	reply
	asked, settled time.Duration
}

func (s standing) wait() time.Duration { return s.settled - s.asked }

func (s standing) failed() bool {
	switch s.outcome {
	case Refused:
		return !s.ordinary
	case Abandoned:
		return s.wait() >= patience
	}
	return s.outcome == Error || s.outcome == Unserved || s.outcome == Cut
}

// Slice is some of the work. A member that is empty stands for any.
type Slice struct {
	Daemon, Endpoint string
	Address          string // the caller's
	Listener         string // as ProviderAt names it
}

// facets has each member alone.
func (s Slice) facets() []Slice {
	return []Slice{{Daemon: s.Daemon}, {Endpoint: s.Endpoint}, {Address: s.Address}, {Listener: s.Listener}}
}

// Within tells whether the slice has every member that a wider one has.
func (s Slice) Within(wider Slice) bool {
	fits := func(own, other string) bool { return other == "" || own == other }
	return fits(s.Daemon, wider.Daemon) && fits(s.Endpoint, wider.Endpoint) && fits(s.Address, wider.Address) && fits(s.Listener, wider.Listener)
}

// Work is a connect, a call or a request.
type Work struct {
	Kind WorkKind
	Slice

	socket *Socket // the caller's
	tunnel *tunnel // nil for a request
	at     [2]standing
	// An acceptor held it from heldFrom, if that is not 0, until heldUntil, if that is not.
	heldFrom, heldUntil time.Duration
}

// belongsTo is Within, by the daemon that was asked for or the one to which a misroute took the work.
func (k *Work) belongsTo(s Slice) bool {
	reached := k.Slice
	if k.tunnel != nil && k.tunnel.Acceptor != nil {
		reached.Daemon = k.tunnel.Acceptor.Identity
	}
	return k.Within(s) || reached.Within(s)
}

// Outcomes has the caller's and the provider's, once each. They differ where frames crossed, or were on their way at the end.
func (k *Work) Outcomes() []Outcome {
	caller, provider := k.at[atCaller].outcome, k.at[atProvider].outcome
	outcomes := []Outcome{caller, provider}
	if k.crossedFinish() || k.crossedDrop() {
		outcomes = append(outcomes, Cut)
	}
	if provider == Unasked && caller == Abandoned && k.socket.server.open() {
		outcomes = append(outcomes, Pending) // The run ended before the provider could read it, or learn that its caller had left.
	}
	slices.Sort(outcomes)
	return slices.Compact(outcomes)
}

// crossedFinish tells whether a call was on its way when the provider finished its tunnel. That cut it, even if its caller
// left, or the run ended, before it could know.
func (k *Work) crossedFinish() bool {
	caller := k.at[atCaller]
	return k.Kind == Calls && (caller.outcome == Pending || caller.bySocket) && k.at[atProvider].outcome == Unasked && k.tunnel.relay.state == finished
}

// crossedDrop tells whether the work was on its way when the provider dropped the socket. That cut it, even if its caller
// left too, or the run ended, before it could know.
func (k *Work) crossedDrop() bool {
	caller, s := k.at[atCaller], k.socket
	return k.at[atProvider].outcome == Unasked && (caller.outcome == Pending && !s.server.open() || caller.bySocket && s.cutByProvider)
}

func (k *Work) failed() bool {
	return k.at[atCaller].failed() || k.at[atProvider].failed() || k.crossedDrop() || k.crossedFinish()
}

func (s *Socket) newWork(kind WorkKind, t *tunnel) *Work {
	k := &Work{Kind: kind, socket: s, tunnel: t}
	k.Address, k.Listener = s.daemon.host.address.String(), ProviderAt(s.reaches(providerAddress).String())
	if t != nil {
		k.Daemon = t.Daemon
	}
	s.work, s.daemon.result.Work = append(s.work, k), append(s.daemon.result.Work, k)
	return k
}

// observe follows a message that one end of the socket has just sent or read.
func (s *Socket) observe(p place, m *message) {
	switch t := m.tunnel; {
	case m.kind == entering && p == atProvider && t.relay.state == finished: // It crossed the finish, so it is in no tunnel.
	case m.asks != nil:
		m.asks.at[p] = standing{reply: reply{outcome: Pending}, asked: s.daemon.now}
	case m.kind == connectorHangUp:
		t.endCalls(p, Abandoned)
	case m.kind == leaving:
		if f := m.inner; f.tunnel == t && f.direction == ToConnector {
			t.callWork[f.call].answer(p, f.reply)
		}
	case m.reply.outcome != Unasked:
		s.scopeWork[m.scope].answer(p, m.reply)
		if m.kind == connectFinish {
			t.endCalls(p, Cut)
		}
	}
}

// answer lets only an error change a result, and only that of a success.
func (k *Work) answer(p place, r reply) {
	switch s := &k.at[p]; {
	case s.outcome == Pending:
		s.reply, s.settled = r, k.socket.daemon.now
	case s.outcome == OK && r.outcome == Error:
		s.reply = r
	}
}

func (t *tunnel) endCalls(p place, outcome Outcome) {
	for _, k := range t.callWork {
		k.answer(p, reply{outcome: outcome})
	}
}

// endWork ends what has no answer when one end gives the socket up.
func (s *Socket) endWork(p place) {
	outcome := Cut
	if s.droppedByDaemon {
		outcome = Abandoned
	}
	s.cutByProvider = s.cutByProvider || p == atProvider && outcome == Cut
	for _, k := range s.work {
		k.answer(p, reply{outcome: outcome, bySocket: true})
	}
}

// holder is who kept the work for most of its wait.
func (k *Work) holder() Party {
	s := k.at[atCaller]
	until := s.settled
	if k.heldUntil != 0 {
		until = min(until, k.heldUntil)
	}
	if k.heldFrom != 0 && 2*(until-k.heldFrom) >= s.wait() {
		return Acceptor
	}
	return Provider
}

// failedBy tells whether a party answered, ended or held the work. In a race, two did.
func (k *Work) failedBy(party Party) bool {
	if k.crossedFinish() && (party == FarSide || k.tunnel.wasEndedBy(party)) {
		return true
	}
	return k.crossedDrop() && (party == Provider || party == FarSide) || slices.ContainsFunc(k.at[:], func(s standing) bool {
		switch t := k.tunnel; {
		case !s.failed():
			return false
		case party == FarSide:
			return true
		case s.outcome == Abandoned:
			return party == k.holder()
		case t == nil, s.bySocket && party == Provider:
			return party == Provider
		case s.outcome == Cut || k.Kind == Connects && t.Refusal == "denied":
			return t.wasEndedBy(party)
		case k.Kind == Calls:
			return party == Acceptor
		}
		return party == Provider && s.outcome != Refused // Nobody is to blame that a daemon is missing.
	})
}

func (t *tunnel) wasEndedBy(party Party) bool {
	byProvider := slices.Index(t.EndedBy, ByProvider)
	if party == Provider {
		return byProvider >= 0 || t.planting != nil
	}
	// The provider ends an accept scope when it drops that socket.
	byScope := slices.Index(t.EndedBy, ByAcceptScope)
	return party == Acceptor && (slices.Contains(t.EndedBy, ByAcceptor) || byScope >= 0 && (byProvider < 0 || byScope < byProvider))
}
