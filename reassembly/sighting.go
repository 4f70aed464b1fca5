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
	// maxSightings bounds the flows in which one connection is seen, and maxRivals the connections in one flow.
	maxSightings = 16
	maxRivals    = 4
)

// flowKey names a flow whichever way a segment travels. Index 0 is the lower endpoint.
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

// is does what == would, without the call that Go makes for a value of this size.
func (k *flowKey) is(other *flowKey) bool {
	return k.ports == other.ports && k.addresses[0] == other.addresses[0] && k.addresses[1] == other.addresses[1] && k.overlay == other.overlay
}

func (k *flowKey) endpoint(i int) netip.AddrPort {
	return netip.AddrPortFrom(address(k.addresses[i]), k.ports[i])
}

// sighting is a connection as it appears in one flow. NAT and overlays give one connection several flows. Reused ports
// and a SYN proxy give one flow several connections, which are rivals for its segments.
type sighting struct {
	key    flowKey
	conn   *connection
	flip   int           // turns an index into the key into one into the connection's halves
	rival  *sighting     // the next older one in this flow
	strays []heldSegment // the latest that fitted no connection in this flow
	trial  *trial        // set until the bytes have shown that this flow is that connection
}

func (v *sighting) endpoints() (ends [2]netip.AddrPort) {
	for i := range ends {
		ends[v.conn.side(i^v.flip)] = v.key.endpoint(i)
	}
	return ends
}

// route takes a segment to its connection, which it returns. A stray has none. The connections in refuted have been
// shown not to be the segment's.
func (a *Assembler) route(s *decode.Segment, at Position, refuted []*connection) *connection {
	var key flowKey
	end := key.fill(s)
	newest := a.table.find(&key)
	v := newest.nearest(end, s, at)
	if v == nil {
		syn := s.Flags & (decode.SYN | decode.ACK)
		switch {
		case newest == nil || syn == decode.SYN:
		case newest.trial != nil && (syn == decode.SYN|decode.ACK || newest.conn.closed):
			a.separate(newest)
			return a.route(s, at, refuted)
		case syn&decode.SYN == 0 && !newest.conn.closed:
			return a.holdStray(newest, end, s, at)
		}
		v = a.newSighting(&key, end, s, at, refuted)
	}
	c := v.conn
	switch {
	case v.trial != nil:
		a.hold(v, end^v.flip, s, at)
	case !c.closed:
		a.receive(v, end^v.flip, s, at)
	}
	if c.trials > 0 {
		a.examineTrials(c)
	}
	if v.conn == nil { // The segment's own bytes ended the trial.
		return a.table.find(&key).conn
	}
	return c
}

// nearest returns the sighting among v and its rivals whose sequence numbers best fit a segment, or nil if none do.
func (v *sighting) nearest(end int, s *decode.Segment, at Position) *sighting {
	if v != nil && v.rival == nil {
		if v.claims(end, s, at) {
			return v
		}
		return nil
	}
	var best *sighting
	least := int64(unlimited)
	for ; v != nil; v = v.rival {
		if distance := v.conn.distance(end^v.flip, s); distance < least && v.claims(end, s, at) {
			best, least = v, distance
		}
	}
	return best
}

func (v *sighting) claims(end int, s *decode.Segment, at Position) bool {
	c, from := v.conn, end^v.flip
	// A dial after the close is a late copy or a new socket, and only a trial can tell which.
	redial := c.closed && v.trial == nil && s.Flags&(decode.SYN|decode.ACK) == decode.SYN
	stray := v.followsStrays(end, s) && c.distance(from, s) > maxJump
	return !redial && !stray && c.accounts(from, s, at)
}

// newSighting starts a flow, as a further view of a known connection if the sequence numbers suggest one.
func (a *Assembler) newSighting(key *flowKey, end int, s *decode.Segment, at Position, refuted []*connection) *sighting {
	c, from := a.table.index.original(key, end, s, at, refuted)
	if c == nil {
		return a.newConnection(key, end, s, at)
	}
	v := &sighting{key: *key, conn: c, flip: end ^ from}
	if !c.seenIn(key) {
		a.table.sightings++
	}
	c.copies = append(c.copies, v)
	a.link(v)
	if c.halves[from].seen {
		a.startTrial(v, refuted)
	} else {
		// It is the direction that the other flows lack, so there are no bytes to compare.
		a.announce(v)
	}
	return v
}

func (c *connection) seenIn(key *flowKey) bool {
	return c.home.key == *key || slices.ContainsFunc(c.copies, func(v *sighting) bool { return v.key == *key })
}

func (a *Assembler) newConnection(key *flowKey, end int, s *decode.Segment, at Position) *sighting {
	a.makeRoom(at)
	c := &connection{Conn: Conn{Start: at}, first: end, last: at, settling: true}
	c.home, c.dialling = sighting{key: *key, conn: c}, s.Flags&(decode.SYN|decode.ACK|decode.RST) == decode.SYN
	a.table.add(c, s)
	a.link(&c.home)
	return &c.home
}

// link makes a sighting the newest in its flow, at the cost of the oldest if there are too many.
func (a *Assembler) link(v *sighting) {
	a.table.link(v)
	for range maxRivals {
		v = v.rival
		if v == nil {
			return
		}
	}
	if v == &v.conn.home {
		a.close(v.conn, Replaced)
	}
	a.unlink(v)
}

// unlink takes a sighting out of its flow, and drops the segments that it holds.
func (a *Assembler) unlink(v *sighting) {
	a.table.unlink(v)
	a.takeStrays(v)
	if v.trial != nil {
		a.endTrial(v)
	}
}

// announce tells the Stream the addresses of a sighting, unless it has had them.
func (a *Assembler) announce(v *sighting) {
	c, ends := v.conn, v.endpoints()
	stream, wanted := c.stream.(AliasStream)
	if wanted && ends != c.home.endpoints() && !slices.Contains(c.aliases, ends) {
		c.aliases = append(c.aliases, ends)
		stream.Alias(ends)
	}
}
