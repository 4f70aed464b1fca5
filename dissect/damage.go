package dissect

import (
	"slices"

	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

const (
	// maxGapNotes is how many gaps of one connection get a note each. Its record counts them all.
	maxGapNotes = 5
	// tlsSniffedSegments is how many of a midstream connection's first segments are tested for TLS records.
	tlsSniffedSegments = 16
)

// damage is what could not be read of a connection. Its notes wait until the connection is known to carry Diverge.
type damage struct {
	gaps         [2]gaps // by side
	waitingNotes []func() *Finding
	noted        []string
	undecrypted  bool
}

// gaps counts what is missing of one side's bytes.
type gaps struct {
	count, bytes uint64
	first        reassembly.Position
	segments     uint64 // that were captured
	lastPacket   uint64
	countedAfter uint64 // one more than segments, while the latest gap goes on
}

func (c *conn) noteData(from reassembly.Side, data []byte, at reassembly.Position) {
	g := &c.gaps[from]
	g.segments++
	g.lastPacket = at.Packet
	if g.segments <= tlsSniffedSegments && c.carries == carriesUnknown && !c.tcp.Handshake && tlsstream.LooksLikeRecord(data) {
		c.carries = carriesLateTLS
	}
}

func (c *conn) noteGap(from reassembly.Side, length int64, at reassembly.Position) {
	g := &c.gaps[from]
	if g.bytes == 0 {
		g.first = at
	}
	g.bytes += uint64(length)
	// Bytes before the first captured one are the late start itself.
	if g.countedAfter > g.segments || g.segments == 0 && !c.tcp.Handshake {
		return
	}
	g.count, g.countedAfter = g.count+1, g.segments+1
	total, snapped := c.gaps[0].count+c.gaps[1].count, g.lastPacket == at.Packet
	if total <= maxGapNotes {
		c.whenDiverge(func() *Finding {
			return c.d.finding(CaptureGap, at, words.Gap(length, string(c.sideName(from)), snapped, total == maxGapNotes))
		})
	}
}

// noteSilentSides covers the one gap that noteGap passes over: a whole direction of a connection joined late.
func (c *conn) noteSilentSides() {
	for from := range c.gaps {
		if g := &c.gaps[from]; g.segments == 0 && g.count == 0 && g.bytes > 0 {
			g.count++
			c.emitPartial(c.d.finding(CaptureGap, g.first, words.SilentSide(g.bytes, string(c.sideName(reassembly.Side(from))))))
		}
	}
}

func (c *conn) whenDiverge(note func() *Finding) {
	if c.diverge() {
		c.emitPartial(note())
	} else {
		c.waitingNotes = append(c.waitingNotes, note)
	}
}

// noteRecognised reports what was waiting for the connection to show itself to be Diverge.
func (c *conn) noteRecognised(dropped int) {
	if c.joinedLate() {
		c.noteOnce(Midstream, c.tcp.Start, words.JoinedLate)
	}
	if dropped > 0 {
		c.noteOnce(LimitReached, c.tcp.Start, words.RecognisedLate)
	}
	for _, note := range c.waitingNotes {
		c.emitPartial(note())
	}
	c.waitingNotes = nil
}

// noteOnce reports something unread, unless the same was said of this connection before.
func (c *conn) noteOnce(rule RuleID, at reassembly.Position, text string) {
	if !slices.Contains(c.noted, text) {
		c.noted = append(c.noted, text)
		c.whenDiverge(func() *Finding { return c.d.finding(rule, at, text) })
	}
}

// Obstructed implements websocket.Handler.
func (c *conn) Obstructed(from reassembly.Side, o websocket.Obstacle, at reassembly.Position) {
	rule, text := StreamUnreadable, words.Obstacle(string(c.sideName(from)), o.Reason)
	if o.Limit {
		rule = LimitReached
	}
	// The limit may be the very reason why the connection is never recognised.
	if o.Limit && !c.diverge() && !slices.Contains(c.noted, text) {
		c.emitNote(c.d.finding(rule, at, words.OnConnection(c.endpoints(), text)))
	}
	c.noteOnce(rule, at, text)
}

// Undecrypted implements tlsstream.Observer.
func (c *conn) Undecrypted(reason, serverName string, final bool, at reassembly.Position) {
	f := c.d.finding(TLSUndecrypted, at, words.Undecrypted(c.endpoints(), serverName, reason))
	f.Partial, c.undecrypted = c.diverge(), true
	c.emitNote(f)
	if final && !c.diverge() {
		c.Foreign()
	}
}

// noteUnrecognised says what a connection without Diverge may have been.
func (c *conn) noteUnrecognised() {
	switch at, maybe := c.recogniser.MayBeUnknownBuild(); {
	case maybe:
		c.emitNote(c.d.finding(LaterBuild, at, words.UnknownBuild(c.endpoints())))
	case c.tls != nil:
	case c.carries == carriesLateTLS:
		c.d.totals.TLSConnections++
		c.Undecrypted(words.LateTLS, "", false, c.tcp.Start)
	case c.carries == carriesUnknown && !c.tcp.Handshake:
		c.d.totals.Unrecognised++
	}
}
