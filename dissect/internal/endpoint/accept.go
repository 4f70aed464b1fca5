package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/violation"
	"dvsniff/reassembly"
)

// acceptState is what the provider has answered to an accept.
type acceptState uint8

const (
	unconfirmed acceptState = iota
	accepting
	held // another scope accepts under the identity
)

// Accept is the grammar of a daemons::accept scope.
type Accept struct {
	Halves

	state acceptState
	// unstopped has the open connections that no stop has reached, so that a repeated stop costs nothing.
	unstopped linked.List[Accepted]
}

// acceptByAnswer recognises an accept scope by its answer or an announcement. Its request is a bare tag.
func acceptByAnswer(s *tracked, f *Frame) grammar {
	shown := false
	switch mayAccept := !s.Tag.Known || codec.MayBeAccept(s.Tag.Byte) && s.AfterFinish == scope.MayGoOn; {
	case f.Type == codec.ChannelRequest:
		_, shown = codec.DecodeAnnouncement(f.Payload)
	case f.Type == codec.Response && s.Responses == 0 && mayAccept:
		_, shown = codec.DecodeAccepting(f.Payload)
		shown = shown || firstErrorKind(s, f) == codec.KindHeld
	}
	if !shown {
		return nil
	}
	x := s.Data.exchange
	k := x.Socket
	x.Accept = &Accept{Halves: newHalves(x)}
	k.late[s.Number].handOver(x)
	if x.AcceptScope == nil {
		x.AcceptScope = k.openAcceptScope(s.Number, s.First)
	}
	if x.clues.stopped && !scope.Seen(x.AcceptScope.Stopped) { // The stop crossed the answer.
		x.AcceptScope.Stopped = f.At
	}
	x.charge(acceptCost)
	x.Trail.Client, s.AfterFinish = Acceptor, scope.MayGoOn
	k.learnLayout(codec.EndpointAccept, s.Tag)
	s.Data.work.Row = codec.AcceptRow()
	return x.Accept
}

func (a *Accept) serverFrame(_ *tracked, f *Frame, r *Result) {
	switch f.Type {
	case codec.Response:
		r.Meaning = a.takeAnswer(f)
	case codec.ChannelRequest:
		a.announce(f, r)
	case codec.ChannelResponse, codec.ChannelFinish:
		a.halfFrame(f, r)
	}
}

func (a *Accept) takeAnswer(f *Frame) Meaning {
	if a.state == accepting {
		return Plain
	}
	if identity, ok := codec.DecodeAccepting(f.Payload); ok {
		a.state = accepting
		a.Exchange.Socket.nameAcceptScope(a.Exchange.AcceptScope, identity, f.At)
		return Accepting
	}
	if len(f.Payload) > 0 && codec.ResponseTag(f.Payload[0]) == codec.Refused {
		a.state = held
		a.Exchange.refuse(f)
		return ToldError
	}
	return Plain
}

func (a *Accept) clientFrame(_ *tracked, f *Frame, r *Result) {
	if f.Type != codec.ChannelRequest {
		a.halfFrame(f, r)
		return
	}
	a.reuse(f)
	if id, ok := codec.DecodeTake(f.Payload); ok {
		r.Meaning = Took
		a.take(id, f, r)
		return
	}
	if !codec.IsStop(f.Payload) {
		return
	}
	if s := a.Exchange.AcceptScope; !scope.Seen(s.Stopped) {
		s.Stopped = f.At
	}
	for x := range a.unstopped.Oldest {
		x.beginEnding(model.AcceptorStopped, f.At)
		x.link.Leave()
	}
	a.Exchange.Socket.late.stop(f.Scope, f.At)
	r.Meaning = Stop
}

func (a *Accept) announce(f *Frame, r *Result) {
	k, accept := a.Exchange.Socket, a.Exchange.AcceptScope
	a.reuse(f)
	announcement, ok := codec.DecodeAnnouncement(f.Payload)
	if !ok {
		accept.WatchedFrom = f.At.Time // Whatever it was, it may have been an announcement.
		return
	}
	r.Meaning = Announced
	x := a.offer(announcement.ConnectionID, model.Clip(announcement.Identity), announcement.Address, f, r)
	if x == nil {
		accept.WatchedFrom = f.At.Time
		return
	}
	if accept.Shown == model.ByRelayedFrames {
		accept.Shown = model.ByAnAnnouncement
	}
	x.open(&model.TunnelEnd{
		Scope: accept.Scope, Side: model.Acceptor, Accept: accept, Asked: f.At,
		ID: x.ID, Caller: x.Connector, Address: x.Address, Mode: k.pool.modes.of(announcement.Mode),
	})
	a.unstopped.Push(&x.link, x)
}

// halfFrame takes a response or a finish on either half.
func (a *Accept) halfFrame(f *Frame, r *Result) {
	opener := f.Sender.Peer()
	x := a.carrying(f)
	if x == nil {
		return
	}
	x.Last = f.At
	if f.Type == codec.ChannelFinish {
		r.Meaning, r.Tunnel = x.finishHalf(f), &x.Tunnel
		return
	}
	how, downgrade := forwarded, violation.NoDowngrade
	switch {
	case x.halves[codec.Client] == unopened && !x.Socket.Losses.Since(x.opening, codec.Client):
		how = premature // The reference provider drops these, though the specification has it hold them.
	case x.halves[codec.Client] == unopened:
		how = maybePremature
	case x.halves[opener] == finished:
		how = droppable
	}
	if x.Socket.Losses.BothSince(x.opening) {
		downgrade = violation.LostBothWays
	}
	if how == maybePremature {
		x.Socket.late.overhear(f) // Its calls come on a channel whose opening was lost.
	}
	x.carry(f, f.Payload, opener, downgrade, how, r)
}

func (a *Accept) ended(s *tracked, outcome scope.Outcome) scope.Outcome {
	cause, at := a.Exchange.Socket.acceptEnding(s.Finish)
	a.Exchange.AcceptScope.Ended = at
	a.endAll(s, outcome, cause, at)
	if a.state == held {
		return scope.Refused
	}
	return outcome
}

// acceptEnding says what has ended an accept scope, given its finish if it had one.
func (k *Socket) acceptEnding(finish reassembly.Position) (model.Cause, reassembly.Position) {
	switch {
	case scope.Seen(finish):
		return model.AcceptScopeFinished, finish
	case k.End.Deliberate():
		return model.AcceptSocketEnded, k.End.At
	}
	return model.NoCause, reassembly.Position{}
}
