package reassembly

import (
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// leastRoundTrip is longer than a host takes to answer a SYN.
	leastRoundTrip = 100 * time.Microsecond
	// settlingPages ends the wait for a late handshake early on a busy connection.
	settlingPages = 256
	// ackedHolePages bounds what may pile up behind bytes that the peer already has, and so will not be sent again.
	ackedHolePages = 16384
)

// connection is the table's entry for one TCP connection. It handles SYN, FIN and RST itself, because gopacket merges
// reused ports into the old stream, closes only one side on an RST, and makes a ghost stream of the last ACK.
type connection struct {
	home      flow    // the first
	halves    [2]half // in the order of its key
	*activity         // nil soon after the close
	stream    Stream  // nil until there is something to deliver
	reset     *reset
	copies    []*flow // the other flows

	first     int // the index of the half that is Side First
	last      Position
	lastClock time.Duration

	// settling holds back delivery while the handshake, and with it the streams' first bytes, may yet be captured.
	settling      bool
	dial          dialStage
	answerRepeats uint8 // of the SYN-ACK
	closed        bool
	predictable   bool // it was steady after its latest segment
	ignoreSeen    bool // the Handler's call to Ignore has reached the Assembler
	mirrored      bool // more than one recording has its packets
	// bareHandshakeAck shows that the capture keeps packets without a payload.
	bareHandshakeAck bool

	checks   int // how many of the copies are under a duplicate check
	hashes   [checkedHashes]payloadHash
	hashed   int
	listings listings

	Conn
}

func (c *connection) side(half int) Side { return Side(half ^ c.first) }

// ends returns the half that has an index, and the other. Indexing would cost more, for each packet.
func (c *connection) ends(from int) (h, peer *half) {
	if from == 0 {
		return &c.halves[0], &c.halves[1]
	}
	return &c.halves[1], &c.halves[0]
}

func (c *connection) pages() int { return c.halves[0].pages + c.halves[1].pages }

// arrival is a segment, placed in its connection.
type arrival struct {
	*decode.Segment
	at          Position
	vantage     vantage
	from        int
	offset, end int64
	ack         int64 // as an offset in the peer's stream, or noAck
}

func (s *arrival) bare() bool { return s.end == s.offset && s.Flags&(decode.SYN|decode.FIN) == 0 }

// receive takes a segment of an open connection.
func (a *Assembler) receive(v *flow, from int, segment *decode.Segment, at Position) {
	c := v.conn
	c.predictable = false
	if segment.Flags&decode.RST != 0 {
		a.receiveReset(c, from, segment, at)
		return
	}
	h, peer := c.ends(from)
	s := &arrival{Segment: segment, at: at, vantage: vantage{v, a.recording(at)}, from: from, ack: noAck}
	s.offset = h.place(firstByte(segment), c.settling)
	s.end = s.offset + int64(len(s.Payload)+s.Missing)
	if s.Flags&decode.ACK != 0 {
		s.ack = peer.place(s.Ack, c.settling)
	}
	if c.dial != notDialling {
		a.followDial(c, s)
	}
	if s.at.Input != c.Start.Input {
		c.noteInput(s.at.Input)
	}
	a.checkHealth(c, s)
	if c.hashed < checkedHashes || c.checks > 0 {
		a.hashIfNew(c, s)
	}
	if at.Input != c.last.Input && s.end <= h.sent && !s.bare() && a.recording(at) != a.recording(c.last) {
		c.mirrored = true
	}
	c.checkLateness(s)
	c.track(s)
	if c.disowned != nil && c.disowned.ignoredBy(s.from, s.ack) {
		c.disowned = nil
	}
	if c.reset != nil {
		a.reconsiderReset(c, s)
	}
	c.last, c.lastClock = at, a.clock.now
	a.table.index.follow(c)

	switch {
	case s.end <= h.ordered || s.end == s.offset:
	case a.ignores(c):
		a.flushIfIgnored(c)
		h.skipTo(s.end)
	default:
		a.submit(c, s)
	}
	if c.pages() > 0 {
		a.advance(c)
	}
	a.review(c)
	c.predictable = c.steady()
	a.limitQueues(at)
}

func (a *Assembler) limitQueues(at Position) {
	if a.queuesFull() {
		a.catchUp()
		if a.queuesFull() {
			a.shed(at)
		}
	}
}

func (a *Assembler) hashIfNew(c *connection, s *arrival) {
	// A single byte may be a keep-alive's, which can have any value.
	if len(s.Payload) > 1 && s.offset >= c.halves[s.from].sent {
		if c.hashed == 0 {
			a.replaceSameTuple(c)
		}
		c.hash(s.from, s.Segment)
	}
}

// track takes what a segment's header says about the two streams.
func (c *connection) track(s *arrival) {
	h := &c.halves[s.from]
	h.lags = h.lags || s.offset >= h.sent && s.end > s.offset+1 && s.end <= h.next
	h.seen, h.absent, h.sent = true, false, max(h.sent, s.end)
	h.hops.add(s.HopLimit)
	if h.hasUnconfirmedAck() {
		h.checkUnconfirmedAck(s)
	}
	c.halves[s.from^1].acknowledge(s)
	if s.Flags&(decode.SYN|decode.FIN) != 0 {
		c.noteControl(s.from, s.Flags, s.end, s.at)
	} else {
		c.noteHandshakeAck(s)
	}
}

