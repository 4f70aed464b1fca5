package websocket

import (
	"encoding/binary"

	"dvsniff/reassembly"
)

// The range of close codes. Two bytes outside it may be the start of some text.
const (
	lowestCode  = 1000
	highestCode = 4999
)

// Beat is a ping or a pong.
type Beat uint8

// The beats.
const (
	Ping Beat = opPing
	Pong Beat = opPong
)

// ControlInsideFrame is met after a sender has let a ping or a pong interrupt the bytes of another frame.
var ControlInsideFrame = Obstacle{Reason: "a WebSocket ping or pong was written inside another frame, which breaks the framing for its receiver too"}

// closeCode collects the first two bytes of a Close frame.
type closeCode struct {
	awaited bool
	have    uint8
	bytes   [2]byte
	at      reassembly.Position
}

func (d *direction) startControl(at reassembly.Position) {
	f := &d.frame
	switch peer := &d.socket.sides[d.from.Peer()]; {
	case f.opcode() == opClose && f.length < 2:
		d.reportClose(0, at)
		return
	case f.opcode() == opClose:
		f.closing = closeCode{awaited: true, at: at}
		return
	case f.opcode() == opPong:
		d.pinged = 0
	case peer.pinged == 0:
		peer.pinged = at.Time
	}
	if !d.message.open {
		d.socket.handler.Heartbeat(d.from, Beat(f.opcode()), at)
	}
}

func (d *direction) readCloseCode(data []byte, at reassembly.Position) {
	c := &d.frame.closing
	if c.have += uint8(copy(c.bytes[c.have:], data)); int(c.have) < len(c.bytes) {
		return
	}
	d.frame.key.unmask(c.bytes[:], c.bytes[:])
	code := binary.BigEndian.Uint16(c.bytes[:])
	if code < lowestCode || code > highestCode {
		code = 0
	}
	d.reportClose(code, at)
}

func (d *direction) reportClose(code uint16, at reassembly.Position) {
	d.frame.closing.awaited = false
	d.socket.handler.Closing(d.from, code, at)
}

// intrudedBy reports whether a segment that comes inside this frame is exactly a ping or a pong. It may as well be
// payload, so that counts only if no valid header follows the frame.
func (f *frame) intrudedBy(segment []byte) bool {
	return len(segment) > 0 && (segment[0] == finalBit|opPing || segment[0] == finalBit|opPong) && IsControlFrame(segment)
}

// Pinged returns when one side was sent the oldest ping that it has not answered, or 0.
func (s *Socket) Pinged(side reassembly.Side) int64 { return s.sides[side].pinged }
