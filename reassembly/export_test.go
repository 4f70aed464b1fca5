package reassembly

import "slices"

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
