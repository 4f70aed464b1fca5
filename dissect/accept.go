package dissect

import (
	"cmp"
	"maps"
	"slices"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

// accept is the state of a daemons::accept scope.
type accept struct {
	*detail
	identity  string // as the provider gave it; empty if that answer was not read
	held      bool
	errorJSON []byte
	span      *acceptSpan
	// watchedFrom is when the scope's announcements were last known to be complete from.
	watchedFrom int64

	halves  map[channel]*accepted
	byID    map[uint32]*accepted
	list    fifo[*Accepted]
	omitted uint64
}

// accepted is one announced connection. It pairs the server's half with the acceptor's by connection id.
type accepted struct {
	*accept
	id     uint32
	order  uint64
	result *Accepted
	steps  trail
	tunnel *tunnel
	end    *tunnelEnd

	serverHalf, acceptorHalf channel
	announcedAt, last        reassembly.Position
	takenAt                  reassembly.Position
	lostAtAnnouncement       losses
	acceptorDone             bool
	providerDone             bool

	// The first thing on this socket that began to end it.
	endedBy Ender
	endedAt reassembly.Position
	how     string
}

func (c *conn) startAccept(s *scope) {
	d := s.detail
	d.accept = &accept{detail: d, halves: map[channel]*accepted{}, byID: map[uint32]*accepted{}, watchedFrom: s.first.Time}
	d.blind, d.trail.client, s.lenient = false, Acceptor, true
	if s.tagged {
		c.learnLayout(codec.EndpointAccept, s.tag)
	} else {
		c.protocol = codec.ProviderProtocol
	}
}

func (a *accept) serverFrame(f *frame) {
	step := &a.conn.current.step
	switch f.Type {
	case codec.Response:
		if identity, ok := codec.DecodeAccepting(f.Payload); ok && a.span == nil {
			step.meaning = accepting
			a.identity, a.daemon = identity, clip(identity)
			a.span = &acceptSpan{connection: a.conn.tcp.ID, opened: f.at}
			a.conn.d.acceptors.add(a.daemon, a.span)
		} else if len(f.Payload) > 0 && codec.ResponseTag(f.Payload[0]) == codec.Refused && a.span == nil {
			step.meaning, a.held = refusedWithError, true
			if f.whole {
				a.errorJSON = shownError(f.Payload[1:])
			}
		}
	case codec.ChannelRequest:
		if announcement, ok := codec.DecodeAnnouncement(f.Payload); ok {
			a.announce(announcement, f)
		} else {
			// Whatever it was, it may have been an announcement, and its channel is no longer an earlier one's.
			if old := a.halves[channel{codec.Server, f.Channel}]; old != nil {
				old.close(Unknown)
			}
			a.watchedFrom = f.at.Time
		}
	case codec.ChannelResponse, codec.ChannelFinish:
		if x := a.halves[channel{codec.Client, f.Channel}]; x != nil {
			x.halfFrame(f)
		}
	}
}

func (a *accept) clientFrame(f *frame) {
	if f.Type != codec.ChannelRequest {
		if x := a.halves[channel{codec.Server, f.Channel}]; x != nil {
			x.halfFrame(f)
		}
		return
	}
	half := channel{codec.Client, f.Channel}
	if old := a.halves[half]; old != nil && old.providerDone {
		delete(a.halves, half)
	}
	if id, ok := codec.DecodeTake(f.Payload); ok {
		a.conn.current.step.meaning = took
		if x := a.byID[id]; x != nil && !seen(x.takenAt) {
			x.takenAt, x.acceptorHalf, a.halves[half] = f.at, half, x
			x.enter(f)
		}
	} else if codec.IsStop(f.Payload) {
		a.conn.current.step.meaning = stop
		for _, x := range a.byID {
			x.beginEnding(ByAcceptScope, "the acceptor stopped accepting", f.at)
		}
	}
}

func (a *accept) announce(announcement codec.Announcement, f *frame) {
	c, half := a.conn, channel{codec.Server, f.Channel}
	c.current.step.meaning = announced
	for _, old := range []*accepted{a.byID[announcement.ConnectionID], a.halves[half]} {
		if old != nil && old.tunnel != nil {
			old.close(Unknown)
		}
	}
	if c.d.openScopes >= c.d.options.MaxScopes {
		c.noteOnce(LimitReached, f.at, "too many scopes were open (--max-scopes), so new accepted connections were not followed; raise the limit")
		a.watchedFrom = f.at.Time
		return
	}
	c.d.openScopes++
	x := &accepted{
		accept: a, id: announcement.ConnectionID, order: c.frames, serverHalf: half, announcedAt: f.at, lostAtAnnouncement: c.tracker.lost,
		result: &Accepted{ConnectionID: announcement.ConnectionID, Connector: clip(announcement.Identity)},
	}
	if announcement.Address.IsValid() {
		x.result.Address = announcement.Address.String()
	}
	x.steps.client = Acceptor
	x.end = c.d.matcher.addAnnouncement(x, announcement)
	x.tunnel = newTunnel(a.detail, &x.steps, codec.Server, c.tracker.lost, x.end)
	a.byID[x.id], a.halves[half] = x, x
	x.enter(f)
}

func (x *accepted) enter(f *frame) {
	x.conn.current.trail, x.last = &x.steps, f.at
}

// halfFrame takes a response or a finish on either half.
func (x *accepted) halfFrame(f *frame) {
	c := x.conn
	x.enter(f)
	excuse, lost := "", c.tracker.lost
	if lost[codec.Client] != x.lostAtAnnouncement[codec.Client] && lost[codec.Server] != x.lostAtAnnouncement[codec.Server] {
		excuse = excuseLostBoth
	}
	switch {
	case f.Type == codec.ChannelResponse && f.sender == codec.Server && x.providerDone:
		x.tunnel.carry(f, f.Payload, codec.Client, excuse, optional)
	case f.Type == codec.ChannelResponse && f.sender == codec.Server:
		x.tunnel.carry(f, f.Payload, codec.Client, excuse, tracked)
	case f.Type == codec.ChannelResponse && !seen(x.takenAt):
		// The reference provider drops these, though the specification has it hold them.
		x.tunnel.carry(f, f.Payload, codec.Server, excuse, untracked)
	case f.Type == codec.ChannelResponse && x.acceptorDone:
		x.tunnel.carry(f, f.Payload, codec.Server, excuse, optional)
	case f.Type == codec.ChannelResponse:
		x.tunnel.carry(f, f.Payload, codec.Server, excuse, tracked)
	case f.sender == codec.Server:
		c.current.step.meaning, x.providerDone = connectionOver, true
		x.beginEnding(ByConnector, "", f.at)
	case seen(x.takenAt):
		c.current.step.meaning, x.acceptorDone = hangUp, true
		x.tunnel.hangUp()
		x.beginEnding(ByAcceptor, "the acceptor hung up", f.at)
	case lost[codec.Client] != x.lostAtAnnouncement[codec.Client]:
		c.current.step.meaning = hangUp
		x.beginEnding(ByAcceptor, "the acceptor hung up or declined", f.at)
		x.close(Unknown)
	default:
		c.current.step.meaning = declined
		x.beginEnding(ByAcceptor, "the acceptor declined it", f.at)
		x.close(Declined)
	}
	if x.acceptorDone && x.providerDone {
		x.close(Closed)
	}
}

func (x *accepted) beginEnding(by Ender, how string, at reassembly.Position) {
	if x.endedBy == "" {
		x.endedBy, x.how, x.endedAt = by, how, at
	}
}

// endedFirst reports whether the acceptor's side began to end the tunnel, and did so before the connector hung up.
func (x *accepted) endedFirst(connectorHungUp reassembly.Position) bool {
	sameClock := connectorHungUp.Input == x.endedAt.Input
	return x.how != "" && (!seen(connectorHungUp) || !sameClock || x.endedAt.Time < connectorHungUp.Time)
}

func (x *accepted) close(outcome Outcome) {
	a, r := x.accept, x.result
	delete(a.byID, x.id)
	for _, half := range []channel{x.serverHalf, x.acceptorHalf} {
		if a.halves[half] == x {
			delete(a.halves, half)
		}
	}
	a.conn.d.openScopes--
	r.Outcome, r.EndedBy, r.Span = outcome, x.endedBy, a.conn.d.span(x.announcedAt, x.last)
	r.FromConnector, r.FromAcceptor = x.tunnel.traffic[codec.Client], x.tunnel.traffic[codec.Server]
	r.Calls, r.CallsOmitted = x.tunnel.close()
	x.tunnel = nil
	if a.list.push(r); a.list.len() > a.conn.d.options.MaxCalls {
		a.omitted++
		a.overflow(&Overflow{Accepted: a.list.pop()})
	}
	x.end.ended()
}

func (a *accept) ended(s *scope) {
	c, r := a.conn, a.record
	by, how, at, outcome := ByAcceptScope, "the accept scope was finished", s.finish, Closed
	if !seen(s.finish) {
		how, outcome = "", r.Outcome
		if c.socketEnded() {
			_, verb := c.socketEnder()
			how, at = "the "+string(a.trail.party(c.roleOf(c.end.By)))+" "+verb+" the accept scope's socket", c.end.At
		}
	}
	if a.span != nil {
		a.span.ended = at
	}
	for _, x := range slices.SortedFunc(maps.Values(a.byID), func(x, y *accepted) int { return cmp.Compare(x.order, y.order) }) {
		if how != "" {
			x.beginEnding(by, how, at)
		}
		x.close(outcome)
	}
	r.Endpoint, r.Error = codec.EndpointAccept, a.errorJSON
	r.Accepted, r.AcceptedOmitted = append([]*Accepted{}, a.list.all()...), a.omitted
	a.list = fifo[*Accepted]{}
	if a.held {
		r.Outcome = Refused
	}
}

func (d *detail) overflow(o *Overflow) {
	if emit := d.conn.d.events.Overflow; emit != nil {
		o.Connection, o.Scope, o.Daemon = d.conn.tcp.ID, d.number, d.daemon
		emit(o)
	}
}
