package reassembly

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"

	"dvsniff/reassembly/internal/decode"
)

const (
	// A flow is a copy once checkedHashes of its segments have agreed with the original's, or checkedSegments have
	// passed with no disagreement.
	checkedHashes   = 8
	checkedSegments = 64
	// hashedLength is how much of a segment's end is compared.
	hashedLength = 256
	// maxHeldBytes bounds the segments that are held for checks or as out of window. Each also counts heldOverhead.
	maxHeldBytes = 16 << 20
	heldOverhead = 128
)

// payloadHash is a digest of some of a connection's bytes.
type payloadHash struct {
	seq    uint32
	digest uint32
	length uint16
	from   uint8
}

// duplicateCheck tests whether a flow with a connection's sequence numbers has its bytes too, since scripted captures
// share numbers between sockets. It holds the flow's segments, which become a connection of their own if they differ.
type duplicateCheck struct {
	held    []heldSegment
	fitted  int           // how many of them have been compared with both of the original's sequence numbers
	pending []payloadHash // of the original, which the flow has yet to show
	agreed  int
	refuted []*connection // by this flow's earlier checks
}

type heldSegment struct {
	decode.Segment
	from int
	at   Position
}

// near reports whether another segment, in either direction, is within a window of this one by both its numbers.
func (h *heldSegment) near(from int, s *decode.Segment) bool {
	seq, ack := h.Seq, h.Ack
	if h.from != from {
		seq, ack = ack, seq
	}
	return abs(int64(int32(s.Seq-seq))) <= maxInFlight && abs(int64(int32(s.Ack-ack))) <= maxInFlight
}

// holdsNear reports whether a flow that is being checked has shown numbers like a segment's.
func (c *connection) holdsNear(from int, s *decode.Segment) bool {
	return slices.ContainsFunc(c.copies, func(v *flow) bool {
		return v.check != nil && slices.ContainsFunc(v.check.held, func(held heldSegment) bool { return held.near(from, s) })
	})
}

func (a *Assembler) copyOf(s *decode.Segment, from int, at Position) heldSegment {
	held := heldSegment{*s, from, at}
	held.Payload = bytes.Clone(s.Payload)
	a.heldBytes += heldOverhead + len(s.Payload)
	return held
}

func (a *Assembler) free(held []heldSegment) {
	for i := range held {
		a.heldBytes -= heldOverhead + len(held[i].Payload)
	}
}

// hash records a segment of new bytes for the checks under way and, if it is among the first, for later ones.
func (c *connection) hash(from int, s *decode.Segment) {
	tail := s.Payload[max(0, len(s.Payload)-hashedLength):]
	m := payloadHash{firstByte(s) + uint32(len(s.Payload)-len(tail)), uint32(xxhash.Sum64(tail)), uint16(len(tail)), uint8(from)}
	if c.hashed < checkedHashes {
		c.hashes[c.hashed] = m
		c.hashed++
	}
	for _, v := range c.copies {
		if v.check != nil && len(v.check.pending) < checkedSegments {
			v.check.pending = append(v.check.pending, m)
		}
	}
}

func (a *Assembler) startCheck(v *flow, refuted []*connection) {
	c := v.conn
	v.check = &duplicateCheck{pending: slices.Clone(c.hashes[:c.hashed]), refuted: refuted}
	c.checks++
}

func (a *Assembler) endCheck(v *flow) *duplicateCheck {
	t := v.check
	v.check = nil
	v.conn.checks--
	a.free(t.held)
	return t
}

// hold takes a segment of a flow that is being checked. If the original never shows it, the timeout adopts the flow.
func (a *Assembler) hold(v *flow, from int, s *decode.Segment, at Position) {
	held := a.copyOf(s, from, at)
	v.check.held = append(v.check.held, held)
	if c := v.conn; !c.closed && c.lacks(&held) {
		a.wait(c, latePacket)
	}
}

