package websocket

import "math/bits"

// A payload may hold anything, including a copy of WebSocket traffic of any length. What it cannot choose is where its
// sender's writes end, and real frames end there. So framing that was found by a resync is scored at each such place, in
// bits of evidence: a frame of n bytes ends on a given byte by chance once in n times.
const (
	proofScore = 20
	// mostPerFrame keeps one long frame from being proof.
	mostPerFrame = 8
	// startScore is for a resync that ends on the first byte of a write.
	startScore = 3
	// missCost is for a write that ends inside a frame, as real ones sometimes do.
	missCost    = 2
	lowestScore = -6
	// forgivenMisses is the one write that ends the payload in which a resync began.
	forgivenMisses = 1

	// shortSegment is below any MSS in use, and usualSegment below nearly all.
	shortSegment = 500
	usualSegment = 1200
)

// doubt lasts from a successful resync until the framing has proved itself.
type doubt struct {
	active    bool
	score     int
	misses    int    // writes that did not end with a frame
	lastFrame uint64 // the size of the latest frame
}

// inStep asks for more evidence of a stream that is cut into small pieces, where a frame's end is soon hit by chance.
func (t *doubt) inStep() bool {
	return t.score > 0 && t.misses <= forgivenMisses || t.score >= proofScore/2
}

// segments has the sizes of a direction's latest two.
type segments struct{ current, previous int }

// endsWrite reports whether the current segment seems to end because its sender had no more. Offload makes segments of
// any multiple of the MSS.
func (s segments) endsWrite() bool {
	switch {
	case s.current < shortSegment:
		return s.current > 0
	case s.current >= max(s.previous, usualSegment):
		return false
	}
	divisor := s.current
	for rest := s.previous; rest > 0; {
		divisor, rest = rest, divisor%rest
	}
	return divisor < shortSegment
}

// startDoubtfulSegment scores the end of the segment before. That comes after its last frame was delivered, since the
// last look-alike of a payload does end with the write.
func (d *direction) startDoubtfulSegment(size int) {
	t := &d.doubt
	d.afterWrite, d.segments = d.segments.endsWrite(), segments{size, d.segments.current}
	switch {
	case !d.afterWrite, !t.active && d.state != resyncing:
	case !t.active:
		t.misses++
	case d.frame.underWay():
		t.score, t.misses = max(t.score-missCost, lowestScore), forgivenMisses+1
	case t.score > 0 && t.misses <= forgivenMisses && d.segments.previous < shortSegment:
		t.score += mostPerFrame // Nothing cuts this stream into small pieces, so a small one is a write for sure.
	default:
		t.score += min(bits.Len64(t.lastFrame)-1, mostPerFrame)
	}
	if t.score >= proofScore {
		d.endDoubt()
	}
}

// startDoubt follows a successful resync.
func (d *direction) startDoubt(atSegmentStart bool) {
	d.doubt.active = true
	if atSegmentStart && (d.afterWrite || d.segments.current < shortSegment) {
		d.doubt.score += startScore
	}
}

func (d *direction) endDoubt() { d.doubt, d.segments = doubt{}, segments{} }

// endDoubtfulSegment accounts for a frame that goes on past its segment. If it is not a real frame, real messages
// are being skipped as its payload.
func (d *direction) endDoubtfulSegment() {
	if d.frame.underWay() {
		d.socket.handler.Lost(d.from)
	}
}
