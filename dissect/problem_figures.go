package dissect

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// lastUntilEnd extends what is open or cut to the end of its socket or of the capture. It returns the idle time that
// this adds, if any applies, and the time of the end.
func (c *conn) lastUntilEnd(span *Span, outcome Outcome, first, last reassembly.Position) (idle *Millis, until int64) {
	if outcome != Open && outcome != Cut {
		return nil, last.Time
	}
	until = max(c.horizon(), last.Time)
	span.Duration = elapsed(first.Time, until)
	return new(elapsed(last.Time, until)), until
}

// timeScope adds to a scope's record how long it waited. It returns the time up to which the scope lasted.
func (c *conn) timeScope(r *Scope, x *endpoint.Exchange) (until int64) {
	s := x.Summary()
	r.Idle, until = c.lastUntilEnd(&r.Span, r.Outcome, s.First, s.Last)
	r.Problems, r.Failed = c.problemIDs(x), x.Standing().Failed(until-s.First.Time)
	if x.Connect == nil {
		if x.Accept == nil && x.AcceptScope == nil && s.Responses > 0 {
			if s.LastTag.Byte < ' ' { // Some endpoints answer with text, and no tag before it.
				r.LastResponseTag = tagOf(s.LastTag)
			}
			if s.Origin == scope.Requested {
				r.TimeToFirstResponse = new(elapsed(s.First.Time, s.FirstResponse))
			}
		}
	}
	return until
}

// timeTunnel adds to a connect's record whom it and its calls waited for.
func (c *conn) timeTunnel(r *Scope, t *endpoint.Tunnel, until int64) {
	c.ageCalls(r.Calls, t, until)
	if peer := c.d.peer(t.End); peer != nil && peer.Announced() && t.End.Announced() {
		far := endpoint.TunnelOf(peer)
		r.Split = splitConnect(t.End, peer, until)
		splitCalls(r.Calls, t, far)
	}
}

func (c *conn) timeAccepted(r *Accepted, x *endpoint.Accepted) {
	var until int64
	r.Idle, until = c.lastUntilEnd(&r.Span, r.Outcome, x.AnnouncedAt, x.Last)
	c.ageCalls(r.Calls, &x.Tunnel, until)
}

func (c *conn) ageCalls(calls []Call, t *endpoint.Tunnel, until int64) {
	if !slices.ContainsFunc(calls, func(call Call) bool { return !call.Finished }) {
		return
	}
	for i, call := range t.Calls() {
		if !call.Finished && call.Origin == scope.Requested {
			calls[i].Age, calls[i].Failed = new(elapsed(call.First.Time, until)), call.Failed(until-call.First.Time)
		}
	}
}

// stages divides a wait among those who hold it in turn, and keeps apart what full sockets and the network add.
type stages struct {
	blocked, network time.Duration
	// backwards is set if a stage ends before it begins, as it may on two clocks.
	backwards bool
}

// next returns the length of a stage, in which something goes from one socket to another. Either may be nil.
func (s *stages) next(from, to *diagnose.Socket, start, end int64) Millis {
	blocked := diagnose.Blocked(from, to, start, end)
	network := diagnose.InTransit(from, to, start, end)
	s.blocked, s.network = s.blocked+blocked, s.network+network
	s.backwards = s.backwards || end < start
	return MillisOf(time.Duration(end-start) - blocked - network)
}

func splitConnect(connect, accepted *model.TunnelEnd, until int64) *ConnectSplit {
	near, far := socketOf(connect), socketOf(accepted)
	answered, decided := cmp.Or(connect.Answered.Time, connect.Finished.Time, until), accepted.Answered
	if accepted.Outcome == scope.Declined {
		decided = accepted.CauseAt
	}
	var s stages
	split := &ConnectSplit{
		Announcing: s.next(near, far, connect.Asked.Time, accepted.Asked.Time),
		Deciding:   s.next(far, far, accepted.Asked.Time, cmp.Or(decided.Time, answered)),
	}
	if scope.Seen(decided) {
		split.Answering = new(s.next(far, near, decided.Time, answered))
	}
	split.Blocked, split.Network = MillisOf(s.blocked), MillisOf(s.network)
	if s.backwards {
		return nil
	}
	return split
}

// splitCalls finds each call on the acceptor's socket, by its number and within its time.
func splitCalls(records []Call, connect, accepted *endpoint.Tunnel) {
	if len(records) == 0 {
		return
	}
	near, far, theirs := socketOf(connect.End), socketOf(accepted.End), accepted.Calls()
	for i, call := range connect.Calls() {
		j := slices.IndexFunc(theirs, func(other endpoint.Call) bool {
			return other.Number == call.Number && other.First.Time >= call.First.Time
		})
		if j < 0 {
			continue
		}
		twin := theirs[j]
		if j == 0 {
			theirs = theirs[1:]
		}
		if call.Origin != scope.Requested || twin.Origin != scope.Requested || call.Responses == 0 || twin.Responses == 0 {
			continue
		}
		var s stages
		split := CallSplit{
			ToAcceptor:  s.next(near, far, call.First.Time, twin.First.Time),
			Acceptor:    s.next(far, far, twin.First.Time, twin.FirstResponse),
			ToConnector: s.next(far, near, twin.FirstResponse, call.FirstResponse),
		}
		split.Blocked, split.Network = MillisOf(s.blocked), MillisOf(s.network)
		if !s.backwards {
			records[i].Split = new(split)
		}
	}
}
