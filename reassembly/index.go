package reassembly

import (
	"slices"

	"dvsniff/reassembly/internal/decode"
)

const (
	// cellBits sets the width of a cell, which is twice maxInFlight.
	cellBits = 22
	// startSpan is how many of a stream's first bytes a flow may lack, and still be found by that stream alone.
	startSpan = 1 << 13
	// maxChance bounds the product of the two directions' distances from a connection. Unrelated ones come that close
	// less than once in 10^10 pairs.
	maxChance = 1 << 24
)

// indexKey is roughly where a stream starts, or the pair of cells that a connection's streams are in. Zero is neither.
type indexKey uint64

func startKey(seq uint32) indexKey { return 1<<32 | indexKey(seq/startSpan) }

func cellKey(seq, ack uint32) indexKey {
	seq, ack = seq>>cellBits, ack>>cellBits
	return 2<<32 | indexKey(max(seq, ack))<<16 | indexKey(min(seq, ack))
}

// listings are the keys under which a connection is in the index.
type listings [4]indexKey

const (
	senderStart = iota
	receiverStart
	firstCell
	latestCell
)

// sequenceIndex finds connections by their sequence numbers, which NAT and overlays leave alone. It is consulted once
// for each new flow.
type sequenceIndex struct{ directory }

func (x *sequenceIndex) list(c *connection, slot int, key indexKey) {
	if !slices.Contains(c.listings[:], key) {
		x.unlist(c, slot)
		c.listings[slot] = key
		x.add(key, c)
	}
}

func (x *sequenceIndex) unlist(c *connection, slot int) {
	if key := c.listings[slot]; key != 0 {
		c.listings[slot] = 0
		x.remove(key, c)
	}
}

// follow lists a connection under the cells that its streams have reached.
func (x *sequenceIndex) follow(c *connection) {
	h, peer := &c.halves[0], &c.halves[1]
	switch key := cellKey(h.sequence(h.front()), peer.sequence(peer.front())); {
	case key == c.listings[firstCell] || key == c.listings[latestCell] || !h.anchored || !peer.anchored:
	case c.listings[firstCell] == 0:
		x.list(c, firstCell, key)
	default:
		x.list(c, latestCell, key)
	}
}

// original returns the connection that the first segment of a flow seems to belong to, if any, and the half that
// sent it. One that has the sender's or the receiver's address is preferred.
func (x *sequenceIndex) original(key *flowKey, end int, s *decode.Segment, at Position, refuted []*connection) (best *connection, bestFrom int) {
	if len(refuted) >= maxSameTuple {
		return nil, 0
	}
	bestShared := -1
	consider := func(under indexKey) {
		for _, c := range x.under(under) {
			if c == nil {
				return
			}
			for from := range c.halves {
				shared := c.sharedEndpoints(key, end^from)
				if shared > bestShared && !slices.Contains(refuted, c) && c.resembles(key, end, from, s, at) {
					best, bestFrom, bestShared = c, from, shared
				}
			}
		}
	}
	consider(startKey(firstByte(s)))
	if s.Flags&decode.ACK != 0 {
		consider(startKey(s.Ack))
		consider(startKey(s.Seq - startSpan))
		consider(startKey(s.Ack - startSpan))
		for _, seq := range [...]uint32{s.Seq - maxInFlight, s.Seq + maxInFlight} {
			consider(cellKey(seq, s.Ack-maxInFlight))
			consider(cellKey(seq, s.Ack+maxInFlight))
		}
	}
	return best, bestFrom
}

func (c *connection) sharedEndpoints(key *flowKey, flip int) (shared int) {
	for i := range 2 {
		if home := &c.home.key; home.ports[i^flip] == key.ports[i] && home.addresses[i^flip] == key.addresses[i] {
			shared++
		}
	}
	return shared
}

// resembles reports whether the first segment of a flow has this connection's numbers, too closely for chance.
func (c *connection) resembles(key *flowKey, end, from int, s *decode.Segment, at Position) bool {
	if len(c.copies) >= maxFlows || c.closed && c.hashed == 0 || !c.accounts(from, s, at) {
		return false
	}
	home := &c.home.key
	own, other := c.halves[from].outside(firstByte(s)), c.halves[from^1].outside(s.Ack)
	dialer := c.first ^ from ^ end
	sameDialer := c.Handshake && home.endpoint(c.first) == key.endpoint(dialer)
	switch {
	case s.Flags&decode.ACK == 0:
		// No NAT changes only the dialer's port.
		sibling := home.addresses[from] == key.addresses[end] && home.ports[from] != key.ports[end] && home.endpoint(from^1) == key.endpoint(end^1)
		return own == 0 && !sibling
	case !c.halves[0].anchored || !c.halves[1].anchored:
		return min(own, other) == 0 || min(own, other) <= maxInFlight && (sameDialer || c.holdsNear(from, s))
	case max(own, other) > maxInFlight:
		return false
	}
	samePorts := home.ports[from] == key.ports[end] && home.ports[from^1] == key.ports[end^1]
	return sameDialer || samePorts || own*other <= maxChance
}
