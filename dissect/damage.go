package dissect

import (
	"fmt"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

const (
	// maxGapNotes is how many gaps of one connection get a note each. Its record counts them all.
	maxGapNotes = 5
	// tlsSniffedSegments is how many of a midstream connection's first segments are tested for TLS records.
	tlsSniffedSegments = 16
	// lossMemory is how long a side must go without a loss for its earlier ones to be forgotten.
	lossMemory = time.Second
)

// damage is what could not be read of a connection. Its notes wait until the connection is known to carry Diverge.
type damage struct {
	sides          [2]sideDamage
	gapNotes       int
	waitingNotes   []func() *Finding
	noted          []string
	looksEncrypted bool
}

type sideDamage struct {
	segments, gaps, missing uint64
	lastPacket              uint64
	gapAfterFrame           uint64 // the connection's frame count at the latest gap
	firstGap                reassembly.Position
	lostFrom, lostUntil     int64 // the times of the messages around its latest run of losses
	losing                  bool  // no message has come since the latest loss
	inGap                   bool
}

func (c *conn) noteGap(from reassembly.Side, length int64, at reassembly.Position) {
	side := &c.sides[from]
	if side.missing == 0 {
		side.firstGap = at
	}
	side.missing += uint64(length)
	side.gapAfterFrame = c.frames
	// Bytes before the first captured one are the late start itself.
	if side.inGap || side.segments == 0 && !c.tcp.Handshake {
		return
	}
	side.inGap = true
	side.gaps++
	if c.gapNotes++; c.gapNotes > maxGapNotes {
		return
	}
	snapped, last := side.lastPacket == at.Packet, c.gapNotes == maxGapNotes
	c.whenDiverge(func() *Finding {
		text := "at least %d bytes from the %s are not in the capture; capture both directions, with a larger buffer (tcpdump -B 65536)"
		if snapped {
			text = "the snap length cut %d bytes off a packet from the %s; capture whole packets (tcpdump -s 0)"
		}
		if last {
			text += "; further gaps on this connection are only counted"
		}
		return c.d.finding(CaptureGap, at, fmt.Sprintf(text, length, c.sideName(from)))
	})
}

// noteLoss extends the run of losses, or starts a new one if the last is too old to matter to a pairing.
func (c *conn) noteLoss(from reassembly.Side) {
	side := &c.sides[from]
	if !side.losing && c.lastFrame[from]-side.lostUntil > int64(lossMemory) {
		side.lostFrom = c.lastFrame[from]
	}
	side.losing = true
}

// lostBetween reports whether frames that a party sent between two times may be missing.
func (c *conn) lostBetween(sender codec.Role, from, until int64) bool {
	side := &c.sides[c.sideOf(sender)]
	forgotten := side.lostFrom-int64(lossMemory) >= from
	return forgotten || side.lostFrom <= until && (side.losing || side.lostUntil >= from)
}

// noteSilentSides covers the one gap that noteGap passes over: a whole direction of a connection joined late.
func (c *conn) noteSilentSides() {
	for from := range c.sides {
		if side := &c.sides[from]; side.segments == 0 && side.gaps == 0 && side.missing > 0 {
			side.gaps++
			c.emitPartial(c.d.finding(CaptureGap, side.firstGap, fmt.Sprintf(
				"none of the %d bytes from the %s are in the capture; capture both directions", side.missing, c.sideName(reassembly.Side(from)))))
		}
	}
}

func (c *conn) whenDiverge(note func() *Finding) {
	if c.diverge {
		c.emitPartial(note())
	} else {
		c.waitingNotes = append(c.waitingNotes, note)
	}
}

// noteOnce reports something unread, unless the same was said of this connection before.
func (c *conn) noteOnce(rule RuleID, at reassembly.Position, text string) {
	if !slices.Contains(c.noted, text) {
		c.noted = append(c.noted, text)
		c.whenDiverge(func() *Finding { return c.d.finding(rule, at, text) })
	}
}

func (c *conn) Obstructed(from reassembly.Side, o websocket.Obstacle, at reassembly.Position) {
	rule := StreamUnreadable
	if o.Limit {
		rule = LimitReached
	}
	text := fmt.Sprintf("not everything from the %s was read: %s", c.sideName(from), o.Reason)
	if !o.Limit || c.diverge {
		c.noteOnce(rule, at, text)
	} else if !slices.Contains(c.noted, text) {
		// The limit may be the very reason why the connection is never recognised.
		c.noted = append(c.noted, text)
		c.emitNote(c.d.finding(rule, at, fmt.Sprintf("on %s, %s", c.endpoints(), text)))
		c.waitingNotes = append(c.waitingNotes, func() *Finding { return c.d.finding(rule, at, text) })
	}
}

func (c *conn) Undecrypted(reason, serverName string, final bool, at reassembly.Position) {
	name := ""
	if serverName != "" {
		name = fmt.Sprintf(" (server name %s)", quote(clip(serverName)))
	}
	f := c.d.finding(TLSUndecrypted, at, fmt.Sprintf("TLS on %s%s was not decrypted: %s", c.endpoints(), name, reason))
	f.Partial = c.diverge
	c.emitNote(f)
	if final && !c.diverge {
		c.Foreign()
	}
}

// closeUnrecognised says what a connection without Diverge may have been.
func (c *conn) closeUnrecognised() {
	switch {
	case c.laterSign != "" && c.unknownGreeting && c.authLike <= handshakeFrames:
		c.emitNote(c.d.finding(LaterBuild, c.laterAt, fmt.Sprintf(
			"the WebSocket %s opens with what looks like an auth frame of no known build; if it is Diverge, it is a later build, and it was not checked", c.endpoints())))
	case c.isWebSocket || c.tls != nil || c.foreign:
	case c.looksEncrypted:
		c.d.totals.TLSConnections++
		c.Undecrypted("its handshake is not in the capture; start capturing before the connection opens", "", false, c.tcp.Start)
	case !c.tcp.Handshake:
		c.d.totals.Unrecognised++
	}
}
