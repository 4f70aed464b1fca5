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

// captured counts one side's segments.
type captured struct{ segments, lastPacket uint64 }

// gaps counts what is missing of one side's bytes.
type gaps struct {
	count, bytes uint64
	first        reassembly.Position
	countedAfter uint64 // one more than the captured segments, while the latest gap goes on
}

func (c *Conn) gapsOf(side reassembly.Side) gaps {
	if c.gaps == nil {
		return gaps{}
	}
	return c.gaps[side]
}

// GapCount returns the gaps of both sides.
func (c *Conn) GapCount() uint64 { return c.gapsOf(0).count + c.gapsOf(1).count }

// MissingBytes returns the bytes in them, and those from before a late start.
func (c *Conn) MissingBytes() uint64 { return c.gapsOf(0).bytes + c.gapsOf(1).bytes }

// BeforeStart reports whether a gap that comes now only stands for what a side sent before the capture began.
func (c *Conn) BeforeStart(from reassembly.Side) bool {
	return c.captured[from].segments == 0 && !c.TCP.Handshake
}

func (c *Conn) countData(from reassembly.Side, data []byte, at reassembly.Position) {
	seen := &c.captured[from]
	seen.segments++
	seen.lastPacket = at.Packet
	if seen.segments <= tlsSniffedSegments && c.content == unknownContent && !c.TCP.Handshake && tlsstream.LooksLikeRecord(data) {
		c.content = lateTLS
	}
}

func (c *Conn) countGap(from reassembly.Side, length int64, at reassembly.Position) {
	if c.gaps == nil {
		c.gaps = new([2]gaps)
	}
	g, seen := &c.gaps[from], c.captured[from]
	if g.bytes == 0 {
		g.first = at
	}
	g.bytes += uint64(length)
	if g.countedAfter > seen.segments || c.BeforeStart(from) {
		return
	}
	g.count, g.countedAfter = g.count+1, seen.segments+1
	if total := c.GapCount(); total <= maxGapNotes {
		c.noteIfDiverge(Note{Kind: MissingBytes, At: at, From: from, Count: length, Snapped: seen.lastPacket == at.Packet, LastOfItsKind: total == maxGapNotes})
	}
}

// noteSilentSides covers the one gap that countGap passes over: a whole direction of a connection joined late.
func (c *Conn) noteSilentSides() {
	if c.gaps == nil {
		return
	}
	for from := range c.gaps {
		if g := &c.gaps[from]; c.captured[from].segments == 0 && g.count == 0 && g.bytes > 0 {
			g.count++
			c.noteIfDiverge(Note{Kind: SilentSide, At: g.first, From: reassembly.Side(from), Count: int64(g.bytes)})
		}
	}
}
