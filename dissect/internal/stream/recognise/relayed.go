package recognise

import (
	"net/netip"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// When a tunnel is older than the capture and its calls get no reply, its sockets carry only channel responses with
// inner requests. Those are evidence once the same ones go into the provider on one socket and come out on another.

const (
	// relayedEnough is how many such calls a socket needs.
	relayedEnough = 2
	// keptForHeld is how long a call that an undecided socket holds keeps its place in the table.
	keptForHeld = int64(time.Minute)
)

// relayedCalls has the latest calls, by their digests.
type relayedCalls [1024]relayedCall

type relayedCall struct {
	digest    uint64
	in, out   netip.AddrPort // the dialers of the sockets where it went in, and where it came out
	provider  netip.AddrPort // the listener that it went to
	outer     [codec.HeaderSize]byte
	keptUntil int64
}

// dialledOut reports whether a call that a dialer sends is on its way out of the provider, which has dialled the acceptor.
// A proxy would have passed the outer header on too.
func (c *relayedCall) dialledOut(m *websocket.Message, dialer, listener netip.AddrPort) bool {
	host := c.provider.Addr()
	return dialer.Addr() == host && c.in.Addr() != host && listener != c.provider && c.outer != [codec.HeaderSize]byte(m.Head)
}

func isRelayedCall(m *websocket.Message) bool {
	if !m.Digested || outOfStep(m) || len(m.Head) <= 2*codec.HeaderSize || codec.Type(m.Head[0]) != codec.ChannelResponse {
		return false
	}
	inner, err := codec.DecodeFrame(m.Head[codec.HeaderSize:])
	return err == nil && inner.Type == codec.Request && inner.Channel == 0
}

// Connects gives the socket's addresses, by side.
func (r *Recogniser) Connects(endpoints *[2]netip.AddrPort) { r.endpoints = endpoints }

// noteCall enters a message in the table, if it is a call. There is no table until an undecided socket has carried one.
func (r *Recogniser) noteCall(m *websocket.Message) {
	if r.pool.calls == nil && r.stage != Undecided || r.endpoints == nil || !isRelayedCall(m) {
		return
	}
	if r.pool.calls == nil {
		r.pool.calls = new(relayedCalls)
	}
	c := r.pool.calls.place(m)
	if c.digest != m.Digest {
		if r.stage != Undecided && m.At.Time < c.keptUntil {
			return
		}
		*c = relayedCall{digest: m.Digest}
	}
	if dialer, listener := r.endpoints[r.dialer], r.endpoints[r.dialer.Peer()]; m.From != r.dialer || c.dialledOut(m, dialer, listener) {
		c.out = dialer
	} else {
		c.in, c.provider, c.outer = dialer, listener, [codec.HeaderSize]byte(m.Head)
		c.out = netip.AddrPort{} // What came out earlier was a lookalike.
	}
	if r.stage == Undecided {
		c.keptUntil = m.At.Time + keptForHeld
	}
}

func (t *relayedCalls) place(m *websocket.Message) *relayedCall { return &t[m.Digest%uint64(len(t))] }

// relaysCalls returns the client, if enough of a socket's calls, held or new, have passed the provider.
func (r *Recogniser) relaysCalls(m *websocket.Message) (client reassembly.Side, shown bool) {
	if r.pool.calls == nil || r.endpoints == nil || !isRelayedCall(m) {
		return 0, false
	}
	var votes [2]int
	dialer, listener := r.endpoints[r.dialer], r.endpoints[r.dialer.Peer()]
	count := func(m *websocket.Message) {
		switch c := r.pool.calls.place(m); {
		case !m.Digested || c.digest != m.Digest || !c.in.IsValid() || !c.out.IsValid() || c.in == c.out:
		case m.From != r.dialer || c.out == dialer || c.dialledOut(m, dialer, listener):
			votes[m.From.Peer()]++
		default:
			votes[m.From]++
		}
	}
	count(m)
	for i := range r.backlog.held {
		count(&r.backlog.held[i].Message)
	}
	if client = r.dialer; votes[client.Peer()] > votes[client] {
		client = client.Peer()
	}
	contradicts := func(h held) bool {
		implied, shown := impliedClient(&h.Message)
		return shown && implied != client
	}
	return client, votes[client] >= relayedEnough && !slices.ContainsFunc(r.backlog.held, contradicts)
}
