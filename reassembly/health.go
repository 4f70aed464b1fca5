package reassembly

import (
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// shortestTimeout is a little under the least that a TCP waits before it sends the same bytes again. A repeat that
	// comes sooner is a copy in the capture, unless duplicate acknowledgements asked for it.
	shortestTimeout = 150 * time.Millisecond
	// fastRetransmitAcks is how many duplicate acknowledgements ask for a segment again (RFC 5681).
	fastRetransmitAcks = 3
	// silentTimeouts is how often the same bytes must time out. Once may be a late copy whose acknowledgement the
	// capture lacks.
	silentTimeouts = 2
	// In a capture that is not filtered by size, more than one packet in bareAckShare only acknowledges.
	bareAckShare = 10
)

// tcpStats follows the health of one end.
type tcpStats struct {
	Health
	top         int64   // the end of what it has sent, with the FIN
	topTime     int64   // when that was first seen
	topSeenBy   vantage // and where
	oldest      flight
	stall       *stall   // nil unless it has timed out since it last had a reply
	closure     *closure // the latest of its window, if any
	probing     *probing // nil unless it has probed since it last had a reply
	obstacle    *obstacle
	bareAckTime int64  // when it last had bytes acknowledged by a segment without any
	pathMTU     uint32 // as ICMP has told it since its bytes were last acknowledged, or 0
	backlog     backlog
	pushes      bool // it has set PSH

	widest        uint16 // window, as in the header
	window        uint16 // its latest
	recovery      recovery
	duplicateAcks uint8 // that it has had
	answeredAcks  uint8 // how many of those a repeat has followed
	lacked        bool  // it has had one since its bytes were last acknowledged
	repeated      bool  // the capture has shown acknowledged bytes of it again, so it may repeat others
	bareAcks      bool  // the capture has shown it acknowledge data in a segment without any
}

// recovery is how far a window has come since it was zero.
type recovery uint8

const (
	recovered recovery = iota
	shut
	lagging
)

// vantage is where a packet was captured.
type vantage struct {
	flow      *flow
	recording int
}

// flight is the oldest of what an end has sent and not had acknowledged.
type flight struct {
	start int64
	at    Position // its first transmission, or else the acknowledgement of all before it
	timed bool     // it is the former
}

// stall is a run of timeouts of the same bytes.
type stall struct {
	offset   int64
	since    Position
	latest   int64
	timeouts int
}

// closure is a time for which a window is zero.
type closure struct {
	since  Position
	latest int64
	seenBy vantage
	ack    int64
	over   bool
}

func (v *tcpStats) full() bool { return v.closure != nil && !v.closure.over }

// checkHealth looks at a segment before it changes its connection's state.
func (a *Assembler) checkHealth(c *connection, s *arrival) {
	h, peer := c.ends(s.from)
	top := s.end
	if s.Flags&decode.FIN != 0 {
		top++
	}
	if peer.probing != nil {
		a.endProbing(c, s)
	}
	if s.offset-h.sent >= LargeSegment || h.obstacle != nil {
		a.noteHole(c, s)
	}
	switch {
	case s.Flags&decode.SYN != 0:
		if !h.seen {
			h.oldest = flight{s.offset - 1, s.at, true}
		}
		h.top = max(h.top, top)
	case top == s.offset:
		if top == h.acked-1 && peer.seen && !h.finished {
			a.noteProbe(c, s)
		}
	case top > h.top:
		a.noteNewBytes(c, s, top)
	case top-s.offset == 1 && s.Flags&decode.FIN == 0 && top <= h.acked: // a keep-alive
		a.noteProbe(c, s)
	case top <= h.acked && peer.seen: // Without the peer, they may only be older than the capture.
		h.repeated = true
		c.noteCopy(s)
	case peer.full(): // a window probe
		a.noteProbe(c, s)
	default:
		a.noteRepeat(c, s)
	}
	if s.ack >= peer.acked {
		a.noteAcknowledgement(c, s, top)
	}
}

