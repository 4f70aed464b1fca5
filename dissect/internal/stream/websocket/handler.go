// Package websocket follows a TCP stream through its HTTP upgrade and splits it into WebSocket messages.
//
// It does no I/O and knows nothing of what the messages mean. Payloads stream past unless the Handler asks for them.
// After a gap it keeps its place where lengths allow, and otherwise resyncs at the next frame.
package websocket

import (
	"net/netip"

	"dvsniff/reassembly"
)

// PeekSize is how many leading bytes of every binary message are unmasked and shown to the Handler.
const PeekSize = 20

// Message is one binary message. It is lent for the length of Handler.Message.
type Message struct {
	From reassembly.Side
	At   reassembly.Position // the packet with the last of its bytes that was captured
	// Start is the packet that completed its first frame header, and Ahead how many bytes of that packet came after it.
	Start reassembly.Position
	Ahead int
	Size  int64
	// Head holds the leading bytes: PeekSize of them, or as many as Interest.Keep asked for and the capture has.
	Head   []byte
	Digest uint64
	Mask   uint32 // the key of its first frame

	Digested bool // Digest is set
	Masked   bool
	Cut      bool // bytes after Head are missing from the capture
	Unsized  bool // so are later fragments, and Size is a lower bound
	// Doubtful marks a message found by a resync, while it could still be a look-alike inside another's payload.
	Doubtful bool
	// Aligned marks a doubtful message whose framing has so far kept step with the sender's writes, if not for long.
	Aligned bool
}

// Whole reports whether Head is the entire message.
func (m *Message) Whole() bool { return !m.Cut && int64(len(m.Head)) == m.Size }

// Interest says what a Handler needs of a message beyond its first PeekSize bytes.
type Interest struct {
	Keep       int // bytes to collect in Message.Head
	DigestFrom int // if above zero, hash the message from this offset, which is at most PeekSize
}

// Likelihood is a Handler's opinion on whether some bytes start one of its messages.
type Likelihood uint8

// The degrees of Likelihood.
const (
	Impossible Likelihood = iota
	Possible
	Likely
)

// Upgrade describes the start of a WebSocket.
type Upgrade struct {
	Dialer  reassembly.Side
	Path    string  // without the query; empty when the request was not seen
	Deflate bool    // the server agreed to permessage-deflate
	Intact  [2]bool // this side's messages are followed from its very first

	Key, Accept     uint64              // digests of Sec-WebSocket-Key and Sec-WebSocket-Accept, or 0
	Client          netip.AddrPort      // what X-Forwarded-For or Forwarded claims; its port may be 0
	Asked, Answered reassembly.Position // the request and the 101; zero if not seen
}

// Obstacle is something other than a gap that keeps bytes from being read.
type Obstacle struct {
	Reason string // a clause, free of bytes from the wire
	Limit  bool   // one of the stated limits, as opposed to a property of the stream
}

// Handler consumes what a Socket finds.
type Handler interface {
	// Proxied reports the client address in a PROXY protocol header.
	Proxied(client netip.AddrPort)
	// TLS returns the layer that takes over at a ClientHello.
	TLS(client reassembly.Side) reassembly.Stream
	// Foreign says that the connection is no WebSocket and will not become one.
	Foreign()
	// Asked reports an upgrade request, with a digest of its host or 0, and its path without the query.
	Asked(dialer reassembly.Side, host uint64, path string, at reassembly.Position)
	// Refused reports the answer to an upgrade request that was not 101.
	Refused(status int, at reassembly.Position)
	// Upgraded comes at most once. A socket joined midstream delivers messages without it.
	Upgraded(u Upgrade)

	// Judge guides the search for a frame. The head has up to PeekSize bytes, and fewer than nine only if that is all.
	Judge(from reassembly.Side, head []byte) Likelihood
	// Interest is asked once for each binary message, with its first PeekSize bytes or all of a shorter one.
	Interest(from reassembly.Side, head []byte) Interest
	Message(m *Message)
	// Lost says that any number of messages from one side may have gone by unseen.
	Lost(from reassembly.Side)
	Obstructed(from reassembly.Side, o Obstacle, at reassembly.Position)
	// Closing reports a Close frame. The code is 0 if it has none, or that was not captured. Its reason is never read.
	Closing(from reassembly.Side, code uint16, at reassembly.Position)
	// Heartbeat reports a ping or a pong that comes between two messages.
	Heartbeat(from reassembly.Side, beat Beat, at reassembly.Position)
}
