package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
)

// Exchange is one use of a scope number on a socket. It outlives the scope for as long as it takes to learn what the
// other socket of its tunnels shows.
type Exchange struct {
	Socket *Socket
	Trail  Trail
	// At most one of these is set. An accept scope that was joined late may have only the last.
	Connect     *Connect
	Accept      *Accept
	Run         *Run
	AcceptScope *model.AcceptScope
	// Refusal is the error that a connect or an accept was answered with, if any.
	Refusal *Refusal
	// Subject is the volume or image that its request names, or "".
	Subject string
	// These two are for the Observer to keep.
	Violations int
	Ending     EndingFault
	// Shown is complete once the scope has ended.
	Shown Shown

	standing model.Standing
	outcome  scope.Outcome
	clues    clues
	holds    int32        // the open scope itself, and each tunnel end that is not settled
	open     *scope.State // nil once it has ended
	work     *work        // the same, and if it has none
	summary  scope.Summary
	cost     int                   // in the ledger
	link     linked.Link[Exchange] // among its socket's unsettled ones
}

// EndingFault is the worst finding about how a connect ended.
type EndingFault uint8

// The faults, in order.
const (
	EndingFaultless EndingFault = iota
	EndingSuspect
	EndingBroken
)

// reading is how much of a scope's request was read.
type reading uint8

const (
	unread reading = iota // so the scope may be anything
	read
)

// clues is what a scope has shown of its endpoint, while that is not known.
type clues struct {
	request  reading
	relayed  uint8 // well-formed relayed frames
	bareZero bool  // its only response is the byte 0
	stopped  bool  // the client has sent what would be an acceptor's stop
}

// Summary returns the scope's figures so far.
func (x *Exchange) Summary() *scope.Summary {
	if x.open != nil {
		return &x.open.Summary
	}
	return &x.summary
}

// Outcome returns how the scope ended or, of an open one, how it would if the capture ended now.
func (x *Exchange) Outcome() scope.Outcome {
	switch {
	case x.open == nil:
		return x.outcome
	case x.Connect != nil && x.Connect.state == refused || x.Accept != nil && x.Accept.state == held:
		return scope.Refused
	}
	return x.Socket.tracker.OutcomeOf(x.open, scope.Open)
}

// Standing returns the scope's result so far.
func (x *Exchange) Standing() model.Standing {
	switch {
	case x.Connect != nil:
		standing, _ := x.Connect.End.Standing()
		return standing
	case x.work != nil:
		return x.work.standing()
	case x.open != nil:
		return model.Standing{Result: model.Unknown}
	}
	return x.standing
}

// Daemon returns the identity that a connect asked for, or that an accept scope accepts under, or "".
func (x *Exchange) Daemon() string {
	switch {
	case x == nil:
	case x.Connect != nil:
		return x.Connect.End.Daemon().Text
	case x.AcceptScope != nil:
		return x.AcceptScope.Name.Text
	}
	return ""
}

// Halves returns the connections of an accept scope or a run, or nil.
func (x *Exchange) Halves() *Halves {
	switch {
	case x.Accept != nil:
		return &x.Accept.Halves
	case x.Run != nil:
		return &x.Run.Halves
	}
	return nil
}

// Endpoint returns the name of an endpoint that the scope's content has shown, or "".
func (x *Exchange) Endpoint() string {
	switch {
	case x.Connect != nil:
		return codec.EndpointConnect
	case x.Accept != nil || x.AcceptScope != nil && x.AcceptScope.Learned():
		return codec.EndpointAccept
	}
	return ""
}

// refuse takes a response that starts with the byte 1.
func (x *Exchange) refuse(f *Frame) *Refusal {
	earlier := x.Refusal
	x.Refusal = x.Socket.pool.readRefusal(f)
	x.charge(x.Refusal.cost() - earlier.cost())
	return x.Refusal
}

// release drops one hold on the exchange, and reports it with the last.
func (x *Exchange) release() {
	x.holds--
	if x.holds > 0 {
		return
	}
	k := x.Socket
	x.link.Leave()
	x.charge(-x.cost)
	k.observer.ScopeSettled(x)
	k.release()
}
