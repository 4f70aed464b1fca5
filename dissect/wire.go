package dissect

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// WireKind says what a WireEvent is.
type WireKind uint8

// The kinds of WireEvent.
const (
	WireUpgrade WireKind = iota // From is the dialer
	WireMessage                 // a binary message
	WireLoss                    // any number of messages may have gone by unseen
	WireClose                   // a Close frame
	WireProxied                 // a PROXY protocol header that names a client
	WireRefused                 // an answer to an upgrade request other than 101
	WireTLS                     // a ClientHello, from From
)

// WireEvent is something that a WebSocket carried, before anything is made of it. It is lent for the length of the
// call, and it holds credentials.
type WireEvent struct {
	Kind       WireKind
	Connection uint64
	From       reassembly.Side
	// Start and At are the packets with the first and the last captured byte of a message or a Close frame.
	Start, At reassembly.Position
	Ahead     int // the bytes that Start has after the first WebSocket header

	Path   string  // of an upgrade, without the query
	Key    uint64  // a digest of its Sec-WebSocket-Key, or 0
	Intact [2]bool // by side: after the upgrade, its messages are followed from the very first

	Status int // of a refusal

	Size int64  // inflated
	Head []byte // as much of the message as its checks need, unmasked and inflated
	// Digest is that of the inner frame, if the message may relay one and all of it was captured.
	Digest   uint64
	Digested bool
	Mask     uint32 // of its first WebSocket frame
	Masked   bool
	Cut      bool // bytes after Head are missing from the capture
	Unsized  bool // so are later fragments, and Size is a lower bound
}

// Whole reports whether Head is the entire message.
func (e *WireEvent) Whole() bool { return !e.Cut && int64(len(e.Head)) == e.Size }

// wireTap shows Events.Wire what passes from the WebSocket layer to a connection.
type wireTap struct {
	websocket.Handler
	connection uint64
	show       func(*WireEvent)
}

// tapped returns the handler that a connection's WebSocket layer reports to.
func (d *Dissector) tapped(handler websocket.Handler, connection uint64) websocket.Handler {
	if d.events.Wire == nil {
		return handler
	}
	return &wireTap{handler, connection, d.events.Wire}
}

func (t *wireTap) Proxied(client netip.AddrPort) {
	t.show(&WireEvent{Kind: WireProxied, Connection: t.connection})
	t.Handler.Proxied(client)
}

func (t *wireTap) Refused(status int, at reassembly.Position) {
	t.show(&WireEvent{Kind: WireRefused, Connection: t.connection, Status: status, At: at})
	t.Handler.Refused(status, at)
}

func (t *wireTap) TLS(client reassembly.Side) reassembly.Stream {
	t.show(&WireEvent{Kind: WireTLS, Connection: t.connection, From: client})
	return t.Handler.TLS(client)
}

func (t *wireTap) Upgraded(u websocket.Upgrade) {
	t.show(&WireEvent{Kind: WireUpgrade, Connection: t.connection, From: u.Dialer, Path: u.Path, Key: u.Key, Intact: u.Intact})
	t.Handler.Upgraded(u)
}

// Interest hashes every frame that may be relayed, whether or not it is being audited.
func (t *wireTap) Interest(from reassembly.Side, head []byte) websocket.Interest {
	interest := t.Handler.Interest(from, head)
	switch f, err := codec.DecodeFrame(head); {
	case err != nil:
	case f.Type == codec.ChannelResponse:
		interest.DigestFrom = codec.HeaderSize
	case f.Type == codec.Response && len(f.Payload) > 0 && codec.ResponseTag(f.Payload[0]) == codec.Relayed:
		const upToInnerTag = codec.HeaderSize + 1 + codec.HeaderSize + 1
		interest.DigestFrom, interest.Keep = codec.HeaderSize+1, max(interest.Keep, upToInnerTag)
	}
	return interest
}

func (t *wireTap) Message(m *websocket.Message) {
	t.show(&WireEvent{
		Kind: WireMessage, Connection: t.connection, From: m.From, Start: m.Start, Ahead: m.Ahead, At: m.At, Size: m.Size, Head: m.Head,
		Digest: m.Digest, Digested: m.Digested, Mask: m.Mask, Masked: m.Masked, Cut: m.Cut, Unsized: m.Unsized,
	})
	t.Handler.Message(m)
}

func (t *wireTap) Lost(from reassembly.Side) {
	t.show(&WireEvent{Kind: WireLoss, Connection: t.connection, From: from})
	t.Handler.Lost(from)
}

func (t *wireTap) Closing(from reassembly.Side, at reassembly.Position) {
	t.show(&WireEvent{Kind: WireClose, Connection: t.connection, From: from, Start: at, At: at})
	t.Handler.Closing(from, at)
}
