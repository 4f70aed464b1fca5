package reassembly

import (
	"fmt"
	"slices"
)

func (a *Assembler) QueuedSegments() int { return a.pages }

// GopacketPages returns gopacket's own account of its pages.
func (a *Assembler) GopacketPages() string { return a.gopacket.assembler.Dump() }

// LongestQueue returns the most segments that any one gopacket stream has queued.
func (a *Assembler) LongestQueue() (chunks int) {
	for _, c := range a.table.sorted(byAge) {
		for _, h := range c.halves {
			for _, l := range h.streams {
				chunks = max(chunks, l.chunks)
			}
		}
	}
	return chunks
}

// LeakedBytes returns what duplicate checks and out-of-window segments are charged for, less what they hold.
func (a *Assembler) LeakedBytes() int {
	leaked := a.heldBytes
	for _, v := range a.table.flows {
		for ; v != nil; v = v.sameTuple {
			held := v.outOfWindow
			if v.check != nil {
				held = slices.Concat(held, v.check.held)
			}
			for _, s := range held {
				leaked -= heldOverhead + len(s.Payload)
			}
		}
	}
	return leaked
}

// Unpredicted takes a packet as Packet does, but never by header prediction.
func (a *Assembler) Unpredicted(p *Packet) Placement {
	clear(a.table.recent[:])
	return a.Packet(p)
}

// State describes the connection of the latest segment without its pointers, and says whether it is predictable.
func (a *Assembler) State() (state string, predictable bool) {
	var key flowKey
	key.fill(&a.segment)
	v := a.table.flows[key]
	if v == nil || v.conn.closed {
		return "", false
	}
	c := v.conn
	for _, h := range c.halves {
		open := *h.halfActivity
		state += fmt.Sprint(h.topSeenBy.flow == v, h.stall, h.probing != nil, h.obstacle != nil, h.full(), len(h.streams), len(h.ready))
		h.halfActivity, open.streams, open.ready, open.topSeenBy.flow = nil, nil, nil, nil
		open.first[0] = nil
		open.stall, open.closure, open.probing, open.obstacle = nil, nil, nil, nil
		state += fmt.Sprint(h, open)
	}
	return state + fmt.Sprint(c.dial, c.synAcked, c.NearFirst, c.last, c.lastClock, c.hashes, c.listings, c.loss.periods, c.inputs, c.mirrored, a.bareAcks, len(a.timers)), c.predictable
}
