package reassembly

func (a *Assembler) QueuedSegments() int { return a.sorter.pages }
