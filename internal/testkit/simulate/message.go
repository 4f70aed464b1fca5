package simulate

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"time"

	"dvsniff/codec"
	"dvsniff/internal/testkit/wiretest"
)

// layout holds a build's request tags.
type layout struct {
	accept, connect string
	stat, statError string // the second is a response's
	version         string // empty if the build has no such request
}

var (
	layout18 = layout{accept: "\x11", connect: "\x12", stat: "\x05", statError: "\x01", version: "\x10"}
	layout23 = layout{accept: "\x16", connect: "\x17", stat: "\x04", statError: "\x05"}
)

// kind is what a message means to its receiver.
type kind uint8

const (
	ignored kind = iota
	upgrade
	upgraded
	auth
	versionRequest
	statRequest

	acceptRequest
	acceptStop
	acceptFinish
	announcement
	take
	acceptorHangUp // or a decline
	halfFinish

	connectRequest
	framesChannel
	connectorHangUp
	connectFinish

	entering // an inner frame on its way to the provider
	leaving
)

// message is a WebSocket message or an HTTP head, with a note of what it means.
type message struct {
	outsideScope bool // it follows the finish of its accept scope, so it is no part of a tunnel

	wire   []byte
	end    int // the stream offset after it
	kind   kind
	scope  uint32
	tunnel *tunnel
	inner  *innerFrame
	answer []byte // to an upgrade
	asks   *Work
	reply  reply // to the work of its scope
}

// innerFrame is a frame of the daemon protocol.
type innerFrame struct {
	bytes     string
	tunnel    *tunnel // whose end sent it; nil if the provider made it up
	direction Direction
	index     int // among the frames of its tunnel and direction
	call      int
	finish    bool
	reply     reply // to its call
	unique    bool  // no other tunnel carries these bytes
	sentAt    time.Duration
	planting  *planting // set if the provider tampered with it
}

var success = message{reply: reply{outcome: OK}}

const junk = "junk"

// The first bytes of WebSocket frames.
const (
	binaryFrame = 0x82
	closeFrame  = 0x88
	pongFrame   = 0x8a
)

func (e *tcpEnd) sendWebSocket(first byte, payload string, note message) {
	note.wire = wiretest.AppendWebSocket(make([]byte, 0, len(payload)+8), e.side, first, e.rng.Uint32(), []byte(payload))
	e.write(note)
}

// send writes a Diverge frame.
func (e *tcpEnd) send(frameType codec.Type, scope, channel uint32, payload string, note message) {
	if note.scope = scope; frameType == codec.Finish {
		note.reply = reply{outcome: Unserved}
	}
	switch s := e.link.socket; {
	case !e.open():
	case e == s.client:
		s.observe(atCaller, &note)
	default:
		s.observe(atProvider, &note)
	}
	e.sendWebSocket(binaryFrame, wiretest.Frame(frameType, scope, channel, payload), note)
}

func (e *tcpEnd) sendUpgrade() {
	key := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, e.rng.Uint64()), e.rng.Uint64()))
	digest := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	const upgrading = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
	e.write(message{
		kind:   upgrade,
		wire:   fmt.Appendf(nil, "GET / HTTP/1.1\r\nHost: provider.example\r\n%sSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n", upgrading, key),
		answer: fmt.Appendf(nil, "HTTP/1.1 101 Switching Protocols\r\n%sSec-WebSocket-Accept: %s\r\n\r\n", upgrading, base64.StdEncoding.EncodeToString(digest[:])),
	})
}

func (e *tcpEnd) sendAuth(identity string) {
	e.send(codec.Auth, 0, 0, "\x00"+wiretest.Secret+"-"+identity, message{kind: auth})
}

// drop ends a socket in one of the three usual ways.
func (e *tcpEnd) drop() {
	if !e.open() {
		return
	}
	switch e.rng.IntN(3) {
	case 0:
		e.reset()
	case 1:
		e.sendWebSocket(closeFrame, "\x03\xe8", message{})
		e.close()
	default:
		e.close()
	}
	e.onEnd()
}

func errorPayload(errorKind string) string { return "\x01" + `{"kind":"` + errorKind + `"}` }
