package reassembly

import (
	"net/netip"
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// settlingPages ends the wait for a late handshake early on a busy connection.
	settlingPages = 256
	// ackedHolePages bounds what may pile up behind bytes that the peer already has, and so will not be sent again.
	ackedHolePages = 16384
	// maxHandshakeLag is how many bytes may have been captured ahead of the SYN that they follow.
	maxHandshakeLag = 1 << 16
)

// connection is the table's entry for one TCP connection. It handles SYN, FIN and RST itself, because gopacket merges
// reused ports into the old stream, closes only one side on an RST, and makes a ghost stream of the last ACK.
type connection struct {
	key    flowKey
	halves [2]half // in the key's order
	first  int     // the index of the half that is Side First
	stream Stream  // nil until there is something to deliver

	last        Position
	lastClock   time.Duration
	lastPayload int64         // a capture time, or 0
	deadline    time.Duration // of the pending timeout, or 0

	// settling holds back delivery while the handshake, and with it the streams' first bytes, may yet be captured.
	settling bool
	dialling bool // it began with a SYN, which has had no answer
	closed   bool
	muted    bool // the conveyor has brought back word of an Ignore
	strays   uint8

	end        End // Cause is Closed or Reset once such a packet was seen; By is an index into halves
	resetClock time.Duration

	Conn
}

func (c *connection) side(half int) Side { return Side(half ^ c.first) }

func (c *connection) pages() int { return c.halves[0].pages + c.halves[1].pages }

func (c *connection) fits(from int, s *decode.Segment) bool {
	acknowledges := s.Flags&(decode.ACK|decode.RST) == decode.ACK
	return c.halves[from].admits(s.Seq) && (!acknowledges || c.halves[from^1].admits(s.Ack))
}

// ownsSYN tells a late or repeated SYN from that of a new connection on the same ports.
func (c *connection) ownsSYN(from int, s *decode.Segment, at Position) bool {
	h := &c.halves[from]
	lag := h.start - h.offset(s.Seq+1)
	switch {
	case c.closed && s.Flags&decode.ACK == 0 && at.Input == c.Start.Input:
		return false
	case !h.anchored:
		return c.fits(from, s)
	case h.syn:
		return lag == 0
	}
	return lag >= 0 && lag <= maxHandshakeLag
}

// outlivedBy reports whether a segment brings bytes that a closed connection cannot account for.
func (c *connection) outlivedBy(from int, s *decode.Segment) bool {
	h := &c.halves[from]
	size := int64(len(s.Payload) + s.Missing)
	return size > 0 && s.Flags&decode.RST == 0 && (!c.fits(from, s) || h.offset(s.Seq)+size > h.next)
}

// arrival is a segment, placed in its connection.
type arrival struct {
	*decode.Segment
	at          Position
	vantage     vantage
	from        int
	offset, end int64
	ack         int64 // as an offset in the peer's stream, or noAck
}

func (a *Assembler) receive(c *connection, from int, s *decode.Segment, at Position) {
	h, peer := &c.halves[from], &c.halves[from^1]
	if s.Flags&decode.RST != 0 {
		c.last, c.lastClock = at, a.clock.now
		h.seen, h.absent = true, false
		if c.dialling && from != c.first {
			a.endDial(c, Refused, at)
		}
		if c.end.Cause != Reset {
			silence := c.end.Silence
			if c.end.Cause != Closed {
				silence = c.silenceBefore(at)
			}
			// Segments still in flight, or captured late, get the usual time to arrive.
			c.end, c.resetClock = End{Cause: Reset, By: Side(from), At: at, Silence: silence}, a.clock.now
		}
		a.review(c)
		return
	}

	seq := s.Seq
	if s.Flags&decode.SYN != 0 {
		seq++
	}
	offset := h.place(seq, c.settling)
	end := offset + int64(len(s.Payload)+s.Missing)
	ack := int64(noAck)
	if s.Flags&decode.ACK != 0 {
		ack = peer.place(s.Ack, c.settling)
	}
	placed := arrival{s, at, vantage{at.Input}, from, offset, end, ack}
	if c.dialling {
		a.followDial(c, &placed)
	}
	a.checkHealth(c, &placed)
	c.last, c.lastClock = at, a.clock.now
	h.seen, h.absent = true, false
	h.sent = max(h.sent, end)
	if ack > peer.acked {
		if peer.acked = ack; ack > peer.next {
			peer.ackedAt = at
		}
	}
	if s.Flags&(decode.SYN|decode.FIN) != 0 {
		c.noteControl(from, s.Flags, end, at)
	}

	switch {
	case end <= h.ordered || end == offset:
	case a.ignores(c):
		a.flushIfIgnored(c)
		h.skipTo(end)
	default:
		a.submit(c, from, s, offset, ack, at)
	}
	if c.pages() > 0 {
		a.advance(c)
	}
	a.review(c)
	if a.queuesFull() {
		if a.catchUp(); a.queuesFull() {
			a.shed(at)
		}
	}
}

