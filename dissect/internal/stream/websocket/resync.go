package websocket

import (
	"bytes"

	"dvsniff/reassembly"
)

const (
	// judgedBytes is how much of a message the Handler needs to give an opinion.
	judgedBytes = 9
	// probeFrames is how many frames of a candidate chain are checked.
	probeFrames = 32
	// maxCarry bounds the bytes kept from one segment to the next for a candidate that cannot be judged yet.
	maxCarry = 256
	// maxResyncFrame is far above what senders write, and far below what random bytes claim.
	maxResyncFrame = 1 << 28
)

type verdict uint8

const (
	rejected verdict = iota
	needsMore
	accepted
)

// resync looks for the start of a binary message and returns the data from there. It never holds back a complete
// message, which would put it out of order with the other direction.
func (d *direction) resync(data []byte, segmentStart bool, at reassembly.Position) []byte {
	s := d.socket
	d.anchored = false
	if segmentStart && !s.framed && classify(data) >= httpRequest {
		d.pending.reset(s.pool)
		d.state = atHead
		return data
	}
	boundary := len(d.pending)
	segment := len(data)
	if boundary > 0 {
		data = append(append([]byte(nil), d.pending...), data...)
		d.pending.reset(s.pool)
	}
	if !segmentStart {
		boundary = -1
	}
	carry := -1
	for i := d.nextCandidate(data, 0, boundary); i >= 0; i = d.nextCandidate(data, i+1, boundary) {
		switch d.probe(data[i:], i == boundary) {
		case accepted:
			if i > 0 {
				s.handler.Lost(d.from)
			}
			d.state = inFrames
			d.startDoubt(i == boundary)
			return data[i:]
		case needsMore:
			if carry < 0 && len(data)-i <= maxCarry {
				carry = i
			}
		}
	}
	if carry >= 0 {
		d.pending.extend(s.pool, data[carry:])
	}
	s.handler.Lost(d.from)
	d.tellLostContext(at)
	s.skipped += segment
	if s.pristine && !s.framed && s.skipped > foreignBytes {
		s.giveUp()
	}
	return nil
}

func (d *direction) tellLostContext(at reassembly.Position) {
	if z := &d.deflate; z.mode == brokenContext && !z.told {
		z.told = true
		d.socket.handler.Obstructed(d.from, lostContext, at)
	}
}

// nextCandidate finds the next byte that could start a binary message. On a stream that may be no WebSocket at all,
// only the cheap search for an ordinary, unfragmented message runs inside segments.
func (d *direction) nextCandidate(data []byte, from, boundary int) int {
	for i := from; i < len(data); i++ {
		if !d.socket.framed && i > boundary {
			n := bytes.IndexByte(data[i:], finalBit|opBinary)
			if n < 0 {
				break
			}
			return i + n
		}
		if data[i]&^(finalBit|compressedBit) == opBinary {
			return i
		}
	}
	return -1
}

// probe follows the frames that would start at data, as far as the segment goes, and judges their messages.
func (d *direction) probe(data []byte, aligned bool) verdict {
	s := d.socket
	var (
		h, opener header
		head      []byte
		peek      [PeekSize]byte
		open      bool
		judged    bool
		opinions  int
		first     Likelihood
		complete  = true
	)
	for frames := 0; len(data) > 0 && frames < probeFrames; frames++ {
		size := h.parse(data)
		if size == 0 {
			complete = false
			break
		}
		if !h.follows(open) || h.length > maxResyncFrame || !d.masksLike(&h, &opener, frames) {
			return rejected
		}
		payload := data[size:][:min(uint64(len(data)-size), h.length)]
		data, complete = data[size+len(payload):], uint64(len(payload)) == h.length
		if h.control() {
			continue
		}
		if h.opcode() != opContinuation {
			opener, head, judged = h, peek[:0], h.opcode() == opText || h.compressed() && opinions > 0
		}
		open = !h.final()
		if judged {
			continue
		}
		if opener.compressed() {
			head = d.inflateHead(payload, h.key, peek[:])
			if len(head) < judgedBytes {
				return rejected
			}
		} else {
			have := len(head)
			head = peek[:min(PeekSize, have+len(payload))]
			h.key.unmask(head[have:], payload)
		}
		if len(head) >= judgedBytes || complete && !open {
			likelihood := s.judge(d.from, head)
			if likelihood == Impossible {
				return rejected
			}
			judged, opinions = true, opinions+1
			if opinions == 1 {
				first = likelihood
			}
		}
	}
	switch {
	case opinions == 0:
		return needsMore
	case first == Likely, aligned, opinions > 1 && complete:
		return accepted
	}
	return rejected
}

// judge copies the head so that a probe's stack does not escape through the interface.
func (s *Socket) judge(from reassembly.Side, head []byte) Likelihood {
	s.pool.candidate = append(s.pool.candidate[:0], head...)
	return s.handler.Judge(from, s.pool.candidate)
}

// masksLike checks that the dialer masks and the listener does not, or else that a chain agrees with itself.
func (d *direction) masksLike(h, opener *header, frames int) bool {
	if s := d.socket; s.dialerKnown {
		return h.masked == (d.from == s.dialer)
	}
	return frames == 0 || h.masked == opener.masked
}

// inflateHead fills peek from a compressed message that needs no context, as far as it can.
func (d *direction) inflateHead(payload []byte, key maskKey, peek []byte) []byte {
	const enough = 512 // for the longest Huffman tables and the first symbols
	if mode := d.deflate.mode; mode != unknownTerms && mode != freshContext {
		return nil
	}
	pool := d.socket.pool
	pool.inflater.start(pool.unmask(payload[:min(len(payload), enough)], key), nil)
	head := peek[:0]
	for err := error(nil); err == nil && len(head) < len(peek); { // The input stops short on purpose.
		var content []byte
		content, err = pool.inflater.next()
		head = peek[:len(head)+copy(peek[len(head):], content)]
	}
	return head
}
