package reassembly

import (
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// maxInFlight is how far apart two views of one stream may be at one moment.
	maxInFlight = 1 << 21
	// maxJump is how far a stream may leap ahead at once, and bytesPerNanosecond how fast it may run while unseen.
	maxJump            = 1 << 24
	bytesPerNanosecond = 12 // 100 Gbit/s
	// maxBehind is how far behind the delivered bytes a retransmission or a late copy can be.
	maxBehind = 1 << 28
	// maxUnseen is how many bytes a single packet is believed to have passed over.
	maxUnseen = 1 << 16
)

func abs(n int64) int64 { return max(n, -n) }

func acknowledges(s *decode.Segment) bool { return s.Flags&(decode.ACK|decode.RST) == decode.ACK }

// firstByte returns the sequence number of a segment's payload.
func firstByte(s *decode.Segment) uint32 {
	if s.Flags&decode.SYN != 0 {
		return s.Seq + 1
	}
	return s.Seq
}

// accounts reports whether a segment can be one of this connection's, or a copy of one.
func (c *connection) accounts(from int, s *decode.Segment, at Position) bool {
	switch {
	case s.Flags&decode.SYN != 0:
		return c.ownsSYN(from, s, at)
	case !c.closed:
		return c.fits(from, s, at)
	}
	size := int64(len(s.Payload) + s.Missing)
	if size == 0 || s.Flags&decode.RST != 0 || c.outlivesReset(from, s, at) {
		return true
	}
	h := &c.halves[from]
	return c.fits(from, s, at) && h.offset(s.Seq)+size <= h.front() && withinCopyWindow(c.last, at)
}

func withinCopyWindow(original, at Position) bool {
	return time.Duration(abs(at.Time-original.Time)) <= copyWindow
}

// fits reports whether a segment's numbers lie where this connection has been, or can have got to by now.
func (c *connection) fits(from int, s *decode.Segment, at Position) bool {
	ahead, ok := c.halves[from].lead(s.Seq)
	var ackAhead int64
	if ok && acknowledges(s) {
		ackAhead, ok = c.halves[from^1].lead(s.Ack)
	}
	if !ok || max(ahead, ackAhead) <= maxJump {
		return ok
	}
	// After a handshake, other sequence numbers would have shown in a SYN or an acknowledgement before any data.
	reach := maxJump + min(max(0, at.Time-c.last.Time), int64(time.Second))*bytesPerNanosecond
	return ackAhead <= reach && (ahead <= reach || c.Handshake)
}

// lead returns how far seq is ahead of all that is known to be sent, and whether it can belong to the stream at all.
// A keep-alive lies one byte before the next.
func (h *half) lead(seq uint32) (int64, bool) {
	if !h.anchored {
		return 0, true
	}
	offset, earliest := h.offset(seq), h.start-maxJump
	if h.syn {
		earliest = h.start - 1
	}
	return offset - h.front(), offset >= max(earliest, h.next-maxBehind)
}

// ownsSYN tells a late or repeated SYN from that of another connection.
func (c *connection) ownsSYN(from int, s *decode.Segment, at Position) bool {
	h, peer := &c.halves[from], &c.halves[from^1]
	return withinCopyWindow(c.Start, at) && h.startsAt(s.Seq+1) && (!acknowledges(s) || peer.covers(s.Ack) || peer.startsAt(s.Ack)) &&
		(h.anchored || !c.closed)
}

// startsAt reports whether seq can be that of the stream's first byte.
func (h *half) startsAt(seq uint32) bool {
	lag := h.start - h.offset(seq)
	return !h.anchored || lag == 0 || !h.syn && lag > 0 && lag <= maxInFlight
}

// outside returns how far seq lies from what has been seen of the stream.
func (h *half) outside(seq uint32) int64 {
	if !h.anchored {
		return unlimited
	}
	offset := h.offset(seq)
	return max(0, h.start-1-offset, offset-h.front()-1)
}

func (h *half) covers(seq uint32) bool { return h.outside(seq) == 0 }

// shares reports whether other starts among this stream's sequence numbers.
func (h *half) shares(other *half) bool {
	return other.anchored && h.covers(other.sequence(other.start))
}

// distance ranks a tuple's connections for a segment: the one whose streams have got closest to its numbers has the least.
func (c *connection) distance(from int, s *decode.Segment) int64 {
	distance := c.halves[from].distance(firstByte(s))
	if acknowledges(s) {
		distance += c.halves[from^1].distance(s.Ack)
	}
	if c.closed {
		distance += maxInFlight
	}
	return distance
}

func (h *half) distance(seq uint32) int64 {
	if !h.anchored {
		return maxUnseen
	}
	return abs(h.offset(seq) - h.front())
}
