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
	"dvsniff/reassembly"
)

// Halves has the connections that a provider offers to its client on one scope, each as a pair of channels.
type Halves struct {
	Exchange *Exchange
	// Omitted counts the connections that have dropped out of Connections.
	Omitted uint64

	halves map[halfKey]*Accepted
	byID   map[uint32]*Accepted
	closed fifo.Queue[*Accepted]
}

// halfKey is a channel's opener and number in one word, which a map finds much quicker than a pair.
type halfKey uint64

func keyOfHalf(opener codec.Role, channel uint32) halfKey {
	return halfKey(opener)<<32 | halfKey(channel)
}

func newHalves(x *Exchange) Halves {
	return Halves{Exchange: x, halves: map[halfKey]*Accepted{}, byID: map[uint32]*Accepted{}}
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

	among   *Halves
	link    linked.Link[Accepted] // among the unstopped
	serial  uint64
	opening timeline.Mark
	// By the role that opens it: the server's half carries the acceptor's frames, and the acceptor's the connector's.
	channels [2]halfKey
	halves   [2]halfState
	steps    Trail
}

// reuse takes any channel request, since its number may have been a half's.
func (h *Halves) reuse(f *Frame) {
	half := keyOfHalf(f.Sender, f.Channel)
	switch old := h.halves[half]; {
	case old == nil:
	case f.Sender == codec.Server:
		old.end(scope.Unknown)
	case old.halves[codec.Client] == finished:
		delete(h.halves, half)
	}
}

// offer takes the channel request that opens the server's half. It returns nil if there is no room, and otherwise the
// caller has to open the tunnel.
func (h *Halves) offer(id uint32, connector string, address netip.Addr, f *Frame, r *Result) *Accepted {
	k, half := h.Exchange.Socket, keyOfHalf(codec.Server, f.Channel)
	if old := h.byID[id]; old != nil {
		old.end(scope.Unknown)
	}
	if k.pool.scopes.Full() {
		k.observer.LimitReached(TooManyAccepted, f.At)
		return nil
	}
	k.pool.scopes.Open++
	x := &Accepted{
		ID: id, Connector: connector, Address: address,
		AnnouncedAt: f.At, Last: f.At, among: h, serial: f.Serial, opening: k.Losses.Mark(), steps: Trail{Client: Acceptor},
	}
	x.channels[codec.Server], x.halves[codec.Server] = half, flowing
	x.init(k, h.Exchange, &x.steps, x.opening)
	x.Accepted = x
	x.charge(k.pool.withPair(acceptedCost) + len(x.Connector))
	h.byID[id], h.halves[half], r.Tunnel = x, x, &x.Tunnel
	return x
}

// take takes the channel request that opens the client's half, and reports whether that connection was on offer.
func (h *Halves) take(id uint32, f *Frame, r *Result) bool {
	x, half := h.byID[id], keyOfHalf(codec.Client, f.Channel)
	if x == nil || x.halves[codec.Client] != unopened {
		return false
	}
	x.TakenAt, x.Last, x.channels[codec.Client], x.halves[codec.Client] = f.At, f.At, half, flowing
	x.answer(model.Connected, f.At)
	h.halves[half], r.Tunnel = x, &x.Tunnel
	return true
}

// carrying returns the connection that a channel response or a channel finish is on, or nil.
func (h *Halves) carrying(f *Frame) *Accepted {
	return h.halves[keyOfHalf(f.Sender.Peer(), f.Channel)]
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
	h, k := x.among, x.Socket
	delete(h.byID, x.ID)
	x.link.Leave()
	for _, half := range x.channels {
		if h.halves[half] == x {
			delete(h.halves, half)
		}
	}
	k.pool.scopes.Open--
	x.Outcome = outcome
	h.closed.Push(x)
	k.pool.memory.AddList(k.pool.withPair(acceptedCost))
	x.close(outcome, reassembly.Position{})
	for limit := k.listLimit(h.closed.Len(), &x.Last); h.closed.Len() > limit; {
		h.Omitted++
		h.closed.Pop().drop()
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

func (h *Halves) open() []*Accepted {
	return slices.SortedFunc(maps.Values(h.byID), func(x, y *Accepted) int { return cmp.Compare(x.serial, y.serial) })
}

// Connections lists the latest connections that have ended, and then the open ones.
func (h *Halves) Connections() []*Accepted { return slices.Concat(h.closed.All(), h.open()) }

// endAll ends the open connections with their scope.
func (h *Halves) endAll(s *tracked, outcome scope.Outcome, cause model.Cause, at reassembly.Position) {
	if s.Phase == scope.Finished {
		outcome = scope.Closed
	}
	for _, x := range h.open() {
		x.beginEnding(cause, at)
		x.end(outcome)
	}
}
