package websocket

import "dvsniff/reassembly"

// frame is the progress through one WebSocket frame.
type frame struct {
	header
	partial   [maxHeaderSize]byte // a header that is split between segments
	have      int
	inPayload bool
	closing   closeCode
}

func (f *frame) underWay() bool { return f.have > 0 || f.inPayload }

var (
	// BadHeader is met where a frame should begin, and none does.
	BadHeader = Obstacle{Reason: "a WebSocket frame header is invalid, or uses an extension other than permessage-deflate"}
	hugeFrame = Obstacle{Reason: "a WebSocket frame claims more than 1 TiB", Limit: true}
)

// readFrames consumes data until it ends, the framing is lost or the Pool is interrupted, and returns the rest.
func (d *direction) readFrames(data []byte, at reassembly.Position) []byte {
	f := &d.frame
	for len(data) > 0 && d.state == inFrames && !d.socket.pool.interrupted.Load() {
		if !f.inPayload {
			size := 0
			if f.have == 0 {
				size = f.parse(data)
			}
			if size == 0 {
				data = f.joinHeader(data)
			} else if data = data[size:]; d.isWholeMessage(len(data)) {
				length := f.length
				d.readWholeMessage(data, at)
				data = data[length:]
				continue
			}
			if f.inPayload = f.have == 0; !f.inPayload || !d.startFrame(at, len(data)) {
				return data
			}
		}
		n := int(min(int64(len(data)), d.remaining))
		if !f.control() {
			d.message.At = at
			d.readPayload(data[:n], f.key)
			f.key = f.key.after(n)
		} else if f.closing.awaited {
			d.readCloseCode(data[:n], at)
		}
		data = data[n:]
		d.remaining -= int64(n)
		if d.remaining == 0 && d.state == inFrames {
			d.endFrame()
		}
	}
	return data
}

// joinHeader collects a header that is split between segments, and returns what follows it.
func (f *frame) joinHeader(data []byte) []byte {
	had := f.have
	f.have += copy(f.partial[had:], data)
	size := f.parse(f.partial[:f.have])
	if size == 0 {
		return nil
	}
	f.have = 0
	return data[size-had:]
}

func (d *direction) startFrame(at reassembly.Position, ahead int) bool {
	f := &d.frame
	if !f.follows(d.message.open) || f.length > MaxFrame || f.compressed() && d.deflate.mode == notNegotiated {
		obstacle := BadHeader
		if f.length > MaxFrame {
			obstacle = hugeFrame
		}
		if d.intruded {
			obstacle = ControlInsideFrame
		}
		if !d.doubt.active {
			d.socket.handler.Obstructed(d.from, obstacle, at)
		}
		d.lose()
		return false
	}
	d.remaining = int64(f.length)
	d.intruded = false
	switch op := f.opcode(); {
	case op == opText, op == opBinary:
		d.message.start(d.from, &f.header, at, ahead)
	case f.control() && !d.doubt.active:
		d.startControl(at)
	}
	return true
}

func (d *direction) endFrame() {
	d.frame.inPayload, d.doubt.lastFrame = false, d.frame.length+minHeaderSize
	if d.frame.final() && !d.frame.control() {
		d.endMessage()
	}
}

// skipFrames steps over a gap. The place in the stream survives if the gap ends within the current frame.
func (d *direction) skipFrames(length int64) {
	f := &d.frame
	if f.closing.awaited {
		d.reportClose(0, f.closing.at)
	}
	if !f.inPayload || length < 0 || length > d.remaining {
		if d.message.open && d.message.peeked {
			d.abandonMessage()
		}
		d.lose()
		d.segments = segments{}
		return
	}
	if d.doubt.active {
		d.segments.current += int(length) // as when the snap length cut it off
	}
	if !f.control() {
		d.message.Cut = true
		d.message.Size += length
	}
	d.remaining -= length
	if d.remaining == 0 {
		d.endFrame()
	}
	if d.doubt.active {
		d.socket.handler.Lost(d.from)
	}
}

// abandonMessage delivers a message whose end will not be seen.
func (d *direction) abandonMessage() {
	f, m := &d.frame, &d.message
	inData := f.inPayload && !f.control()
	if inData {
		m.Size += d.remaining
	}
	m.Cut, m.Unsized = true, !inData || !f.final()
	d.endMessage()
}
