package reassembly

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"

	"dvsniff/reassembly/internal/decode"
)

const (
	// A flow is a copy once trialMarks of its segments have agreed with the original's, or trialSegments have passed
	// with no disagreement.
	trialMarks    = 8
	trialSegments = 64
	// markLength is how much of a segment's end is compared.
	markLength = 256
	// maxHeldBytes bounds the segments that all trials and strays hold, each of which also counts heldOverhead.
	maxHeldBytes = 16 << 20
	heldOverhead = 128
)

// mark is a digest of some of a connection's bytes.
type mark struct {
	seq    uint32
	digest uint32
	length uint16
	from   uint8
}

// trial tests whether a flow that has a connection's sequence numbers has its bytes too, since scripted captures share
// numbers between sockets. It holds the flow's segments meanwhile, to be a connection of their own if they differ.
type trial struct {
	held    []heldSegment
	fitted  int    // how many of them have been compared with both of the original's sequence numbers
	pending []mark // of the original, which the flow has yet to show
	agreed  int
	refuted []*connection // by this flow's earlier trials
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

// holdsNear reports whether a flow on trial has shown numbers like a segment's.
func (c *connection) holdsNear(from int, s *decode.Segment) bool {
	return slices.ContainsFunc(c.copies, func(v *sighting) bool {
		return v.trial != nil && slices.ContainsFunc(v.trial.held, func(held heldSegment) bool { return held.near(from, s) })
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

// mark takes a segment of new bytes, for the trials under way and, if it is among the first, for those to come.
func (c *connection) mark(from int, s *decode.Segment) {
	tail := s.Payload[max(0, len(s.Payload)-markLength):]
	m := mark{firstByte(s) + uint32(len(s.Payload)-len(tail)), uint32(xxhash.Sum64(tail)), uint16(len(tail)), uint8(from)}
	if c.marked < trialMarks {
		c.marks[c.marked] = m
		c.marked++
	}
	for _, v := range c.copies {
		if v.trial != nil && len(v.trial.pending) < trialSegments {
			v.trial.pending = append(v.trial.pending, m)
		}
	}
}

func (a *Assembler) startTrial(v *sighting, refuted []*connection) {
	c := v.conn
	v.trial = &trial{pending: slices.Clone(c.marks[:c.marked]), refuted: refuted}
	c.trials++
}

func (a *Assembler) endTrial(v *sighting) *trial {
	t := v.trial
	v.trial = nil
	v.conn.trials--
	a.free(t.held)
	return t
}

// hold takes a segment of a flow on trial. If the original is not going to show it, the timeout finds that out.
func (a *Assembler) hold(v *sighting, from int, s *decode.Segment, at Position) {
	held := a.copyOf(s, from, at)
	v.trial.held = append(v.trial.held, held)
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

// firstCarrier returns the packet that first showed a segment, which may be one that a trial holds.
func (c *connection) firstCarrier(s *arrival) Position {
	for _, v := range c.copies {
		if v.trial == nil {
			continue
		}
		for i := range v.trial.held {
			if held := &v.trial.held[i]; held.from == s.from && held.Seq == s.Seq && bytes.Equal(held.Payload, s.Payload) {
				return held.at
			}
		}
	}
	return s.at
}

// onTrial calls f for each flow that is on trial at its turn. f may end any of the trials.
func (c *connection) onTrial(f func(v *sighting)) {
	var copies [maxSightings]*sighting
	for _, v := range copies[:copy(copies[:], c.copies)] {
		if v.trial != nil {
			f(v)
		}
	}
}

func (a *Assembler) examineTrials(c *connection) {
	c.onTrial(func(v *sighting) {
		t := v.trial
		switch {
		case !t.numbersAgree(c) || !t.bytesAgree():
			a.separate(v)
		case t.agreed >= trialMarks || len(t.held) >= trialSegments || a.heldBytes > maxHeldBytes:
			a.adopt(v)
		}
	})
}

// numbersAgree checks the segments that came before the original had shown both its sequence numbers.
func (t *trial) numbersAgree(c *connection) bool {
	for ; t.fitted < len(t.held) && c.halves[0].anchored && c.halves[1].anchored; t.fitted++ {
		if s := &t.held[t.fitted]; !c.accounts(s.from, &s.Segment, s.at) {
			return false
		}
	}
	return true
}

func (t *trial) bytesAgree() bool {
	agree := true
	t.pending = slices.DeleteFunc(t.pending, func(m mark) bool {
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

// concludeTrials adopts the flows that have what the connection lacks, before that is given up for lost. At the close,
// it also adopts those that have agreed as far as they have got.
func (a *Assembler) concludeTrials(c *connection, closing bool) {
	c.onTrial(func(v *sighting) {
		t := v.trial
		switch {
		case !t.numbersAgree(c) || !t.bytesAgree():
			a.separate(v)
		case closing && t.agreed > len(t.pending) || slices.ContainsFunc(t.held, func(s heldSegment) bool { return c.lacks(&s) }):
			a.adopt(v)
		}
	})
}

// adopt accepts a flow as a sighting of its connection.
func (a *Assembler) adopt(v *sighting) {
	t, c := a.endTrial(v), v.conn
	a.announce(v)
	for i := range t.held {
		if s := &t.held[i]; !c.closed && c.lacks(s) {
			a.receive(v, s.from, &s.Segment, s.at)
		}
	}
}

// separate starts a flow over, as something other than the connection that it seemed to be.
func (a *Assembler) separate(v *sighting) {
	t, c := a.endTrial(v), v.conn
	a.unlink(v)
	v.conn, c.copies = nil, slices.DeleteFunc(c.copies, func(other *sighting) bool { return other == v })
	if !c.seenIn(&v.key) {
		a.table.sightings--
	}
	if len(t.held) > 0 {
		a.restart(&v.key, v.flip, t.held, append(slices.Clip(t.refuted), c))
	}
}
