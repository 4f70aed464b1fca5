package diagnose

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// maxHeld bounds the record of work that acceptors have been slow over.
const maxHeld = 1024

// These two stand for whoever held some work, until a review asks the acceptors' sockets.
const (
	holderInSight Party = "the provider or the acceptor"
	holderUnseen  Party = "the same, where the acceptor's socket may not show it"
)

// declinerUnseen stands for an acceptor that is out of sight. Denials that go on can only be its own, since one that had
// gone would be missing.
const declinerUnseen Party = "the acceptor, unless its accept scope ended"

// heldWork is a call or an announcement that an acceptor kept for some time, whether or not it answered in the end.
type heldWork struct {
	acceptor    *acceptor
	kind        model.WorkKind
	from, until int64
}

func (e *Engine) noteHeld(a *acceptor, kind model.WorkKind, from, until int64) {
	if until-from >= slowAnswer/2 {
		if e.held.Push(heldWork{a, kind, from, until}); e.held.Len() > maxHeld {
			e.held.Pop()
		}
	}
}

// holder says who held so much work of a daemon, which may be nil: the acceptor, if it has kept half as much for as long.
func (e *Engine) holder(kind model.WorkKind, d *daemon, since, span int64, count uint64, sight Party) Party {
	var kept uint64
	for _, h := range e.held.All() {
		if h.kind == kind && h.from >= since-settle && h.until-h.from >= span && (d == nil || h.acceptor.daemon == nil || h.acceptor.daemon == d) {
			kept++
		}
	}
	switch {
	case 2*kept >= min(count, maxHeld/4):
		return Acceptor
	case sight == holderInSight:
		return Provider
	}
	return FarSide
}

// sightOf says whether the acceptor's socket would show that it held some work on a connect.
func (e *Engine) sightOf(connect *end, asked int64) Party {
	a := e.acceptorOf(connect)
	if a == nil && connect.asks != nil {
		a = e.inSight(connect, asked)
	}
	// The calls of a tunnel that is older than the capture are not followed on the acceptor's socket.
	if a == nil || !connect.Announced() || a.state == lostFromSight || a.socket.lostSince(asked, false) || a.socket.unfollowed >= asked ||
		!e.timeline.OneRecording(connect.Asked, a.opened) && !connect.timely {
		return holderUnseen
	}
	return holderInSight
}

// server names whoever answers on a socket.
func (s *Socket) server() Party {
	if s.Protocol == ToProvider {
		return Provider
	}
	return Server
}

// whoFailed returns who answered, ended or held failed work.
func (e *Engine) whoFailed(w *model.Work, x *end, on *Socket) Party {
	switch {
	case inRun(w):
		return Acceptor
	case x == nil:
		return on.server()
	case x.Side == model.Acceptor && w.Result == model.Cut:
		return x.ender()
	case x.Side == model.Acceptor, w.Kind == model.Call && w.Result != model.Cut && w.Result != model.Abandoned:
		return Acceptor
	case w.Result == model.Abandoned:
		return e.sightOf(x, w.Asked.Time)
	case w.Kind == model.Call && w.Ended == x.Finished:
		return e.whoFinished(x, w.Asked.Time)
	case w.Reply == codec.Denied:
		return e.whoDenied(x)
	case w.Result == model.Refused:
		return Nobody
	}
	return Provider
}

// whoDenied tells a decline from the end of an accept scope, which denies every connect that waits.
func (e *Engine) whoDenied(connect *end) Party {
	switch peer := e.anyPeer(connect); {
	case peer != nil && peer.Cause != model.NoCause && !peer.Cause.ByAcceptor():
	case peer != nil, connect.acceptor != nil && connect.decision == endpoint.Declined:
		return Acceptor
	case connect.asks != nil && connect.acceptor == nil && e.inSight(connect, connect.Answered.Time) == nil:
		return declinerUnseen
	}
	return Nobody
}

// ender returns who ended an accepted connection.
func (x *end) ender() Party {
	switch {
	case x.Conn.ClosedBefore(codec.Server, x.CauseAt):
	case x.Cause.ByAcceptor(), x.Cause == model.AcceptorStopped,
		x.Cause == model.AcceptScopeFinished && scope.Seen(x.Accept.Stopped), // Its announcement crossed the stop.
		x.Cause == model.AcceptSocketEnded && x.Conn.End.By == codec.Client:
		return Acceptor
	case (x.Cause == model.AcceptScopeFinished || x.Cause == model.HalfFinished) &&
		x.Conn.LostSince(codec.Client, min(x.Asked.Time, x.CauseAt.Time-model.Patience)):
		return FarSide // Its request to stop may have been lost, or be older than the capture.
	}
	return Provider
}

// whoFinished returns who made the provider finish a connect that the connector had not hung up.
func (e *Engine) whoFinished(connect *end, asked int64) Party {
	peer, a := e.anyPeer(connect), e.acceptorOf(connect)
	// What the acceptor did only after the finish cannot have caused it.
	inTime := func(did reassembly.Position) bool {
		return scope.Seen(did) && e.timeline.Before(connect.At(connect.Finished), a.Conn.At(did)) != timeline.Yes
	}
	switch {
	case peer != nil && peer.Cause != model.NoCause && peer.Start != model.OneChannel:
		if by := peer.ender(); by != Acceptor || inTime(peer.CauseAt) {
			return by
		}
		return FarSide
	case a != nil && a.state == ended && a.Ended.Time <= connect.Finished.Time+model.Patience && (a.endedBy != Acceptor || inTime(a.Stopped) || inTime(a.Ended)):
		if a.endedBy == Provider && a.manner() == (Manner{}) && a.Conn.LostSince(codec.Client, connect.Asked.Time) {
			return FarSide // Its request to stop may have been lost.
		}
		return a.endedBy
	case a != nil && (connect.hangUpUsed || inTime(e.ownHangUp(connect)) || inTime(a.Stopped)):
		return Acceptor
	case a != nil && a.hungUp >= connect.Asked.Time:
		return FarSide // Other finishes account for its hang-ups, but they may have been matched wrongly.
	case e.sightOf(connect, asked) == holderInSight && a != nil && e.timeline.OneRecording(connect.Asked, a.opened):
		return Provider
	}
	return FarSide
}

// ownHangUp returns where the acceptor hung up a tunnel that is older than the capture, unless that only answered its end.
func (e *Engine) ownHangUp(connect *end) reassembly.Position {
	requests, replies := e.peer(connect, toAcceptor), e.peer(connect, toConnector)
	if replies == nil || requests != nil && requests.Cause == model.HalfFinished && requests.CauseAt.Time < replies.hungUp.Time {
		return reassembly.Position{}
	}
	return replies.hungUp
}
