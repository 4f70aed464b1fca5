package stream

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// Consumer takes one connection's frames, and what happens to the connection as a whole.
type Consumer interface {
	recognise.Consumer
	OpeningConsumer
	// Sign gives a sign of TCP's health at one of the two outer ends, whichever leg showed it.
	Sign(sign reassembly.Sign)
	// Ended comes once, after the last frame. If the connection is Diverge, its End is set.
	Ended(end reassembly.End)

	// Superseded says that another leg is read in place of this one.
	Superseded()
	// PathChanged says that the leg that is read has one more that follows it.
	PathChanged()
	// PathServes gives the listener of each of those legs, once the connection is known to be Diverge.
	PathServes(listener netip.AddrPort)
	// PathClosed comes when all of them have closed.
	PathClosed()
	// OtherLegEnded gives the end of a leg that is not read.
	OtherLegEnded(end reassembly.End)

	// Needs and WorthWatching are the hints that come back: which bytes to keep, and whether a connection that cannot be
	// read is of any interest.
	Needs(header *codec.Frame) Need
	WorthWatching() bool
}

// content is what a connection is known to carry, apart from Diverge.
type content uint8

const (
	unknownContent content = iota
	lateTLS                // its bytes look like TLS records, but the handshake was not captured
	foreignContent
	webSocket
)

// Traffic counts one side's frames and their bytes.
type Traffic struct{ Frames, Bytes uint64 }

// Conn is the layers of one TCP connection. Its exported fields are to be read only.
type Conn struct {
	TCP        *reassembly.Conn
	Recogniser recognise.Recogniser
	Upgrade    *websocket.Upgrade  // nil unless it was seen
	TLS        *TLS                // nil unless a ClientHello was seen
	Aliases    [][2]netip.AddrPort // its other addresses, by side
	Traffic    [2]Traffic          // by side
	Last       reassembly.Position // the latest data
	// End is how a Diverge connection ended. A Close frame counts before a FIN.
	End *reassembly.End

	pool     *Pool
	consumer Consumer
	outer    *websocket.Socket
	tls      *tlsState         // nil unless a ClientHello was seen
	socket   *websocket.Socket // the innermost, which differs from outer under TLS
	captured [2]captured       // by side
	gaps     *[2]gaps          // by side; nil until there is one
	proxied  *netip.AddrPort   // the client in its PROXY protocol header
	closing  *CloseFrame       // the first
	parting  parting
	cost     int // in the ledger

	content     content
	undecrypted bool
	opening
	legs
	unread *unread // nil until there is such a part
}

// Init prepares the zero Conn.
func (c *Conn) Init(pool *Pool, tcp *reassembly.Conn, consumer Consumer) {
	c.pool, c.TCP, c.consumer, c.Last = pool, tcp, consumer, tcp.Start
	c.outer = c.openSocket(tcp.Handshake)
	c.socket = c.outer
	c.leg.Init(&pool.proxies, legOwner{c}, tcp)
	c.Recogniser.Init(&pool.recognisers, frameRelay{c})
	c.Recogniser.Connects(&tcp.Endpoints)
	c.setCost(pool.connCost())
	if show := pool.options.Wire; show != nil {
		show(&wire.Event{Kind: wire.Opened, Connection: tcp.ID, TCP: tcp})
	}
}

// Diverge reports whether the connection has been recognised.
func (c *Conn) Diverge() bool { return c.Recogniser.Stage() != recognise.Undecided }

// Dialer returns the side that dialled, as far as is known.
func (c *Conn) Dialer() reassembly.Side { return c.Recogniser.Dialer() }

// JoinedLate reports whether the connection was open before the capture began.
func (c *Conn) JoinedLate() bool { return c.Upgrade == nil && !c.TCP.Handshake }

// Data implements reassembly.Stream.
func (c *Conn) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	if show := c.pool.options.Wire; show != nil {
		show(&wire.Event{Kind: wire.Data, Connection: c.TCP.ID, From: from, At: at, Head: data})
	}
	c.Last = at
	c.countData(from, data, at)
	c.parting.noteData(from, len(data), at)
	c.answering(from, clientHello)
	c.outer.Data(from, data, at)
	if c.tls != nil {
		c.weighTLS(at)
	}
}

// Gap implements reassembly.Stream.
func (c *Conn) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	if show := c.pool.options.Wire; show != nil {
		show(&wire.Event{Kind: wire.Gap, Connection: c.TCP.ID, From: from, At: at, Size: length})
	}
	c.countGap(from, length, at)
	c.leg.Gap()
	c.Recogniser.Gap(from)
	c.outer.Gap(from, length, at)
}

// Close implements reassembly.Stream.
func (c *Conn) Close(end reassembly.End) {
	if show := c.pool.options.Wire; show != nil {
		show(&wire.Event{Kind: wire.Ended, Connection: c.TCP.ID, TCP: c.TCP})
	}
	c.closeSocket(end)
	c.leg.Close()
	if c.Reader != nil || c.Path != nil {
		c.LegEnd = new(end)
	}
	c.Recogniser.Close()
	if c.Reader != nil {
		c.closeFollower(end)
		return
	}
	if c.Path != nil {
		c.legClosed()
	}
	if c.content == webSocket {
		c.pool.WebSocketMessages += c.socket.Messages
	}
	if c.Diverge() {
		c.recycleSocket()
		c.endDiverge(end)
		return
	}
	c.noteIfUnreadable()
	c.recycleSocket()
	c.consumer.Ended(end)
	c.noteUnrecognised()
}

func (c *Conn) recycleSocket() {
	if c.socket != c.outer {
		c.pool.sockets.Recycle(c.socket)
	}
	c.pool.sockets.Recycle(c.outer)
	c.outer, c.socket = nil, nil
}

func (c *Conn) endDiverge(end reassembly.End) {
	c.noteSilentSides()
	if c.closing != nil && end.Cause != reassembly.Reset {
		end.Cause, end.By = reassembly.Closed, c.closing.By
	}
	c.End = &end
	c.consumer.Ended(end)
}

// Alias implements reassembly.AliasStream.
func (c *Conn) Alias(endpoints [2]netip.AddrPort) {
	if show := c.pool.options.Wire; show != nil {
		show(&wire.Event{Kind: wire.Alias, Connection: c.TCP.ID, Endpoints: endpoints})
	}
	c.Aliases = append(c.Aliases, endpoints)
	if c.Diverge() {
		c.pool.servesDiverge(endpoints[c.Dialer().Peer()])
	}
}
