package reassembly

import "dvsniff/reassembly/internal/decode"

// steady reports whether both streams are whole so far, with no sign of trouble and no end in sight. Only a segment that
// predict turns down can change that.
func (c *connection) steady() bool {
	return c.dial != synSent && (c.synAcked == 0 || c.dial != notDialling) && !c.closed && !c.settling && c.reset == nil && c.disowned == nil &&
		c.halves[0].steady() && c.halves[1].steady()
}

func (h *half) steady() bool {
	whole := h.seen && h.anchored && !h.finished && h.pages == 0 && h.next == h.sent && h.ordered == h.sent && h.top == h.sent && h.acked <= h.sent
	return whole && !h.hasUnconfirmedAck() && h.stall == nil && h.probing == nil && h.obstacle == nil && h.recovery == recovered && !h.full()
}

// predict is header prediction, as in a TCP. It takes the next segment or the bare acknowledgement of a steady connection,
// with the same effect as route, and returns that connection. It leaves any other segment alone, and returns nil.
func (a *Assembler) predict() *connection {
	s, segment, at := &a.latest, &a.segment, &a.latest.at
	v, end := a.table.findRecent(segment)
	if v == nil {
		return nil
	}
	c, from := v.conn, end^v.flip
	if !c.predictable || c.checks > 0 || v.sameTuple != nil {
		return nil
	}
	h, peer := c.ends(from)
	inFlight := int64(peer.sequence(peer.sent) - segment.Ack)
	ack := peer.sent - inFlight
	plain := segment.Flags&(decode.SYN|decode.FIN|decode.RST|decode.ACK) == decode.ACK && segment.Window > 0 && !segment.Selective && segment.Missing == 0
	if !plain || segment.Seq != h.sequence(h.sent) || ack < peer.acked || inFlight > maxInFlight {
		return nil
	}

	s.vantage.flow, s.from, s.ack = v, from, ack
	s.offset, s.end = h.sent, h.sent+int64(len(segment.Payload))
	if c.dial != notDialling {
		a.followDial(c, s)
		c.noteHandshakeAck(s)
		c.predictable = c.steady()
	}
	if at.Input != c.Start.Input {
		c.noteInput(at.Input)
	}
	bare := s.end == s.offset
	if !bare {
		a.noteNewBytes(c, s, s.end)
	}
	a.countAcknowledgement(h, peer, s, bare)
	h.noteWindowSize(segment.Window)
	h.hops.add(segment.HopLimit)
	peer.acked = ack
	if !bare && c.hashed < checkedHashes {
		a.hashIfNew(c, s)
	}
	c.last, c.lastClock = *at, a.clock.now
	if !bare {
		a.takePredicted(c, h, s)
	}
	if a.pages > 0 {
		a.limitQueues(*at)
	}
	return c
}

func (a *Assembler) takePredicted(c *connection, h *half, s *arrival) {
	h.sent = s.end
	if (s.Seq^h.sequence(s.end))>>cellBits != 0 {
		a.table.index.follow(c)
	}
	if a.ignores(c) {
		h.next, h.ordered = s.end, s.end
		return
	}
	if len(h.streams) == 1 && h.streams[0].base <= s.offset && s.end <= h.streams[0].limit {
		p := a.spare
		p.conn, p.from, p.ack, p.serial, p.at = c, s.from, s.ack, a.packets, s.at
		p.start, p.end, p.cut = s.offset, s.end, false
		a.give(h, h.streams[0], p, s.Payload, true)
	} else {
		a.submit(c, s)
	}
	if h.pages > 0 { // gopacket takes the first bytes after a gap to be early.
		a.advance(c)
		a.review(c)
		c.predictable = c.steady()
	}
}
