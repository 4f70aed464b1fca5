package relay

import (
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
)

// Tried says which of the checks that take both sockets had enough to go on, for one connect.
type Tried struct {
	Frames   bool // what left the provider was compared with what entered, and is the same
	Route    bool // the daemon that took it has the name that was asked for
	Turn     bool // the acceptor's taking is known to have come before the byte 0
	HalfOver bool // the provider told the acceptor that the connector's side was gone
}

func (e *end) tried(r *Report) Tried {
	// A difference may go unreported, where the two ends may not be one tunnel.
	alike := e.pair == nil || e.pair.found == 0
	t := Tried{Frames: alike && r.Legs != nil && e.counted.Audited > 0 && r.Legs[0].Matched+r.Legs[1].Matched > 0}
	peer := e.peer()
	if peer == nil || peer.TunnelEnd == nil || !peer.Announced() || peer.Answer != model.Connected || e.Answer != model.Connected {
		return t
	}
	taken, told := peer.At(peer.Answered), e.At(e.Answered)
	t.Route = e.Asks.Known() && peer.Daemon().Known() && !e.Asks.Differs(peer.Daemon())
	inOrder := taken.Input == told.Input && taken.Packet < told.Packet && taken.Time <= told.Time
	t.Turn = scope.Seen(taken.Position) && scope.Seen(told.Position) && (inOrder || e.auditor.timeline.Before(taken, told) == timeline.Yes)
	t.HalfOver = peer.Cause == model.HalfFinished
	return t
}
