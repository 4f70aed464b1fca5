package recognise

import (
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
)

// When a tunnel is older than the capture and its calls get no reply, its sockets carry only channel responses with
// inner requests. Those are evidence once the same ones go into a listener on one socket and come out on another. The
// listener's address says nothing, since NAT may show each socket under another.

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
	dialers   [2]netip.AddrPort // of the sockets where it went in, and where it came out
	keptUntil int64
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
	c.dialers[m.From^r.dialer] = r.endpoints[r.dialer]
	if r.stage == Undecided {
		c.keptUntil = m.At.Time + keptForHeld
	}
}

func (t *relayedCalls) place(m *websocket.Message) *relayedCall { return &t[m.Digest%uint64(len(t))] }

// relaysCalls reports whether enough of a socket's calls, held or new, were also seen on another socket, going the other way.
func (r *Recogniser) relaysCalls(m *websocket.Message) bool {
	if r.pool.calls == nil || r.endpoints == nil || !isRelayedCall(m) {
		return false
	}
	count := func(m *websocket.Message) int {
		c := r.pool.calls.place(m)
		in, out := c.dialers[0], c.dialers[1]
		if m.Digested && c.digest == m.Digest && in.IsValid() && out.IsValid() && in != out {
			return 1
		}
		return 0
	}
	seen := count(m)
	for i := range r.backlog.held {
		seen += count(&r.backlog.held[i].Message)
	}
	return seen >= relayedEnough
}
