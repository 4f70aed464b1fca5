package reassembly

import "bytes"

// ordered takes a chunk from gopacket's callback. Its bytes go straight on to the Stream unless something waits.
func (a *Assembler) ordered(p *chunk, data []byte) {
	c := p.conn
	h, peer := c.ends(p.from)
	h.ordered = p.end
	switch {
	case p.stream != nil:
		p.stream.forget(p)
	case c.pages() == 0 && peer.reached(p.ack):
		a.deliver(p, data)
		return
	case c.pages() == 0 && peer.absent:
		a.gap(c, p.from^1, peer.clamp(p.ack), p.at)
		a.deliver(p, data)
		return
	default:
		a.keep(p)
	}
	p.data, h.ready = bytes.Clone(data), append(h.ready, p)
}

// keep charges the chunk that was just submitted to the queue budget, until it is delivered.
func (a *Assembler) keep(p *chunk) {
	p.conn.halves[p.from].pages += p.pages()
	a.pages += p.pages()
	a.peakPages = max(a.peakPages, a.pages)
	a.spare = newChunk()
}

func (a *Assembler) deliverHead(h *half) {
	p := h.ready[0]
	h.ready[0], h.ready = nil, h.ready[1:]
	h.pages -= p.pages()
	a.pages -= p.pages()
	a.deliver(p, p.data)
	p.conn, p.data = nil, nil // gopacket's free pages still point at the chunk
}

// drain delivers ordered chunks in causal order: each after the peer's bytes that it acknowledges, and otherwise as
// captured. Holes before due, indexed like the halves, become gaps.
func (a *Assembler) drain(c *connection, due [2]int64) {
	if c.settling {
		return
	}
	for i := range c.halves {
		h := &c.halves[i]
		a.release(h, h.clamp(due[i]))
		due[i] = max(due[i], h.ordered)
	}
	for {
		if from, ok := c.nextInOrder(); ok {
			a.deliverHead(&c.halves[from])
		} else if !a.skipHole(c, due) {
			break
		}
	}
	if a.pages == 0 && a.peakPages > keptPages {
		a.gopacket.renew()
		a.peakPages = 0
	}
}

// nextInOrder picks the half whose earliest chunk can be delivered now.
func (c *connection) nextInOrder() (from int, ok bool) {
	var heads [2]*chunk
	var free [2]bool
	for i := range c.halves {
		if p := c.halves[i].head(); p != nil && p.start == c.halves[i].next {
			heads[i], free[i] = p, c.halves[i^1].reached(p.ack)
		}
	}
	switch {
	case free[0] != free[1]:
		return index(free[1]), true
	case free[0]:
		return index(heads[1].serial < heads[0].serial), true
	case heads[0] != nil && heads[1] != nil:
		// Each acknowledges the other, so the one captured later is a retransmission with a newer acknowledgement.
		return index(heads[1].serial > heads[0].serial), true
	}
	return 0, false
}

func index(second bool) int {
	if second {
		return 1
	}
	return 0
}

// skipHole reports one gap, no longer than the next delivery needs. One hole may hide several requests, and each
// answer must come after the loss that could explain it.
func (a *Assembler) skipHole(c *connection, due [2]int64) bool {
	skip := func(from int, end int64, at Position) bool {
		h := &c.halves[from]
		end = min(h.clamp(end), due[from])
		if after := h.head(); after != nil && after.start <= end {
			end, at = after.start, after.at
		}
		skipped := end > h.next
		a.gap(c, from, end, at)
		return skipped
	}
	for i := range c.halves {
		if p := c.halves[i].head(); p != nil && skip(i^1, p.ack, p.at) {
			return true
		}
	}
	for i := range c.halves {
		h := &c.halves[i]
		p := h.head()
		switch {
		case p != nil && c.halves[i^1].reached(p.ack):
			if skip(i, p.start, p.at) {
				return true
			}
		case p == nil && c.holeIsOneLoss(i) && (h.acked > h.next+1 || h.finished):
			if skip(i, h.acked, h.ackedAt) {
				return true
			}
		}
	}
	return false
}

// holeIsOneLoss reports whether none of the peer's waiting bytes belongs amid a half's acknowledged hole. That holds too
// if they wait for a retransmission, which the half's sender had not had by the hole's end.
func (c *connection) holeIsOneLoss(from int) bool {
	h, peer := c.ends(from)
	return peer.pages == 0 || peer.head() == nil && peer.reached(peer.believable()) && h.sent >= h.acked
}

// flush gives up every hole of a connection.
func (a *Assembler) flush(c *connection) {
	c.settling = false
	a.drain(c, [2]int64{unlimited, unlimited})
	if c.pages() > 0 {
		// What is left lies beyond a FIN, which therefore was not the end.
		c.halves[0].finished, c.halves[1].finished = false, false
		a.drain(c, [2]int64{unlimited, unlimited})
	}
}

// flushIfIgnored keeps bytes that nobody will read from counting against the queue budget.
func (a *Assembler) flushIfIgnored(c *connection) {
	if c.pages() > 0 && a.ignores(c) {
		a.flush(c)
	}
}

// shed empties queues until an eighth of the budget is free.
func (a *Assembler) shed(at Position) {
	for _, c := range a.leastWorthFirst() {
		if a.pages <= a.maxPages()/8*7 {
			return
		}
		if c.settling && c.pages() > 0 {
			c.settling = false
			a.drain(c, [2]int64{noAck, noAck})
		}
		if c.pages() > 0 {
			a.limitReached(QueueLimit, c, at)
			a.flush(c)
		}
		a.review(c)
	}
}
