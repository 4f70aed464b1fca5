package stream

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// wireTap shows Options.Wire what passes from the WebSocket layer to a connection.
type wireTap struct {
	websocket.Handler
	connection  uint64
	show        func(*wire.Event)
	wantsDigest [2]bool // by side: the Handler has asked for that of the message being read
}

func (t *wireTap) Proxied(client netip.AddrPort) {
	t.show(&wire.Event{Kind: wire.Proxied, Connection: t.connection})
	t.Handler.Proxied(client)
}

func (t *wireTap) Asked(dialer reassembly.Side, host uint64, path string, at reassembly.Position) {
	t.show(&wire.Event{Kind: wire.Asked, Connection: t.connection, From: dialer, Path: path, At: at})
	t.Handler.Asked(dialer, host, path, at)
}

func (t *wireTap) Refused(status int, at reassembly.Position) {
	t.show(&wire.Event{Kind: wire.Refused, Connection: t.connection, Status: status, At: at})
	t.Handler.Refused(status, at)
}

func (t *wireTap) TLS(client reassembly.Side) reassembly.Stream {
	t.show(&wire.Event{Kind: wire.TLS, Connection: t.connection, From: client})
	return t.Handler.TLS(client)
}

func (t *wireTap) Upgraded(u websocket.Upgrade) {
	t.show(&wire.Event{Kind: wire.Upgrade, Connection: t.connection, From: u.Dialer, Path: u.Path, Key: u.Key, Intact: u.Intact})
	t.Handler.Upgraded(u)
}

// Interest hashes every frame that may be relayed, whether or not it is being audited.
func (t *wireTap) Interest(from reassembly.Side, head []byte) websocket.Interest {
	interest := t.Handler.Interest(from, head)
	t.wantsDigest[from] = interest.DigestFrom > 0
	switch f, err := codec.DecodeFrame(head); {
	case err != nil:
	case f.Type == codec.ChannelResponse:
		interest.DigestFrom = codec.HeaderSize
	case f.Type == codec.Response && len(f.Payload) > 0 && codec.ResponseTag(f.Payload[0]) == codec.Relayed:
		interest.DigestFrom = codec.HeaderSize + 1
	}
	return interest
}

func (t *wireTap) Message(m *websocket.Message) {
	t.show(&wire.Event{
		Kind: wire.Message, Connection: t.connection, From: m.From, Start: m.Start, Ahead: m.Ahead, At: m.At, Size: m.Size, Head: m.Head,
		Digest: m.Digest, Digested: m.Digested, Mask: m.Mask, Masked: m.Masked, Cut: m.Cut, Unsized: m.Unsized,
	})
	if !t.wantsDigest[m.From] {
		m.Digest, m.Digested = 0, false // The Handler gets what it would without the tap.
	}
	t.Handler.Message(m)
}

func (t *wireTap) Lost(from reassembly.Side) {
	t.show(&wire.Event{Kind: wire.Loss, Connection: t.connection, From: from})
	t.Handler.Lost(from)
}

func (t *wireTap) Closing(from reassembly.Side, code uint16, at reassembly.Position) {
	t.show(&wire.Event{Kind: wire.Close, Connection: t.connection, From: from, Start: at, At: at, Status: int(code)})
	t.Handler.Closing(from, code, at)
}

func (t *wireTap) Heartbeat(from reassembly.Side, beat websocket.Beat, at reassembly.Position) {
	kind := wire.Ping
	if beat == websocket.Pong {
		kind = wire.Pong
	}
	t.show(&wire.Event{Kind: kind, Connection: t.connection, From: from, Start: at, At: at})
	t.Handler.Heartbeat(from, beat, at)
}
