package stream

import (
	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/reassembly"
)

const (
	// maxGapNotes is how many gaps of one connection get a note each. Its record counts them all.
	maxGapNotes = 5
	// tlsSniffedSegments is how many of a midstream connection's first segments are tested for TLS records.
	tlsSniffedSegments = 16
)

// Gaps counts what is missing of one side's bytes.
type Gaps struct {
	Count, Bytes uint64

	first        reassembly.Position
	segments     uint64 // that were captured
	lastPacket   uint64
	countedAfter uint64 // one more than segments, while the latest gap goes on
}

// GapCount returns the gaps of both sides.
func (c *Conn) GapCount() uint64 { return c.Gaps[0].Count + c.Gaps[1].Count }

// BeforeStart reports whether a gap that comes now only stands for what a side sent before the capture began.
func (c *Conn) BeforeStart(from reassembly.Side) bool {
	return c.Gaps[from].segments == 0 && !c.TCP.Handshake
}

func (c *Conn) countData(from reassembly.Side, data []byte, at reassembly.Position) {
	g := &c.Gaps[from]
	g.segments++
	g.lastPacket = at.Packet
	if g.segments <= tlsSniffedSegments && c.content == unknownContent && !c.TCP.Handshake && tlsstream.LooksLikeRecord(data) {
		c.content = lateTLS
	}
}

func (c *Conn) countGap(from reassembly.Side, length int64, at reassembly.Position) {
	g := &c.Gaps[from]
	if g.Bytes == 0 {
		g.first = at
	}
	g.Bytes += uint64(length)
	if g.countedAfter > g.segments || c.BeforeStart(from) {
		return
	}
	g.Count, g.countedAfter = g.Count+1, g.segments+1
	if total := c.GapCount(); total <= maxGapNotes {
		c.noteIfDiverge(Note{Kind: MissingBytes, At: at, From: from, Count: length, Snapped: g.lastPacket == at.Packet, LastOfItsKind: total == maxGapNotes})
	}
}

// noteSilentSides covers the one gap that countGap passes over: a whole direction of a connection joined late.
func (c *Conn) noteSilentSides() {
	for from := range c.Gaps {
		if g := &c.Gaps[from]; g.segments == 0 && g.Count == 0 && g.Bytes > 0 {
			g.Count++
			c.noteIfDiverge(Note{Kind: SilentSide, At: g.first, From: reassembly.Side(from), Count: int64(g.Bytes)})
		}
	}
}
