package reassembly

import (
	"time"

	"dvsniff/reassembly/internal/decode"
)

// reset is an RST that the receiver may have accepted. It does so only at exactly the next sequence number, and
// answers one that is merely in its window with an acknowledgement, the challenge (RFC 5961).
type reset struct {
	standing resetStanding
	from     int
	offset   int64
	sent     [2]int64 // by each half, until then
	at       Position
	clock    time.Duration
	forged   bool
}

type resetStanding uint8

const (
	// resetAccepted ends the connection, once segments in flight or captured late have had the usual time to arrive.
	resetAccepted resetStanding = iota
	// resetDoubtful is the end only if nothing follows it.
	resetDoubtful
	// resetChallenged was ignored, unless the bytes before it have merely been captured late.
	resetChallenged
)

func (c *connection) resetAccepted() bool { return c.reset != nil && c.reset.standing == resetAccepted }

func (a *Assembler) receiveReset(c *connection, from int, s *decode.Segment, at Position) {
	h, peer := &c.halves[from], &c.halves[from^1]
	if !h.anchored && !peer.anchored && s.Flags&decode.ACK != 0 {
		// As the first packet of its connection, it is all that a copy can be known by.
		h.place(s.Seq, c.settling)
		peer.place(s.Ack, c.settling)
		a.table.index.follow(c)
	}
	rightAck := s.Flags&decode.ACK != 0 && peer.covers(s.Ack)
	offset := h.sent
	if h.anchored {
		offset = h.offset(s.Seq)
	}
	refusal := c.dial == synSent && from != c.first
	if c.resetAccepted() || offset < h.clamp(min(h.acked, h.sent)) || refusal && !rightAck {
		return
	}
	if refusal {
		a.endDial(c, Refused, at)
	}
	r := &reset{from: from, offset: offset, sent: [2]int64{c.halves[0].sent, c.halves[1].sent}, at: at, clock: a.clock.now}
	r.forged = h.hops.excludes(s.HopLimit)
	// One past the last byte is where an uncaptured FIN would leave it.
	if lead := offset - h.front(); lead > 1 && (!rightAck || lead > maxUnseen) || lead < 0 && !peer.seen {
		r.standing = resetDoubtful
	}
	c.reset, c.last, c.lastClock = r, at, a.clock.now
	h.seen, h.absent = true, false
	a.review(c)
}

// reconsiderReset weighs an RST against a later segment, which has already moved the connection on.
func (a *Assembler) reconsiderReset(c *connection, s *arrival) {
	r := c.reset
	h, peer := &c.halves[r.from], &c.halves[r.from^1]
	late := a.clock.now > r.clock+reorderTimeout
	switch {
	case s.from == r.from && (s.end > max(r.offset, r.sent[r.from]) && !s.bare() || s.ack > r.sent[r.from^1] && s.ack <= peer.sent):
		c.reset = nil // Its sender has sent more, or received more.
		if r.standing == resetAccepted && s.at.Input == r.at.Input {
			c.disowned = r
		}
	case r.standing != resetAccepted && late && s.from == r.from && s.end >= h.sent:
		c.reset = nil
	case r.standing != resetAccepted && !late && h.front() == r.offset:
		r.standing = resetAccepted
	case s.from != r.from && s.ack == h.front() && s.ack < r.offset-1 && s.at.Input == r.at.Input:
		r.standing = resetChallenged
	}
}

// applyReset makes an RST that nothing has refuted the end of the connection. Its sequence number shows what was sent.
func (c *connection) applyReset() {
	r := c.reset
	if r == nil || r.standing == resetChallenged || r.standing == resetDoubtful && c.halves[0].finished && c.halves[1].finished {
		return
	}
	c.end = End{Cause: Reset, By: Side(r.from), At: r.at, Forged: r.forged}
	if first := c.disowned; first != nil && first.from != r.from {
		// The other end obeyed the first RST, and so had no socket for what came after it.
		c.end.By, c.end.At, c.end.Forged = Side(first.from), first.at, true
	}
	h := &c.halves[r.from]
	if end := h.clamp(r.offset); end > h.front() {
		h.acked, h.ackedAt = end, r.at
	}
}
