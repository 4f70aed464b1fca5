package model

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// Patience is how long work must have waited for its abandonment to count as a failure.
const Patience = int64(time.Second)

// WorkKind is what sort of work was asked for.
type WorkKind uint8

// The kinds of work.
const (
	Connect WorkKind = iota
	Call             // in a tunnel, or on a daemon's own socket
	Request          // to another endpoint of a provider

	NumWorkKinds
)

// Result is what became of some work.
type Result uint8

// The results.
const (
	Pending Result = iota
	OK
	Refused
	Error
	Unserved  // a bare finish, where an answer was due
	Abandoned // its own side hung up first
	Cut       // the other side or the network ended it first
	Unknown

	NumResults
)

// Standing is a result, with the response that gave it if one did.
type Standing struct {
	Result Result
	Reply  codec.Reply
}

// StandingAfter returns the standing that a response gives.
func StandingAfter(reply codec.Reply) Standing {
	return Standing{[...]Result{codec.Success: OK, codec.Refusal: Refused, codec.Error: Error}[reply.Class()], reply}
}

// Failed reports whether work that ended so, after a wait, counts as a failure.
func (s Standing) Failed(waited int64) bool {
	switch s.Result {
	case Refused:
		return !s.Reply.Ordinary()
	case Abandoned:
		return waited >= Patience
	}
	return s.Result == Error || s.Result == Unserved || s.Result == Cut
}

// Work is a call or a request. A connect is its TunnelEnd.
type Work struct {
	Slot
	Number uint32 // its scope, on the socket or in the tunnel
	Conn   *Conn
	End    *TunnelEnd // nil on a socket
	Row    *codec.Row // nil if it is not known
	Digest uint64     // of a call's request, as in Frame
	// Answered is the first frame in reply, and Ended what made the result final. Either may be zero.
	Asked, Answered, Ended reassembly.Position
	Standing
	Kind WorkKind
	Tag  scope.Tag
	// GivenUp says that a call is no longer followed, because of a limit or a loss.
	GivenUp bool
}

var connectStandings = [...]Standing{
	Connected: {OK, codec.UnnamedSuccess}, Denied: {Refused, codec.Denied}, Missing: {Refused, codec.Missing}, OtherError: {Error, codec.ErrorReply},
}

// Standing returns the result of a connect, or of an announcement, and the packet that made it final.
func (e *TunnelEnd) Standing() (Standing, reassembly.Position) {
	switch {
	case e.Answer != Unanswered:
		return connectStandings[e.Answer], e.Answered
	case e.Cause == AcceptorDeclined:
		return connectStandings[Denied], e.CauseAt
	case e.Outcome == scope.Unserved && e.Cause == NoCause:
		return Standing{Result: Unserved}, e.Finished
	}
	result, at := e.Conn.Unanswered(e, e.Outcome)
	if result == Cut && e.Side == Connector && e.Conn.Losses.Since(e.Opening, codec.Client) {
		result = Unknown // The connector's own close may be among its lost bytes.
	}
	return Standing{Result: result}, at
}

// Unanswered returns the result of work that has had no answer, and the packet that shows it. The outcome is that of
// the work's tunnel or, if that is nil, of its own scope.
func (c *Conn) Unanswered(tunnel *TunnelEnd, outcome scope.Outcome) (Result, reassembly.Position) {
	switch {
	case outcome == scope.Unknown:
		return Unknown, reassembly.Position{}
	case tunnel != nil && (tunnel.Cause == ConnectorHungUp || tunnel.Cause == HalfFinished):
		return Abandoned, tunnel.CauseAt
	case tunnel != nil && tunnel.Cause != NoCause:
		return Cut, tunnel.CauseAt
	case tunnel != nil && scope.Seen(tunnel.Finished):
		return Cut, tunnel.Finished
	case outcome == scope.Open:
		return Pending, reassembly.Position{}
	case !c.End.Deliberate():
		return Unknown, reassembly.Position{}
	case c.End.By == codec.Client:
		return Abandoned, c.End.At
	}
	return Cut, c.End.At
}