func (a *Assembler) noteNewBytes(c *connection, s *arrival, top int64) {
	h, peer := c.ends(s.from)
	if h.backlog != noBacklog && time.Duration(s.at.Time-h.topTime) >= leastDelay {
		a.noteSending(c, s)
	}
	h.noteBacklog(s)
	c.loss.at(s.at.Time).fresh += 1 + uint32(s.end-s.offset)/wireSegment
	if h.acked >= h.top {
		h.oldest.start, h.oldest.at, h.oldest.timed = s.offset, s.at, true
	}
	h.top, h.topTime, h.topSeenBy = top, s.at.Time, s.vantage
	if peer.full() && s.end > peer.closure.ack+1 {
		// The capture lacks the update that let these bytes be sent.
		a.openWindow(c, s.from^1, s.at)
	}
}

// noteRepeat takes a segment whose bytes were sent before and are not acknowledged.
func (a *Assembler) noteRepeat(c *connection, s *arrival) {
	h, peer := &c.halves[s.from], &c.halves[s.from^1]
	since, previous := s.at, h.topTime
	if s.offset <= h.oldest.start && h.oldest.at != (Position{}) { // The oldest bytes may be older than the capture.
		since, previous = h.oldest.at, h.oldest.at.Time
	}
	if h.stall != nil {
		previous = max(previous, h.stall.latest)
	}
	original := s.vantage == h.topSeenBy && !h.repeated && peer.seen
	if time.Duration(s.at.Time-previous) < shortestTimeout {
		if h.lacked && h.duplicateAcks > h.answeredAcks && s.offset == h.acked {
			h.answeredAcks = h.duplicateAcks
			a.noteResent(c, s, since)
		} else {
			c.noteCopy(s)
		}
		if h.duplicateAcks >= fastRetransmitAcks && s.offset == h.acked && s.vantage == h.topSeenBy {
			h.Retransmissions++
			h.duplicateAcks, h.answeredAcks = 0, 0
		}
		return
	}
	if h.stall == nil || h.stall.offset != s.offset && h.stall.timeouts < silentTimeouts {
		h.stall = &stall{offset: s.offset, since: since}
	}
	h.stall.latest = s.at.Time
	h.stall.timeouts++
	if original || h.stall.timeouts >= silentTimeouts {
		h.Retransmissions++
	}
	a.noteResent(c, s, h.stall.since)
	if !a.noteLargeTimeout(c, s, since) && h.stall.timeouts >= silentTimeouts {
		a.tell(c, Sign{Kind: Unacknowledged, Side: c.side(s.from ^ 1), Since: h.stall.since, At: s.at, Bytes: int(max(1, s.end-s.offset))})
	}
}

// noteAcknowledgement takes a segment whose acknowledgement is not out of date.
func (a *Assembler) noteAcknowledgement(c *connection, s *arrival, top int64) {
	h, peer := c.ends(s.from)
	advances, current := s.ack > peer.acked, top >= h.top && s.Flags&decode.SYN == 0
	bare := current && top == s.offset
	if peer.obstacle != nil {
		a.checkObstacle(c, s, advances, bare)
	}
	a.countAcknowledgement(h, peer, s, bare)
	if peer.stall != nil && (advances || bare) {
		if peer.stall.timeouts >= silentTimeouts {
			a.signal(c, Replied, s.from, peer.stall.since, s.at)
		}
		peer.stall = nil
	}
	if current && (s.Window == 0 || h.full()) {
		a.noteWindow(c, s)
	}
	if current {
		h.noteWindowSize(s.Window)
		if h.recovery != recovered || s.Window == 0 {
			a.noteRecovery(c, s)
		}
	}
}

