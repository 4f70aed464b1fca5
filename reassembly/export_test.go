package reassembly

import "slices"

func (a *Assembler) QueuedSegments() int { return a.pages }

// GopacketPages returns gopacket's own account of its pages.
func (a *Assembler) GopacketPages() string { return a.sorter.assembler.Dump() }

// LongestLane returns the most segments that any one gopacket stream has queued.
func (a *Assembler) LongestLane() (pieces int) {
	for _, c := range a.table.sorted(byAge) {
		for _, h := range c.halves {
			for _, l := range h.lanes {
				pieces = max(pieces, l.pieces)
			}
		}
	}
	return pieces
}

// LeakedBytes returns what trials and strays are charged for, less what they hold.
func (a *Assembler) LeakedBytes() int {
	leaked := a.heldBytes
	for _, v := range a.table.flows {
		for ; v != nil; v = v.rival {
			held := v.strays
			if v.trial != nil {
				held = slices.Concat(held, v.trial.held)
			}
			for _, s := range held {
				leaked -= heldOverhead + len(s.Payload)
			}
		}
	}
	return leaked
}
