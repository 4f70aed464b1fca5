package websocket

const (
	// proofPoints is how many signs of real framing end the doubt.
	proofPoints = 3
	// largeFrame is a size from which frames are not mistaken for look-alikes packed into a payload.
	largeFrame = 1024
	// shortSegment is below any MSS in use, so such a segment ends where its sender's write ended.
	shortSegment = 500
	// provenBytes is more than any payload that a look-alike could sit in.
	provenBytes = 4 << 20
)

// doubt lasts from a successful hunt until the framing has proved itself. A payload may hold anything, including a
// copy of WebSocket traffic, but its look-alikes do not keep ending exactly where the sender's writes end.
type doubt struct {
	active   bool
	points   int
	followed int // bytes since the hunt
	segment  int // the size of the current segment
	previous int
}

func (t *doubt) startSegment(size int) {
	t.previous, t.segment = t.segment, size
	t.followed += size
}

func (t *doubt) endFrame(length uint64, endsSegment bool) {
	if length >= largeFrame || endsSegment && (t.segment < shortSegment || t.segment < t.previous) {
		t.points++
	}
	t.active = t.points < proofPoints && t.followed < provenBytes
}

// endDoubtfulSegment accounts for a frame that goes on past its segment. If it is a look-alike, it is swallowing real
// messages.
func (d *direction) endDoubtfulSegment() {
	f := &d.frame
	if f.have > 0 || f.inPayload && f.length < largeFrame {
		d.doubt.points = 0
	}
	if f.have > 0 || f.inPayload {
		d.socket.handler.Lost(d.from)
	}
}
