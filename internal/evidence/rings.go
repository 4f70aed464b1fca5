package evidence

import (
	"cmp"
	"container/list"
	"slices"

	"dvsniff/reassembly"
)

const (
	openingBytes = 32 << 10 // of each connection's first packets
	// recentBytes holds a frame of the largest usual size. Until a connection is known to be Diverge, it gets less.
	recentBytes        = 4 << 20
	unknownRecentBytes = 32 << 10
	maxRingBytes       = 64 << 20  // over all connections
	maxPreservedBytes  = 128 << 20 // of the packets that are set aside at violations
)

// keptPacket is a packet with its place in the timeline.
type keptPacket struct {
	*reassembly.Packet
	serial uint64
}

// ring holds one connection's opening and its recent packets.
type ring struct {
	id                      uint64
	opening, recent         []keptPacket
	openingSize, recentSize int
	total                   int    // packets that were ever added
	preservedUpTo           uint64 // a serial
	element                 *list.Element
	diverge                 bool
}

// rings keeps packets from a source that cannot be read twice.
type rings struct {
	byID map[uint64]*ring
	// By last use. Other traffic makes room first.
	unknown, diverge list.List
	size             int
	serial           uint64
	held             fragments

	preserved      []keptPacket
	preservedSize  int
	preservedCount map[uint64]int
	// due lists the connections to preserve once the packet being analysed has been added.
	due []uint64
}

func newRings() *rings { return &rings{byID: map[uint64]*ring{}, preservedCount: map[uint64]int{}} }

func (r *rings) queueOf(c *ring) *list.List {
	if c.diverge {
		return &r.diverge
	}
	return &r.unknown
}

func (r *rings) add(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) {
	earlier := r.held.place(p, placement, assembler)
	if placement.Conn != 0 {
		c := r.byID[placement.Conn]
		if c == nil {
			c = &ring{id: placement.Conn}
			r.byID[c.id], c.element = c, r.unknown.PushBack(c)
		}
		if placement.Pinned && !c.diverge {
			r.unknown.Remove(c.element)
			c.diverge, c.element = true, r.diverge.PushBack(c)
		}
		r.queueOf(c).MoveToBack(c.element)
		for _, packet := range append(earlier, clone(p)) {
			r.push(c, packet)
		}
	}
	r.preserveDue()
	for r.size > maxRingBytes {
		r.shrink()
	}
}

func (r *rings) push(c *ring, p *reassembly.Packet) {
	r.serial++
	r.size += cost(p)
	c.total++
	if c.openingSize < openingBytes {
		c.opening, c.openingSize = append(c.opening, keptPacket{p, r.serial}), c.openingSize+cost(p)
		return
	}
	c.recent, c.recentSize = append(c.recent, keptPacket{p, r.serial}), c.recentSize+cost(p)
	if c.diverge {
		r.trim(c, recentBytes)
	} else {
		r.trim(c, unknownRecentBytes)
	}
}

func (r *rings) trim(c *ring, limit int) {
	for c.recentSize > limit && len(c.recent) > 1 {
		freed := cost(c.recent[0].Packet)
		c.recent[0] = keptPacket{}
		c.recent, c.recentSize, r.size = c.recent[1:], c.recentSize-freed, r.size-freed
	}
}

// shrink frees memory from the connection that has been quiet longest: first its recent packets, and then the rest.
func (r *rings) shrink() {
	queue := &r.unknown
	if queue.Len() <= 1 && r.diverge.Len() > 0 {
		queue = &r.diverge
	}
	c := queue.Front().Value.(*ring)
	if c.diverge && c.recentSize > unknownRecentBytes && len(c.recent) > 1 {
		r.trim(c, c.recentSize/2)
		queue.MoveToBack(c.element)
		return
	}
	r.size -= c.openingSize + c.recentSize
	queue.Remove(c.element)
	delete(r.byID, c.id)
}

// preserve sets aside what a connection's ring holds now, before the ring moves on.
func (r *rings) preserve(connection uint64) {
	if !slices.Contains(r.due, connection) {
		r.due = append(r.due, connection)
	}
}

func (r *rings) preserveDue() {
	for _, id := range r.due {
		r.setAside(id)
	}
	r.due = r.due[:0]
}

func (r *rings) setAside(id uint64) {
	c := r.byID[id]
	if c == nil {
		return
	}
	for _, packets := range [][]keptPacket{c.opening, c.recent} {
		fresh, _ := slices.BinarySearchFunc(packets, c.preservedUpTo+1, func(p keptPacket, serial uint64) int { return cmp.Compare(p.serial, serial) })
		for _, p := range packets[fresh:] {
			if r.preservedSize >= maxPreservedBytes {
				return
			}
			r.preserved, r.preservedSize, c.preservedUpTo = append(r.preserved, p), r.preservedSize+cost(p.Packet), p.serial
			r.preservedCount[id]++
		}
	}
}

// write passes on the preserved packets in order, and reports whether any of the connections' packets are missing.
func (r *rings) write(connections []uint64, write func(*reassembly.Packet) error) (excerpt bool, err error) {
	for _, id := range connections {
		r.setAside(id)
		c := r.byID[id]
		excerpt = excerpt || c == nil || r.preservedCount[id] != c.total
	}
	slices.SortFunc(r.preserved, func(a, b keptPacket) int { return cmp.Compare(a.serial, b.serial) })
	for _, p := range r.preserved {
		if err := write(p.Packet); err != nil {
			return excerpt, err
		}
	}
	return excerpt, nil
}
