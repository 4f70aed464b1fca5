package reassembly

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// copyWindow is how much later than the original a copy of a packet may be stamped: ten minutes, with a margin.
	copyWindow = 11 * time.Minute
	// maxFlows bounds the flows of one connection, and maxSameTuple the connections in one tuple.
	maxFlows     = 16
	maxSameTuple = 4
)

// flowKey names a tuple whichever way a segment travels. Index 0 is the lower endpoint.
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

// has compares the endpoints, without the call that Go would make for == on a key.
func (k *flowKey) has(low, high *[16]byte, lowPort, highPort uint16) bool {
	return k.ports[0] == lowPort && k.ports[1] == highPort && k.addresses[0] == *low && k.addresses[1] == *high
}

func (k *flowKey) endpoint(i int) netip.AddrPort {
	return netip.AddrPortFrom(address(k.addresses[i]), k.ports[i])
}

// flow is a connection as it appears in one tuple. NAT and overlays give one connection several tuples. Reused ports
// and a SYN proxy give one tuple several connections, and each segment goes to the one that it fits best.
type flow struct {
	key         flowKey
	conn        *connection
	flip        int             // turns an index into the key into one into the connection's halves
	sameTuple   *flow           // the next older one in this tuple
	outOfWindow []heldSegment   // the latest that fitted no connection in this tuple
	check       *duplicateCheck // set until the bytes have shown that this flow is a copy of conn
}

func (v *flow) endpoints() (ends [2]netip.AddrPort) {
	for i := range ends {
		ends[v.conn.side(i^v.flip)] = v.key.endpoint(i)
	}
	return ends
}

// route takes a segment to its connection, which it returns. One that is out of window has none. Those in
// refuted have been shown not to be the segment's.
func (a *Assembler) route(s *decode.Segment, at Position, refuted []*connection) *connection {
	var key flowKey
	end := key.fill(s)
	newest := a.table.find(&key)
	v := newest.nearest(end, s, at)
	if v == nil {
		syn := s.Flags & (decode.SYN | decode.ACK)
		switch {
		case newest == nil || syn == decode.SYN:
		case newest.check != nil && (syn == decode.SYN|decode.ACK || newest.conn.closed):
			a.separate(newest)
			return a.route(s, at, refuted)
		case syn&decode.SYN == 0 && !newest.conn.closed:
			return a.holdOutOfWindow(newest, end, s, at)
		}
		v = a.newFlow(&key, end, s, at, refuted)
	}
	c := v.conn
	switch {
	case v.check != nil:
		a.hold(v, end^v.flip, s, at)
	case !c.closed:
		a.receive(v, end^v.flip, s, at)
	default:
		a.receiveLate(c, end^v.flip, s, at)
	}
	if c.checks > 0 {
		a.runChecks(c)
	}
	if v.conn == nil { // The segment's own bytes ended the duplicate check.
		return a.table.find(&key).conn
	}
	return c
}

// nearest returns the flow from v on, in one tuple, whose sequence numbers best fit a segment, or nil if none do.
func (v *flow) nearest(end int, s *decode.Segment, at Position) *flow {
	if v != nil && v.sameTuple == nil {
		if v.takes(end, s, at) {
			return v
		}
		return nil
	}
	var best *flow
	least := int64(unlimited)
	for ; v != nil; v = v.sameTuple {
		if distance := v.conn.distance(end^v.flip, s); distance < least && v.takes(end, s, at) {
			best, least = v, distance
		}
	}
	return best
}

func (v *flow) takes(end int, s *decode.Segment, at Position) bool {
	c, from := v.conn, end^v.flip
	// A dial after the close is a late copy or a new socket, and only a duplicate check can tell which.
	redial := c.closed && v.check == nil && s.Flags&(decode.SYN|decode.ACK) == decode.SYN
	outOfWindow := v.followsOutOfWindow(end, s) && c.distance(from, s) > maxJump
	return !redial && !outOfWindow && c.accounts(from, s, at)
}

// newFlow starts a flow, as a copy of a known connection if the sequence numbers suggest one.
func (a *Assembler) newFlow(key *flowKey, end int, s *decode.Segment, at Position, refuted []*connection) *flow {
	c, from := a.table.index.original(key, end, s, at, refuted)
	if c == nil {
		return a.newConnection(key, end, s, at)
	}
	v := &flow{key: *key, conn: c, flip: end ^ from}
	if !c.seenIn(key) {
		a.table.flowCount++
	}
	c.copies = append(c.copies, v)
	a.link(v)
	if c.halves[from].seen {
		a.startCheck(v, refuted)
	} else {
		// It is the direction that the other flows lack, so there are no bytes to compare.
		a.announce(v)
	}
	return v
}

func (c *connection) seenIn(key *flowKey) bool {
	return c.home.key == *key || slices.ContainsFunc(c.copies, func(v *flow) bool { return v.key == *key })
}

func (a *Assembler) newConnection(key *flowKey, end int, s *decode.Segment, at Position) *flow {
	a.makeRoom(at)
	c := &connection{Conn: Conn{Start: at}, first: end, last: at, settling: true}
	c.home = flow{key: *key, conn: c}
	a.activities.attach(c)
	if s.Flags&(decode.SYN|decode.ACK|decode.RST) == decode.SYN {
		c.dial = synSent
	}
	a.table.add(c, s)
	a.link(&c.home)
	return &c.home
}

// link makes a flow the newest in its tuple, at the cost of the oldest if there are too many.
func (a *Assembler) link(v *flow) {
	a.table.link(v)
	for range maxSameTuple {
		v = v.sameTuple
		if v == nil {
			return
		}
	}
	if v == &v.conn.home {
		a.close(v.conn, Replaced)
	}
	a.unlink(v)
}

// unlink takes a flow out of its tuple, and drops the segments that it holds.
func (a *Assembler) unlink(v *flow) {
	a.table.unlink(v)
	a.takeOutOfWindow(v)
	if v.check != nil {
		a.endCheck(v)
	}
}

// announce tells the Stream the addresses of a flow, unless it has had them.
func (a *Assembler) announce(v *flow) {
	c, ends := v.conn, v.endpoints()
	stream, wanted := c.stream.(AliasStream)
	if wanted && ends != c.home.endpoints() && !slices.Contains(c.aliases, ends) {
		c.aliases = append(c.aliases, ends)
		stream.Alias(ends)
	}
}
