package model

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// Side is one of a tunnel's two sockets.
type Side uint8

// The sides. Each equals the inner role whose frames enter the provider there.
const (
	Connector = Side(codec.Client)
	Acceptor  = Side(codec.Server)
)

// Runner is the only side of a container's connection to the daemon that runs it. That daemon is the socket's client
// and the inner server, as an acceptor is. No TunnelEvents tell of such an end, and only its calls refer to it.
const Runner = Acceptor + 1

// Start is how much of a TunnelEnd's beginning was captured.
type Start uint8

// The starts.
const (
	FromItsRequest Start = iota // or from its announcement
	JoinedLate                  // a connect
	OneChannel                  // joined late on the acceptor's socket, where nothing ties the two directions together
)

// Answer is what became of a request or an announcement.
type Answer uint8

// The answers.
const (
	Unanswered Answer = iota
	Connected         // or, of an announcement, taken
	Denied
	Missing
	OtherError
)

// Cause is what an end's own socket shows to have begun to end it.
type Cause uint8

// The causes.
const (
	NoCause Cause = iota
	ConnectorHungUp
	AcceptorHungUp
	AcceptorDeclined
	AcceptorHungUpOrDeclined
	AcceptorStopped
	AcceptScopeFinished
	AcceptSocketEnded
	HalfFinished // by the provider, which says only that the connector's side is gone

	NumCauses
)

// ByAcceptor reports whether the acceptor left this one tunnel.
func (c Cause) ByAcceptor() bool { return c >= AcceptorHungUp && c <= AcceptorHungUpOrDeclined }

// Writer is the grammar that writes a TunnelEnd. Whoever keeps the end keeps that and its scope in memory too.
type Writer interface {
	// Settle says, after EndClosed, that the end may be reported.
	Settle()
}

// TunnelEnd is a tunnel as one socket shows it: a connect scope, or an accepted connection. Positions are zero until
// that frame was seen.
type TunnelEnd struct {
	Slot    // free once the end is settled
	Scope   uint32
	Writer  Writer
	Conn    *Conn
	Side    Side
	Start   Start
	Channel codec.Role // for OneChannel, the inner sender that it carries
	// AnsweredBy is, for the OneChannel that carries requests, the channel that alone has answered its latest calls.
	AnsweredBy *TunnelEnd

	Asks Name   // the daemon that a connect asks for, or that is the Runner
	Mode uint64 // a digest, or 0 if it was not captured
	// These are for the acceptor's side. All but the first come from the announcement.
	Accept  *AcceptScope
	Caller  string
	Address netip.Addr
	ID      uint32

	// Asked is the request or the announcement, or else the first frame. Opening marks the socket's losses then.
	Asked    reassembly.Position
	Opening  timeline.Mark
	Answered reassembly.Position
	Answer   Answer
	// Cause is the first thing on this socket that began to end it.
	Cause   Cause
	HungUp  bool // its own party has, first or not, so nothing more enters the provider here
	CauseAt reassembly.Position
	// These are set once it is over on its socket.
	Over     bool
	Outcome  scope.Outcome
	Finished reassembly.Position
}

// Announced reports whether the end's request or announcement was seen.
func (e *TunnelEnd) Announced() bool { return e.Start == FromItsRequest }

// Carries reports whether the end shows an inner party's frames.
func (e *TunnelEnd) Carries(sender codec.Role) bool {
	return e.Start != OneChannel || e.Channel == sender
}

// Enters reports whether an inner party's frames enter the provider at this end. The other's leave it here.
func (e *TunnelEnd) Enters(sender codec.Role) bool { return Side(sender) == e.Side }

// Daemon returns the identity that a connect asked for, or under which a connection was accepted.
func (e *TunnelEnd) Daemon() Name {
	if e.Side == Acceptor {
		return e.Accept.Name
	}
	return e.Asks
}

// At returns one of the end's packets.
func (e *TunnelEnd) At(at reassembly.Position) timeline.Stamp { return e.Conn.At(at) }

// MayBePeers reports whether no fact keeps a connect and an accepted connection from being one tunnel.
func MayBePeers(t *timeline.Timeline, connect, accepted *TunnelEnd) bool {
	if connect.Asks.Differs(accepted.Daemon()) {
		return false
	}
	return !connect.Announced() || !accepted.Announced() ||
		(connect.Mode == accepted.Mode || connect.Mode == 0 || accepted.Mode == 0) &&
			(InTurn(t, connect, accepted) || FollowsInFile(connect.Asked, accepted.Asked))
}

// unnoticedStep is how far a clock may be set back with nothing in TCP to show it, in nanoseconds.
const unnoticedStep = 250e6

// FollowsInFile reports whether a packet comes after another, although it is stamped a little earlier.
func FollowsInFile(first, second reassembly.Position) bool {
	early := first.Time - second.Time
	return early > 0 && early < unnoticedStep && first.Input == second.Input && first.Packet < second.Packet
}

// InTurn reports whether an announcement may have come between a connect's request and its answer.
func InTurn(t *timeline.Timeline, connect, accepted *TunnelEnd) bool {
	announced := accepted.At(accepted.Asked)
	return t.Before(announced, connect.At(connect.Asked)) != timeline.Yes &&
		(!scope.Seen(connect.Answered) || t.Before(connect.At(connect.Answered), announced) != timeline.Yes)
}

// Sight is how well a relayed frame was seen, and what the provider owes it.
type Sight uint8

// The sights.
const (
	Due      Sight = iota // it has to be forwarded
	Optional              // it may be dropped, or may not be a frame at all
	Unsized               // not even its size is known
)

// Frame is an inner frame as one socket showed it.
type Frame struct {
	At     reassembly.Position
	Size   int64
	Digest uint64 // of all of it, or 0 if part was not captured or not hashed
	Header [codec.HeaderSize]byte
	Sender codec.Role // within the tunnel
	Sight  Sight
}