// lacks reports whether a held segment would tell the connection anything new.
func (c *connection) lacks(s *heldSegment) bool {
	h, peer := &c.halves[s.from], &c.halves[s.from^1]
	size := int64(len(s.Payload))
	switch {
	case s.Flags&decode.RST != 0:
		return c.reset == nil
	case !h.seen || s.Flags&decode.FIN != 0 && !h.finished || s.Flags&decode.SYN != 0 && c.settling && !h.syn:
		return true
	}
	return size > 0 && h.offset(firstByte(&s.Segment))+size > h.ordered || acknowledges(&s.Segment) && peer.offset(s.Ack) > peer.acked
}

// firstCarrier returns the packet that first showed a segment, which may be one that a duplicate check holds.
func (c *connection) firstCarrier(s *arrival) Position {
	for _, v := range c.copies {
		if v.check == nil {
			continue
		}
		for i := range v.check.held {
			if held := &v.check.held[i]; held.from == s.from && held.Seq == s.Seq && bytes.Equal(held.Payload, s.Payload) {
				return held.at
			}
		}
	}
	return s.at
}

// eachChecked calls f for each flow that is still being checked at its turn. f may end any of the checks.
func (c *connection) eachChecked(f func(v *flow)) {
	var copies [maxFlows]*flow
	for _, v := range copies[:copy(copies[:], c.copies)] {
		if v.check != nil {
			f(v)
		}
	}
}

func (a *Assembler) runChecks(c *connection) {
	c.eachChecked(func(v *flow) {
		t := v.check
		switch {
		case !t.numbersAgree(c) || !t.bytesAgree():
			a.separate(v)
		case t.agreed >= checkedHashes || len(t.held) >= checkedSegments || a.heldBytes > maxHeldBytes:
			a.adopt(v)
		}
	})
}

// numbersAgree checks the segments that came before the original had shown both its sequence numbers.
func (t *duplicateCheck) numbersAgree(c *connection) bool {
	for ; t.fitted < len(t.held) && c.halves[0].anchored && c.halves[1].anchored; t.fitted++ {
		if s := &t.held[t.fitted]; !c.accounts(s.from, &s.Segment, s.at) {
			return false
		}
	}
	return true
}

func (t *duplicateCheck) bytesAgree() bool {
	agree := true
	t.pending = slices.DeleteFunc(t.pending, func(m payloadHash) bool {
		for i := range t.held {
			s := &t.held[i]
			start := int(int32(m.seq - firstByte(&s.Segment)))
			if s.from == int(m.from) && start >= 0 && start <= len(s.Payload)-int(m.length) {
				agree = agree && uint32(xxhash.Sum64(s.Payload[start:][:m.length])) == m.digest
				t.agreed++
				return true
			}
		}
		return false
	})
	return agree
}

// concludeChecks adopts the flows that have what the connection lacks, before that is given up for lost. At the close,
// it also adopts those that have agreed as far as they have got.
func (a *Assembler) concludeChecks(c *connection, closing bool) {
	c.eachChecked(func(v *flow) {
		t := v.check
		switch {
		case !t.numbersAgree(c) || !t.bytesAgree():
			a.separate(v)
		case closing && t.agreed > len(t.pending) || slices.ContainsFunc(t.held, func(s heldSegment) bool { return c.lacks(&s) }):
			a.adopt(v)
		}
	})
}

// adopt accepts a flow as a copy of its connection.
func (a *Assembler) adopt(v *flow) {
	t, c := a.endCheck(v), v.conn
	a.announce(v)
	for i := range t.held {
		if s := &t.held[i]; !c.closed && c.lacks(s) {
			a.receive(v, s.from, &s.Segment, s.at)
		}
	}
}

// separate routes a flow's held segments again, once it has proved to be no copy of its connection.
func (a *Assembler) separate(v *flow) {
	t, c := a.endCheck(v), v.conn
	a.unlink(v)
	v.conn, c.copies = nil, slices.DeleteFunc(c.copies, func(other *flow) bool { return other == v })
	if !c.seenIn(&v.key) {
		a.table.flowCount--
	}
	if len(t.held) > 0 {
		a.restart(&v.key, v.flip, t.held, append(slices.Clip(t.refuted), c))
	}
}
