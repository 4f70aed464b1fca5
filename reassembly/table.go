package reassembly

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// rememberedClosed is how many closed connections stay in the table to absorb their last ACKs and duplicates.
	rememberedClosed = 4096
	// strayRun is how many segments in a row must miss a connection's sequence space to show that the ports were
	// reused without a captured handshake.
	strayRun = 3
)

// flowKey names a connection whichever way a segment travels. Index 0 is the lower endpoint.
type flowKey struct {
	addresses [2][16]byte
	overlay   uint64
	ports     [2]uint16
}

// fill sets the key for a segment and returns the index of its sender.
func (k *flowKey) fill(s *decode.Segment) int {
	from := 0
	if s.SrcPort > s.DstPort || s.SrcPort == s.DstPort && bytes.Compare(s.Src[:], s.Dst[:]) > 0 {
		from = 1
	}
	k.addresses[from], k.addresses[from^1] = s.Src, s.Dst
	k.ports[from], k.ports[from^1] = s.SrcPort, s.DstPort
	k.overlay = s.Overlay
	return from
}

type table struct {
	flows  map[flowKey]*connection
	recent *connection // a segment often belongs to the connection of the one before
	closed []*connection
	opened uint64
	ended  uint64
	open   int
	// evictAt lies above the limit while pinned connections fill nearly all of the table.
	evictAt int
}

func newTable() table {
	return table{flows: map[flowKey]*connection{}, closed: make([]*connection, rememberedClosed)}
}

func (t *table) find(key *flowKey) *connection {
	if t.recent == nil || t.recent.key != *key {
		t.recent = t.flows[*key]
	}
	return t.recent
}

func (t *table) add(c *connection) {
	t.opened++
	t.open++
	c.ID = t.opened
	t.flows[c.key], t.recent = c, c
}

// retire keeps a closed connection for a while, and forgets the one that closed longest ago.
func (t *table) retire(c *connection) {
	slot := &t.closed[t.ended%rememberedClosed]
	if old := *slot; old != nil && t.flows[old.key] == old {
		delete(t.flows, old.key)
	}
	*slot, t.recent = c, nil
	t.ended++
	t.open--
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
	for _, c := range t.flows {
		if !c.closed {
			entries = append(entries, entry{rank(c), c.ID, c})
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

// connectionOf finds or starts the connection of a segment, and returns the index of the sender's half. It returns
// nil for a stray segment that fits no connection.
func (a *Assembler) connectionOf(s *decode.Segment, at Position) (*connection, int) {
	var key flowKey
	from := key.fill(s)
	c := a.table.find(&key)
	switch {
	case c == nil:
	case s.Flags&decode.SYN != 0:
		if c.ownsSYN(from, s, at) {
			return c, from
		}
	case c.closed:
		if !c.outlivedBy(from, s) {
			return c, from
		}
	case c.fits(from, s):
		c.strays = 0
		return c, from
	default:
		if c.strays++; c.strays < strayRun {
			return nil, 0
		}
	}
	if c != nil && !c.closed {
		a.close(c, Replaced)
	}
	if full := max(a.options.MaxConnections, a.table.evictAt); a.table.open >= full {
		if a.catchUp(); a.table.open >= full {
			a.evict(at)
		}
	}
	c = &connection{Conn: Conn{Start: at}, key: key, first: from, settling: true}
	c.last, c.dialling = at, s.Flags&(decode.SYN|decode.ACK|decode.RST) == decode.SYN
	a.table.add(c)
	return c, from
}

// evict makes room for an eighth of the table at once, which spreads the cost of sorting it. Pinned connections go
// only when they reach the limit by themselves.
func (a *Assembler) evict(at Position) {
	open, limit := a.leastWorthFirst(), a.options.MaxConnections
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
