package endpoint

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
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
	Exchange *Exchange
	// Omitted counts the connections that have dropped out of Connections.
	Omitted uint64

	state  acceptState
	halves map[scope.Channel]*Accepted
	byID   map[uint32]*Accepted
	closed fifo.Queue[*Accepted]
	// unstopped has the open connections that no stop has reached, so that a repeated stop costs nothing.
	unstopped linked.List[Accepted]
}

// halfState is how far one of an accepted connection's two channels has got.
type halfState uint8

const (
	unopened halfState = iota
	flowing
	finished
)

// Accepted is one announced connection. It pairs the server's half with the acceptor's by connection id.
type Accepted struct {
	Tunnel
	ID                         uint32
	Connector                  string
	Address                    netip.Addr
	Outcome                    scope.Outcome
	AnnouncedAt, TakenAt, Last reassembly.Position

	accept  *Accept
	link    linked.Link[Accepted] // among the unstopped
	serial  uint64
	opening timeline.Mark
	// By the role that opens it: the server's half carries the acceptor's frames, and the acceptor's the connector's.
	channels [2]scope.Channel
	halves   [2]halfState
	steps    Trail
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
	x.Accept = &Accept{Exchange: x, halves: map[scope.Channel]*Accepted{}, byID: map[uint32]*Accepted{}}
	k.late[s.Number].handOver(x)
	if x.AcceptScope == nil {
		x.AcceptScope = k.openAcceptScope(s.Number, s.First)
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
	half := scope.Channel{Opener: codec.Client, Number: f.Channel}
	if old := a.halves[half]; old != nil && old.halves[codec.Client] == finished {
		delete(a.halves, half)
	}
	if id, ok := codec.DecodeTake(f.Payload); ok {
		r.Meaning = Took
		if x := a.byID[id]; x != nil && x.halves[codec.Client] == unopened {
			x.TakenAt, x.Last, x.channels[codec.Client], x.halves[codec.Client] = f.At, f.At, half, flowing
			x.answer(model.Connected, f.At)
			a.halves[half], r.Tunnel = x, &x.Tunnel
		}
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
	half := scope.Channel{Opener: codec.Server, Number: f.Channel}
	if old := a.halves[half]; old != nil {
		old.end(scope.Unknown)
	}
	announcement, ok := codec.DecodeAnnouncement(f.Payload)
	if !ok {
		accept.WatchedFrom = f.At.Time // Whatever it was, it may have been an announcement.
		return
	}
	if old := a.byID[announcement.ConnectionID]; old != nil {
		old.end(scope.Unknown)
	}
	r.Meaning = Announced
	if k.pool.scopes.Full() {
		k.observer.LimitReached(TooManyAccepted, f.At)
		accept.WatchedFrom = f.At.Time
		return
	}
	k.pool.scopes.Open++
	x := &Accepted{
		ID: announcement.ConnectionID, Connector: model.Clip(announcement.Identity), Address: announcement.Address,
		AnnouncedAt: f.At, Last: f.At, accept: a, serial: f.Serial, opening: k.Losses.Mark(), steps: Trail{Client: Acceptor},
	}
	x.channels[codec.Server], x.halves[codec.Server] = half, flowing
	x.init(k, a.Exchange, &x.steps, x.opening)
	x.Accepted = x
	x.charge(k.pool.withPair(acceptedCost) + len(x.Connector))
	if accept.Shown == model.ByRelayedFrames {
		accept.Shown = model.ByAnAnnouncement
	}
	x.open(&model.TunnelEnd{
		Scope: accept.Scope, Side: model.Acceptor, Accept: accept, Asked: f.At,
		ID: x.ID, Caller: x.Connector, Address: x.Address, Mode: k.pool.modes.of(announcement.Mode),
	})
	a.byID[x.ID], a.halves[half], r.Tunnel = x, x, &x.Tunnel
	a.unstopped.Push(&x.link, x)
}

// halfFrame takes a response or a finish on either half.
func (a *Accept) halfFrame(f *Frame, r *Result) {
	opener := f.Sender.Peer()
	x := a.halves[scope.Channel{Opener: opener, Number: f.Channel}]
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

func (x *Accepted) finishHalf(f *Frame) Meaning {
	x.halves[f.Sender.Peer()] = finished
	meaning := HangUp
	switch {
	case f.Sender == codec.Server:
		meaning = ConnectionOver
		x.beginEnding(model.HalfFinished, f.At)
	case x.halves[codec.Client] != unopened:
		x.beginEnding(model.AcceptorHungUp, f.At)
	case x.Socket.Losses.Since(x.opening, codec.Client):
		x.beginEnding(model.AcceptorHungUpOrDeclined, f.At)
		x.end(scope.Unknown)
	default:
		meaning = Declined
		x.beginEnding(model.AcceptorDeclined, f.At)
		x.end(scope.Declined)
	}
	if x.halves == [2]halfState{finished, finished} {
		x.end(scope.Closed)
	}
	return meaning
}

func (x *Accepted) end(outcome scope.Outcome) {
	a, k := x.accept, x.Socket
	delete(a.byID, x.ID)
	x.link.Leave()
	for _, half := range x.channels {
		if a.halves[half] == x {
			delete(a.halves, half)
		}
	}
	k.pool.scopes.Open--
	x.Outcome = outcome
	a.closed.Push(x)
	k.pool.memory.AddList(k.pool.withPair(acceptedCost))
	x.close(outcome, reassembly.Position{})
	for limit := k.listLimit(a.closed.Len(), &x.Last); a.closed.Len() > limit; {
		a.Omitted++
		a.closed.Pop().drop()
	}
}

// drop hands a connection that has left the list to the Observer, as soon as all is known about it.
func (x *Accepted) drop() {
	if x.stage == tunnelSettled {
		x.Socket.observer.AcceptedDropped(x)
		x.forget()
	} else {
		x.stage = tunnelDropped
	}
}

func (a *Accept) open() []*Accepted {
	return slices.SortedFunc(maps.Values(a.byID), func(x, y *Accepted) int { return cmp.Compare(x.serial, y.serial) })
}

// Connections lists the latest connections that have ended, and then the open ones.
func (a *Accept) Connections() []*Accepted { return slices.Concat(a.closed.All(), a.open()) }

func (a *Accept) ended(s *tracked, outcome scope.Outcome) scope.Outcome {
	cause, at := a.Exchange.Socket.acceptEnding(s.Finish)
	a.Exchange.AcceptScope.Ended = at
	within := outcome
	if s.Phase == scope.Finished {
		within = scope.Closed
	}
	for _, x := range a.open() {
		x.beginEnding(cause, at)
		x.end(within)
	}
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
