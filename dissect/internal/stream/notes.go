package stream

import (
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// NoteKind is a reason why something was not read.
type NoteKind uint8

// The kinds of Note, with the fields that they set.
const (
	MissingBytes   NoteKind = iota // From, Count, Snapped, LastOfItsKind
	SilentSide                     // From, Count: none of its bytes was captured
	Obstructed                     // From, Reason, Limit
	JoinedLate                     // it was open before the capture began
	RecognisedLate                 // its first messages were not held
	UpgradeRefused                 // Count is the status
	Undecrypted                    // Reason, ServerName, LastOfItsKind
	LateTLS                        // LastOfItsKind: its handshake was not captured
	NoRoomForTLS
	UnknownBuild // it may be Diverge
	HTTP2
	LegUnread  // Count messages; Dialer and Listener are the leg's
	Unreadable // Cause: nothing was read of it, and its Listener serves Diverge
)

// Note says what was not read of a connection.
type Note struct {
	Kind    NoteKind
	At      reassembly.Position
	Partial bool // Diverge traffic may have gone unread
	// Only a Diverge connection is named by its ID. Any other has a Filter.
	Connection       uint64
	Filter           string
	Dialer, Listener netip.AddrPort

	From       reassembly.Side
	FromDialer bool
	Count      int64
	Reason     string // a clause, free of bytes from the wire
	ServerName string
	Limit      bool // the Reason is one of the stated limits
	Snapped    bool // the snap length cut the bytes off
	// LastOfItsKind says that any more are only counted.
	LastOfItsKind bool
	Cause         *Note // of the kind HTTP2, JoinedLate, MissingBytes or Obstructed
}

// unread is what is kept about the parts of a connection that were not read.
type unread struct {
	waiting   []Note // until the connection is known to be Diverge
	obstacles []obstacle
}

// unreadParts returns that, to add to it.
func (c *Conn) unreadParts() *unread {
	if c.unread == nil {
		c.unread = new(unread)
	}
	return c.unread
}

func (c *Conn) obstacles() []obstacle {
	if c.unread == nil {
		return nil
	}
	return c.unread.obstacles
}

type obstacle struct {
	from reassembly.Side
	websocket.Obstacle
}

func (o obstacle) note(at reassembly.Position) Note {
	return Note{Kind: Obstructed, At: at, From: o.from, Reason: o.Reason, Limit: o.Limit}
}

// note names the connection in a note, and passes that on.
func (c *Conn) note(n Note) { c.pool.options.Note(new(c.named(n))) }

func (c *Conn) named(n Note) Note {
	if c.Diverge() {
		n.Connection = c.TCP.ID
	} else {
		n.Filter = c.Filter()
	}
	if !n.Dialer.IsValid() {
		n.Dialer, n.Listener = c.TCP.Endpoints[c.Dialer()], c.TCP.Endpoints[c.Dialer().Peer()]
	}
	n.FromDialer = n.From == c.Dialer()
	return n
}

// noteIfDiverge holds a note back until the connection is recognised.
func (c *Conn) noteIfDiverge(n Note) {
	n.Partial = true
	if c.Diverge() {
		c.note(n)
	} else {
		u := c.unreadParts()
		u.waiting = append(u.waiting, n)
	}
}

func (c *Conn) noteRecognised(dropped int) {
	if c.JoinedLate() {
		c.noteIfDiverge(Note{Kind: JoinedLate, At: c.TCP.Start})
	}
	if dropped > 0 {
		c.noteIfDiverge(Note{Kind: RecognisedLate, At: c.TCP.Start})
	}
	if u := c.unread; u != nil {
		for _, n := range u.waiting {
			c.note(n)
		}
		u.waiting = nil
	}
}

// Obstructed notes each obstacle once.
func (c messageHandler) Obstructed(from reassembly.Side, met websocket.Obstacle, at reassembly.Position) {
	o, u := obstacle{from, met}, c.unreadParts()
	if slices.Contains(u.obstacles, o) {
		return
	}
	u.obstacles = append(u.obstacles, o)
	// The limit may be the very reason why the connection is never recognised.
	if o.Limit && !c.Diverge() {
		c.note(o.note(at))
	}
	c.noteIfDiverge(o.note(at))
}

// noteUnrecognised says what a connection that has ended without Diverge may have been.
func (c *Conn) noteUnrecognised() {
	switch at, maybe := c.Recogniser.MayBeUnknownBuild(); {
	case maybe:
		c.note(Note{Kind: UnknownBuild, At: at})
	case c.TLS != nil:
	case c.content == lateTLS:
		c.pool.TLSConnections++
		c.noteUndecrypted(Note{Kind: LateTLS, At: c.TCP.Start})
	case c.content == unknownContent && !c.TCP.Handshake:
		c.pool.Unrecognised++
	}
}

// noteHTTP2 notes only the first, since a capture may hold thousands of connections of gRPC.
func (c *Conn) noteHTTP2() {
	if !c.pool.listeners.http2Noted && c.socket.HTTP2() {
		c.pool.listeners.http2Noted = true
		c.note(Note{Kind: HTTP2, At: c.Last})
	}
}
