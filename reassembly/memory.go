package reassembly

import "dvsniff/internal/budget"

// gopacket's own types are not exported.
const (
	gopacketPage       = 2000
	gopacketStreamSize = 440 + 120 // and its entry in the pool's map
	tableEntries       = 300       // a connection's, in the flow table and the sequence index
)

var (
	connectionCost = budget.SizeOf[connection]() + budget.SizeOf[activity]() + tableEntries + 2*(budget.SizeOf[gopacketStream]()+gopacketStreamSize)
	pageCost       = gopacketPage + budget.SizeOf[chunk]()
)

// Connections and queues share Options.Memory, and neither can leave the other less than a sixteenth.
func (a *Assembler) roomBeside(others int) int {
	return max(a.options.Memory-others, a.options.Memory/16)
}

// maxConnections goes by the queues' peak, since gopacket keeps its pages until all of them are free.
func (a *Assembler) maxConnections() int {
	return min(a.options.MaxConnections, max(1, a.roomBeside(a.peakPages*pageCost)/connectionCost))
}

func (a *Assembler) maxPages() int {
	return min(a.options.MaxQueuedSegments, a.roomBeside(a.table.open*connectionCost)/pageCost)
}

func (a *Assembler) queuesFull() bool { return a.pages > 0 && a.pages > a.maxPages() }
