package reassembly

import "math"

const (
	noAck     = math.MinInt64
	unlimited = math.MaxInt64
)

// half is one direction of a connection. It counts in 64-bit stream offsets, so sequence numbers may wrap freely.
type half struct {
	next    int64 // the first byte not yet delivered
	ordered int64 // the first byte that gopacket has not handed back, and that is not given up
	acked   int64 // the peer has acknowledged everything before this
	sent    int64 // this side's own segments show that everything before this was sent
	fin     int64
	start   int64

	pages int // what waits in gopacket and in ready

	*halfActivity

	origin   uint32 // the sequence number of offset 0
	hops     hopRange
	anchored bool // origin is set
	syn      bool // start is the stream's first byte
	finished bool // fin is set
	seen     bool // a packet of this direction was captured
	lags     bool // its new bytes have come after they were given up
	absent   bool // none was, though it is known to have sent bytes
	withheld bool // the rest of its bytes never reached the receiver's program, so they are neither data nor a gap
}

func (h *half) offset(seq uint32) int64 {
	return h.next + int64(int32(seq-h.origin-uint32(h.next)))
}

// place is offset for a sequence number that belongs to the stream. Until the connection has settled, it moves the
// start of the stream back to the earliest byte heard of.
func (h *half) place(seq uint32, settling bool) int64 {
	if !h.anchored {
		h.origin, h.anchored = seq, true
	}
	offset := h.offset(seq)
	if settling && !h.syn && offset < h.start {
		h.start, h.next, h.ordered = offset, offset, offset
	}
	return offset
}

func (h *half) sequence(offset int64) uint32 { return h.origin + uint32(offset) }

// front returns the end of all that is known to be sent.
func (h *half) front() int64 { return max(h.sent, h.acked) }

// clamp leaves out the sequence number that the FIN takes.
func (h *half) clamp(offset int64) int64 {
	if h.finished {
		return min(offset, h.fin)
	}
	return offset
}

func (h *half) reached(offset int64) bool { return h.clamp(offset) <= h.next }

func (h *half) drained() bool { return h.finished && h.next >= h.fin }

// skipTo passes over bytes that will not be delivered.
func (h *half) skipTo(offset int64) { h.next, h.ordered = max(h.next, offset), max(h.ordered, offset) }

// head returns the earliest chunk that is ready, or nil.
func (h *half) head() *chunk {
	if len(h.ready) == 0 {
		return nil
	}
	return h.ready[0]
}
