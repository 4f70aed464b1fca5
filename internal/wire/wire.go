// Package wire has the events of dissect.Events.Wire, from which scrubbed evidence is rebuilt.
package wire

import (
	"net/netip"

	"dvsniff/reassembly"
)

// Kind says what a Event is.
type Kind uint8

// The kinds of Event.
const (
	Upgrade Kind = iota // From is the dialer
	Message             // a binary message
	Loss                // any number of messages may have gone by unseen
	Close               // a Close frame, whose code is the Status
	Ping                // between two messages
	Pong                // the same
	Proxied             // a PROXY protocol header that names a client
	Refused             // an answer to an upgrade request other than 101
	TLS                 // a ClientHello, from From
	Asked               // an upgrade request, with its Path
	Secured             // the TLS handshake that From began is complete
	Alert               // From ended the TLS handshake

	// These are about the TCP stream, and come before what its bytes lead to.

	Opened
	Data  // in Head
	Gap   // of Size bytes
	Alias // in Endpoints
	Ended
)

// Event is something that a socket carried, before anything is made of it. It is lent for the length of the
// call, and it holds credentials.
type Event struct {
	Kind       Kind
	Connection uint64
	From       reassembly.Side
	// Start and At are the packets with the first and the last captured byte of a message or a Close frame.
	Start, At reassembly.Position
	Ahead     int // the bytes that Start has after the first WebSocket header

	Path   string  // of an upgrade, without the query
	Key    uint64  // a digest of its Sec-WebSocket-Key, or 0
	Intact [2]bool // by side: after the upgrade, its messages are followed from the very first

	TCP       *reassembly.Conn  // of Opened and Ended
	Endpoints [2]netip.AddrPort // of an Alias

	Status int   // of a refusal
	Alert  uint8 // the code of an alert, unless it is Sealed
	Sealed bool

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