func (a *Assembler) queuesFull() bool { return a.pages > a.options.MaxQueuedSegments }

func (c *connection) noteControl(from int, flags decode.Flags, end int64, at Position) {
	h := &c.halves[from]
	if flags&decode.SYN != 0 && c.settling {
		h.syn, c.Handshake, c.first = true, true, from
		if flags&decode.ACK != 0 {
			c.first, c.settling = from^1, false
		}
	}
	if flags&decode.FIN != 0 && !h.finished {
		h.fin, h.finished = end, true
		if c.end.Cause == CaptureEnded {
			c.end = End{Cause: Closed, By: Side(from), At: at, Silence: c.silenceBefore(at)}
		}
	}
}

// advance delivers what the queues now allow.
func (a *Assembler) advance(c *connection) {
	c.settling = c.settling && c.pages() < settlingPages
	due := [2]int64{noAck, noAck}
	for i := range c.halves {
		if h := &c.halves[i]; h.absent || c.pages() > ackedHolePages {
			due[i] = h.acked
		}
	}
	a.drain(c, due)
	a.flushIfIgnored(c)
}

// review closes a connection that is over, and sets a timeout for one that waits.
func (a *Assembler) review(c *connection) {
	h, peer := &c.halves[0], &c.halves[1]
	switch {
	case h.finished && peer.finished && (a.ignores(c) || h.drained() && peer.drained()):
		a.close(c, Closed)
	case c.end.Cause == Reset:
		a.wait(c, patience)
	case c.pages() == 0:
		// An acknowledgement one past the last byte may be that of a FIN that was not captured.
		if !a.ignores(c) && (!h.reached(h.acked-1) || !peer.reached(peer.acked-1) || h.lacksLastByte() || peer.lacksLastByte()) {
			a.wait(c, patience)
		}
	case c.settling || !h.reached(h.acked) || !peer.reached(peer.acked):
		a.wait(c, patience)
	case !h.seen || !peer.seen:
		a.wait(c, oneSidedPatience)
	}
}

func (h *half) lacksLastByte() bool { return h.finished && !h.reached(h.acked) }

func (c *connection) endpoints() (ends [2]netip.AddrPort) {
	for i := range ends {
		ends[c.side(i)] = netip.AddrPortFrom(address(c.key.addresses[i]), c.key.ports[i])
	}
	return ends
}

func (a *Assembler) open(c *connection) Stream {
	if c.stream == nil {
		c.Endpoints = c.endpoints()
		for i := range c.halves {
			c.Sequence[c.side(i)] = c.halves[i].origin + uint32(c.halves[i].start)
		}
		if a.conveyor != nil {
			c.stream = a.conveyor.open(c)
		} else {
			c.stream = a.handler.Open(&c.Conn)
		}
	}
	return c.stream
}

func (a *Assembler) ignores(c *connection) bool {
	if a.conveyor != nil {
		return c.muted
	}
	return c.ignored
}

func (a *Assembler) deliver(p *piece, data []byte) {
	c := p.conn
	if p.cut {
		a.gap(c, p.from, p.end, p.at)
		return
	}
	c.halves[p.from].next = p.end
	if !a.ignores(c) {
		a.open(c).Data(c.side(p.from), data, p.at)
	}
}

// gap gives up the bytes before end, if any are outstanding.
func (a *Assembler) gap(c *connection, from int, end int64, at Position) {
	h := &c.halves[from]
	if end <= h.next {
		return
	}
	length := end - h.next
	h.skipTo(end)
	h.absent = !h.seen
	if !a.ignores(c) {
		a.open(c).Gap(c.side(from), length, at)
	}
}

// close ends a connection. A FIN or RST that was seen takes precedence over the given cause.
func (a *Assembler) close(c *connection, cause Cause) {
	if c.stream != nil || c.pages() > 0 {
		for i := range c.halves {
			if h := &c.halves[i]; h.sent > h.acked {
				h.acked, h.ackedAt = h.sent, c.last
			}
		}
		a.flush(c)
	}
	end := c.end
	if end.Cause == CaptureEnded {
		end = End{Cause: cause, At: c.last}
	}
	end.By = c.side(int(end.By))
	for i := range c.halves {
		end.Drained[c.side(i)], end.Health[c.side(i)] = c.halves[i].drained(), c.halves[i].Health
		a.finishLanes(&c.halves[i], unlimited)
	}
	if c.stream != nil {
		c.stream.Close(end)
	}
	c.stream, c.closed = nil, true
	a.table.retire(c)
}
