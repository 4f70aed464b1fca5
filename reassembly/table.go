package reassembly

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// rememberedClosed is how many closed connections stay in the table, to absorb their last ACKs and late copies.
	// As many again stay longer if the Handler read them, so that other traffic does not push those out.
	rememberedClosed = 4096
	recentBits       = 12
)

// ring keeps the latest closed connections.
type ring struct {
	slots  []*connection
	oldest int
}

// push returns the connection that has to make room, if any.
func (r *ring) push(c *connection) (old *connection) {
	if len(r.slots) < rememberedClosed {
		r.slots = append(r.slots, c)
		return nil
	}
	old, r.slots[r.oldest] = r.slots[r.oldest], c
	r.oldest = (r.oldest + 1) % rememberedClosed
	return old
}

type table struct {
	flows  map[flowKey]*flow      // the newest in each tuple
	recent [1 << recentBits]*flow // some of those, by recentSlot
	index  sequenceIndex

	closed, read ring

	flowCount, opened uint64
	open              int
	// evictAt lies above the limit while pinned connections fill nearly all of the table.
	evictAt int
}

func newTable() table {
	return table{flows: map[flowKey]*flow{}, index: sequenceIndex{newDirectory()}}
}

// recentSlot is the same for both directions.
func recentSlot(a, b *[16]byte, portA, portB uint16) uint32 {
	const golden = 0x9e3779b1
	sum := binary.BigEndian.Uint32(a[12:]) + binary.BigEndian.Uint32(b[12:])
	return (sum<<13 + sum + uint32(portA) + uint32(portB)) * golden >> (32 - recentBits)
}

func (t *table) cached(key *flowKey) **flow {
	return &t.recent[recentSlot(&key.addresses[0], &key.addresses[1], key.ports[0], key.ports[1])]
}

// findRecent returns the newest flow of a segment's tuple if that is cached, with the index of the sender in its key.
func (t *table) findRecent(s *decode.Segment) (*flow, int) {
	v := t.recent[recentSlot(&s.Src, &s.Dst, s.SrcPort, s.DstPort)]
	switch {
	case v == nil || v.key.overlay != s.Overlay:
	case s.SrcPort < s.DstPort && v.key.has(&s.Src, &s.Dst, s.SrcPort, s.DstPort):
		return v, 0
	case s.SrcPort > s.DstPort && v.key.has(&s.Dst, &s.Src, s.DstPort, s.SrcPort):
		return v, 1
	}
	return nil, 0
}

func (t *table) find(key *flowKey) *flow {
	cached := t.cached(key)
	if *cached == nil || (*cached).key != *key {
		*cached = t.flows[*key]
	}
	return *cached
}

// add enters a connection that begins with s.
func (t *table) add(c *connection, s *decode.Segment) {
	t.flowCount++
	t.opened++
	t.open++
	c.ID = t.opened
	t.index.list(c, senderStart, startKey(firstByte(s)))
	if acknowledges(s) {
		t.index.list(c, receiverStart, startKey(s.Ack))
	}
}

func (t *table) link(v *flow) {
	v.sameTuple = t.flows[v.key]
	t.flows[v.key], *t.cached(&v.key) = v, v
}

func (t *table) unlink(v *flow) {
	*t.cached(&v.key) = nil
	switch newer := t.flows[v.key]; {
	case newer != v:
		for ; newer != nil; newer = newer.sameTuple {
			if newer.sameTuple == v {
				newer.sameTuple = v.sameTuple
			}
		}
	case v.sameTuple != nil:
		t.flows[v.key] = v.sameTuple
	default:
		delete(t.flows, v.key)
	}
}

// retire keeps a closed connection for a while, and forgets the one that closed longest ago.
func (a *Assembler) retire(c *connection) {
	t := &a.table
	t.open--
	old := t.closed.push(c)
	if old != nil && old.hashed > 0 && !a.ignores(old) {
		old = t.read.push(old)
	}
	if old == nil {
		return
	}
	a.unlink(&old.home)
	for _, v := range old.copies {
		a.unlink(v)
	}
	for slot := range old.listings {
		t.index.unlist(old, slot)
	}
}

// sorted returns the open connections by rank, and then by age, so that nothing depends on the map's order.
func (t *table) sorted(rank func(*connection) int64) []*connection {
	// With the keys at hand, sorting touches no connection.
	type entry struct {
		rank int64
		id   uint64
		*connection
	}
	entries := make([]entry, 0, t.open)
	for _, v := range t.flows {
		for ; v != nil; v = v.sameTuple {
			if c := v.conn; v == &c.home && !c.closed {
				entries = append(entries, entry{rank(c), c.ID, c})
			}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Compare(a.id, b.id)
	})
	open := make([]*connection, len(entries))
	for i, e := range entries {
		open[i] = e.connection
	}
	return open
}

func byAge(*connection) int64 { return 0 }

// leastWorthFirst puts first the connections whose loss costs least, and among equals the quietest. The Handler
// must have caught up.
func (a *Assembler) leastWorthFirst() []*connection {
	return a.table.sorted(func(c *connection) int64 { return c.worth()<<60 | int64(c.lastClock/time.Microsecond) })
}

func (c *connection) worth() int64 {
	switch {
	case c.pinned:
		return 2
	case c.stream != nil && !c.ignored:
		return 1
	}
	return 0
}

// makeRoom comes before a connection is added.
func (a *Assembler) makeRoom(at Position) {
	full := max(a.maxConnections(), a.table.evictAt)
	if a.table.open < full {
		return
	}
	a.catchUp()
	if a.table.open >= full {
		a.evict(at)
	}
}

// evict makes room for an eighth of the table at once, which spreads the cost of sorting it. Pinned connections go
// only when they reach the limit by themselves.
func (a *Assembler) evict(at Position) {
	open, limit := a.leastWorthFirst(), a.maxConnections()
	evicted := open[:len(open)-limit+limit/8+1]
	if !open[len(open)-limit].pinned {
		evicted = slices.DeleteFunc(evicted, (*connection).Pinned)
	}
	for _, c := range evicted {
		a.limitReached(ConnectionLimit, c, at)
		a.close(c, Evicted)
	}
	a.table.evictAt = a.table.open + limit/8
}

func (a *Assembler) expireIdle() {
	for _, c := range a.table.sorted(byAge) {
		if a.clock.now-c.lastClock > a.options.IdleTimeout {
			a.limitReached(IdleLimit, c, c.last)
			a.close(c, Expired)
		}
	}
}