// noteHandshakeAck takes a segment without SYN or FIN. The dialer's first one shows which end the capture is nearer to.
func (c *connection) noteHandshakeAck(s *arrival) {
	if c.synAcked != 0 && s.from == c.first {
		c.bareHandshakeAck = s.bare()
		farSide := c.synAcked - c.Start.Time
		c.NearFirst, c.synAcked = farSide > int64(leastRoundTrip) && farSide > 2*(s.at.Time-c.synAcked), 0
	}
}

func (c *connection) noteControl(from int, flags decode.Flags, end int64, at Position) {
	h := &c.halves[from]
	if flags&decode.SYN != 0 && c.stream == nil {
		c.LacksSYN = flags&decode.ACK != 0 && (c.LacksSYN || !c.Handshake)
	}
	if flags&decode.SYN != 0 && c.settling {
		h.syn, c.Handshake, c.first = true, true, from
		if flags&decode.ACK != 0 {
			c.first, c.settling, c.synAcked = from^1, false, at.Time
		}
	}
	if flags&decode.FIN != 0 && !h.finished {
		h.fin, h.finished = end, true
		if c.end.Cause == CaptureEnded {
			c.end = End{Cause: Closed, By: Side(from), At: at}
			// An acknowledgement one past the peer's last byte is that of a FIN that was not captured.
			if peer := &c.halves[from^1]; peer.seen && peer.acked == peer.sent+1 {
				c.end.By = Side(from ^ 1)
			}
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
	case c.resetAccepted() || !a.ignores(c) && (h.believable() > h.acked || peer.believable() > peer.acked):
		a.wait(c, latePacket)
	case c.pages() == 0:
		// An acknowledgement one past the last byte may be that of a FIN that was not captured.
		if !a.ignores(c) && (!h.reached(h.acked-1) || !peer.reached(peer.acked-1) || h.lacksLastByte() || peer.lacksLastByte()) {
			a.wait(c, latePacket)
		}
	case c.settling || !h.reached(h.acked) || !peer.reached(peer.acked):
		a.wait(c, latePacket)
	case !h.seen || !peer.seen:
		a.wait(c, retransmission)
	}
}

func (h *half) lacksLastByte() bool { return h.finished && !h.reached(h.acked) }

func (a *Assembler) open(c *connection) Stream {
	if c.stream == nil {
		c.Endpoints = c.home.endpoints()
		for i := range c.halves {
			c.Sequence[c.side(i)] = c.halves[i].sequence(c.halves[i].start)
		}
		if a.async != nil {
			c.stream = a.async.open(c)
		} else {
			c.stream = a.handler.Open(&c.Conn)
		}
		for _, v := range c.copies {
			if v.check == nil {
				a.announce(v)
			}
		}
	}
	return c.stream
}

func (c *connection) noteInput(input int) {
	bit := uint64(1) << (uint(input) % 64)
	if c.inputs&bit != 0 {
		return
	}
	if stream, wanted := c.stream.(InputStream); wanted {
		c.inputs |= bit
		stream.SeenIn(input)
	}
}

func (a *Assembler) ignores(c *connection) bool {
	if a.async != nil {
		return c.ignoreSeen
	}
	return c.ignored
}

func (a *Assembler) deliver(p *chunk, data []byte) {
	c := p.conn
	if p.cut {
		a.gap(c, p.from, p.end, p.at)
		return
	}
	h, _ := c.ends(p.from)
	h.next = p.end
	if a.ignores(c) || h.withheld {
		return
	}
	if c.stream == nil {
		a.open(c)
	}
	c.stream.Data(c.side(p.from), data, p.at)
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
	if !a.ignores(c) && !h.withheld {
		a.open(c).Gap(c.side(from), length, at)
	}
}

// close ends a connection. A FIN or RST that was seen takes precedence over the given cause.
func (a *Assembler) close(c *connection, cause Cause) {
	if !c.closed && c.checks > 0 {
		a.concludeChecks(c, true)
	}
	if c.closed {
		return
	}
	a.deliverRest(c)
	end := c.end
	if end.Cause == CaptureEnded {
		end = End{Cause: cause, At: c.last}
	}
	end.By, end.Unacknowledged = c.side(int(end.By)), max(a.unacknowledged(c, 0), a.unacknowledged(c, 1))
	for i := range c.halves {
		end.Drained[c.side(i)], end.Health[c.side(i)] = c.halves[i].drained(), c.halves[i].Health
		a.finishStreams(&c.halves[i], unlimited)
	}
	if c.stream != nil {
		c.stream.Close(end)
	}
	c.stream, c.closed, c.predictable = nil, true, false
	a.activities.closed = append(a.activities.closed, c)
	a.retire(c)
}

// deliverRest gives up every wait of a connection that is about to close.
func (a *Assembler) deliverRest(c *connection) {
	c.applyReset()
	if c.stream != nil || c.pages() > 0 {
		for i := range c.halves {
			h := &c.halves[i]
			if h.hasUnconfirmedAck() {
				h.confirmAck()
			}
			h.withheld = a.neverArrived(h) && h.next >= h.obstacle.start
			if h.sent > h.acked {
				h.acked, h.ackedAt = h.sent, c.last
			}
		}
		a.flush(c)
	}
}
