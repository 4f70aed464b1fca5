package reassembly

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