// countAcknowledgement does the part of noteAcknowledgement that a connection without trouble needs too.
func (a *Assembler) countAcknowledgement(h, peer *half, s *arrival, bare bool) {
	if sent := &peer.oldest; s.ack > sent.start {
		trip := time.Duration(s.at.Time - sent.at.Time)
		if sent.timed && sent.at.Input == s.at.Input && trip > 0 && (h.RoundTrip == 0 || trip < h.RoundTrip) {
			h.RoundTrip = trip
		}
		sent.start, sent.at, sent.timed = s.ack, s.at, false
	}
	advances := s.ack > peer.acked
	if advances {
		peer.duplicateAcks, peer.answeredAcks, peer.lacked, peer.pathMTU = 0, 0, false, 0
		if bare && peer.topTime != 0 {
			h.bareAcks = true
			a.bareAcks++
			peer.bareAckTime = s.at.Time
		}
	}
	if (bare && !advances || s.Selective) && s.ack < peer.top {
		// A wider window, or a copy from elsewhere, says nothing of a loss.
		peer.lacked = peer.lacked || s.Selective || s.Window <= h.window && s.vantage == peer.topSeenBy
		peer.duplicateAcks = min(peer.duplicateAcks+1, fastRetransmitAcks)
	}
}

func (v *tcpStats) noteWindowSize(window uint16) {
	if window != v.window {
		v.window, v.widest = window, max(v.widest, window)
	}
}

// unacknowledged returns when an end sent its last bytes, if the capture shows neither their acknowledgement nor a
// repeat, although it shows others, of the peer or of many sockets, or has no packet of the peer at all. Otherwise it
// returns 0.
func (a *Assembler) unacknowledged(c *connection, half int) int64 {
	h, peer := &c.halves[half], &c.halves[half^1]
	showsAcks := peer.bareAcks || !peer.seen || c.bareHandshakeAck && peer.topTime == 0 || a.bareAcks > a.packets/bareAckShare
	if h.oldest.start >= h.top || h.stall != nil || peer.full() || a.neverArrived(h) || !showsAcks {
		return 0
	}
	return h.topTime
}

func (a *Assembler) noteRecovery(c *connection, s *arrival) {
	switch h := &c.halves[s.from]; {
	case h.closure == nil:
	case s.Window == 0:
		h.recovery = max(h.recovery, shut)
	case s.Window < h.widest/4:
		h.recovery = lagging
		a.signal(c, WindowLow, s.from, h.closure.since, s.at)
	default:
		if h.recovery == lagging {
			a.signal(c, WindowRecovered, s.from, h.closure.since, s.at)
		}
		h.recovery = recovered
	}
}

func (a *Assembler) noteWindow(c *connection, s *arrival) {
	h := &c.halves[s.from]
	if h.full() {
		// Another vantage may still be showing the time before the window closed.
		later := s.vantage == h.closure.seenBy || time.Duration(s.at.Time-h.closure.latest) >= shortestTimeout
		if s.ack > h.closure.ack || s.Window > 0 && later {
			a.openWindow(c, s.from, s.at)
		}
	}
	if s.Window > 0 {
		return
	}
	if !h.full() {
		if last := h.closure; last != nil && s.ack == last.ack && s.vantage != last.seenBy {
			return
		}
		h.closure = &closure{since: s.at, seenBy: s.vantage, ack: s.ack}
		h.ZeroWindows++
	}
	// A socket that was full before the capture began may show nothing but probes and their replies.
	if a.dials != nil && time.Duration(s.at.Time-h.closure.since.Time) >= shortestTimeout {
		a.open(c)
	}
	h.closure.latest = s.at.Time
	a.signal(c, ZeroWindow, s.from, h.closure.since, s.at)
}

func (a *Assembler) openWindow(c *connection, half int, at Position) {
	closure := c.halves[half].closure
	closure.over = true
	a.signal(c, WindowOpened, half, closure.since, at)
}

func (a *Assembler) signal(c *connection, kind SignKind, half int, since, at Position) {
	a.tell(c, Sign{Kind: kind, Side: c.side(half), Since: since, At: at})
}
