package stream

import (
	"time"

	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

const (
	// maxFarewell is the largest TLS record that holds an alert or a bare Close frame. One with a Diverge frame is larger.
	maxFarewell = 31
	// moment is how long a close may take, and how long a health check may last.
	moment = int64(time.Second)
	// checkTurns is how often the speaker can change in a TLS handshake and one HTTP request.
	checkTurns = 6
)

// CloseFrame is a WebSocket Close frame, without its reason.
type CloseFrame struct {
	By   reassembly.Side
	Code uint16 // 0 if it has none
	At   reassembly.Position
}

// LastWords is what one side had sent, or failed to, when its connection ended.
type LastWords struct {
	// Pinged is when it was sent the oldest ping that it did not answer, or 0.
	Pinged int64
	// Size is that of its latest message, and Unfinished says that the end came in the middle of it.
	Size       int64
	Unfinished bool
	// Misframed says that it sent an invalid frame header, and Intruded that this came of a ping inside a frame.
	Misframed, Intruded bool
}

// parting follows what may come to explain a connection's end.
type parting struct {
	words    [2]LastWords
	farewell int64 // the time of the latest segment that is small enough for one
	turns    uint8 // up to one more than checkTurns
	speaker  reassembly.Side
	ending   bool
}

func (p *parting) noteMessage(m *websocket.Message) {
	if !m.Doubtful {
		p.words[m.From].Size, p.words[m.From].Unfinished = m.Size, p.ending
	}
}

func (p *parting) noteData(from reassembly.Side, size int, at reassembly.Position) {
	if size <= maxFarewell {
		p.farewell = at.Time
	}
	if p.turns == 0 || from != p.speaker {
		p.turns, p.speaker = min(p.turns, checkTurns)+1, from
	}
}

func (c *Conn) closeSocket(end reassembly.End) {
	c.parting.ending = true
	c.outer.Close(end)
	for side := range c.parting.words {
		// Of a direction that was not captured, nothing is known.
		if c.Traffic[side].Frames > 0 {
			c.parting.words[side].Pinged = c.socket.Pinged(reassembly.Side(side))
		}
	}
	for _, o := range c.obstacles() {
		w := &c.parting.words[o.from]
		w.Intruded = w.Intruded || o.Obstacle == websocket.ControlInsideFrame
		w.Misframed = w.Misframed || w.Intruded || o.Obstacle == websocket.BadHeader
	}
}

// CloseFrame returns the connection's first, or nil.
func (c *Conn) CloseFrame() *CloseFrame { return c.closing }

// LastWords returns those of one side of a connection that has ended.
func (c *Conn) LastWords(side reassembly.Side) LastWords { return c.parting.words[side] }

// MayHaveBeenDone reports whether a connection that cannot be read looks, at its end, as if it had had its last word,
// or had been a mere health check. Such connections often end with a reset.
func (c *Conn) MayHaveBeenDone(end reassembly.End) bool {
	brief := c.TCP.Handshake && c.parting.turns <= checkTurns && end.At.Time-c.TCP.Start.Time < moment
	return brief || end.At.Time-c.parting.farewell < moment
}
