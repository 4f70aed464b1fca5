package stream

import (
	"cmp"
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/stream/proxy"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// legs is a connection's part in a WebSocket that passes through a proxy.
type legs struct {
	// Path has the leg that is read and those that follow it, from the dialer's to the listener's. Only the one that is
	// read has it, and Reader leads there from the others.
	Path   []*Conn
	Reader *Conn
	LegEnd *reassembly.End // as TCP shows it; nil while the leg is open

	leg proxy.Leg
}

// Closer is who sent a leg's first FIN or its RST.
type Closer uint8

// The closers.
const (
	Nobody Closer = iota
	TheDialer
	TheListener
	TheProxy
)

// legOwner is a connection as the proxy.Owner.
type legOwner struct{ *Conn }

func ownerOf(l *proxy.Leg) *Conn { return l.Owner.(legOwner).Conn }

func (c legOwner) Committed() bool                 { return c.Diverge() }
func (c legOwner) Resume(m *websocket.Message)     { c.Recogniser.Message(m) }
func (c legOwner) ResumeLoss(from reassembly.Side) { c.Recogniser.Lost(from) }

func (c legOwner) Follow(read *proxy.Leg) {
	reader := ownerOf(read)
	c.Reader, reader.Path = reader, nil
	reader.LegEnd = cmp.Or(reader.LegEnd, reader.End) // It may have closed while this leg was held back.
	for _, l := range read.Path() {
		reader.Path = append(reader.Path, ownerOf(l))
	}
	switch {
	case c.Diverge():
		// Both legs were recognised separately. Keep this leg's findings, and stop reading it.
		c.Recogniser.Close()
		c.endDiverge(reassembly.End{Cause: reassembly.Replaced, At: c.Last})
	case c.content == webSocket:
		c.pool.WebSockets--
	}
	c.consumer.Superseded()
	reader.consumer.PathChanged()
	if reader.Diverge() {
		reader.adoptLegs()
	}
}

// adoptLegs treats the other legs of a Diverge connection as Diverge too.
func (c *Conn) adoptLegs() {
	for _, l := range c.Path {
		_, listener := l.LegAddresses()
		l.TCP.Pin()
		l.markServing(l.leg.Dialer().Peer())
		c.consumer.PathServes(listener)
	}
}

// LegDialer returns the side that dialled a leg, which the recogniser does not learn if the leg is not read.
func (c *Conn) LegDialer() reassembly.Side { return c.leg.Dialer() }

// LegAddresses returns the two ends of one leg.
func (c *Conn) LegAddresses() (dialer, listener netip.AddrPort) {
	return c.TCP.Endpoints[c.leg.Dialer()], c.TCP.Endpoints[c.leg.Dialer().Peer()]
}

// OuterLeg returns the leg that reaches one of the connection's ends, and that end's side of it.
func (c *Conn) OuterLeg(side reassembly.Side) (*Conn, reassembly.Side) {
	switch {
	case c.Path == nil:
		return c, side
	case side == c.leg.Dialer():
		return c.Path[0], c.Path[0].leg.Dialer()
	}
	last := c.Path[len(c.Path)-1]
	return last, last.leg.Dialer().Peer()
}

// endOfWhole says which end of which connection one side of this socket is. It returns nil for a proxy's side.
func (c *Conn) endOfWhole(side reassembly.Side) (*Conn, reassembly.Side) {
	whole, end := c, side
	if c.Reader != nil {
		whole, end = c.Reader, side^c.leg.Dialer()^c.Reader.leg.Dialer()
	}
	if outer, _ := whole.OuterLeg(end); outer != c {
		return nil, end
	}
	return whole, end
}

// Health implements reassembly.HealthStream. A sign at a proxy's own end is dropped, since it only follows from the
// state of an outer one. One about the path to that end is kept.
func (c *Conn) Health(sign reassembly.Sign) {
	if whole, side := c.endOfWhole(sign.Side); whole != nil {
		sign.Side = side
		whole.consumer.Sign(sign)
	} else if whole, side := c.endOfWhole(sign.Side.Peer()); whole != nil && sign.Kind.OfPath() {
		sign.Side = side.Peer()
		whole.consumer.Sign(sign)
	}
}

// AnyLegOpen reports whether a leg on the Path has yet to close.
func (c *Conn) AnyLegOpen() bool {
	return slices.ContainsFunc(c.Path, func(l *Conn) bool { return l.LegEnd == nil })
}

// closeFollower ends a leg that was not read.
func (c *Conn) closeFollower(end reassembly.End) {
	c.recycleSocket()
	if !c.Diverge() {
		c.consumer.Ended(end)
	}
	c.Reader.consumer.OtherLegEnded(end)
	c.Reader.legClosed()
}

// legClosed is called on the leg that is read, as each leg on its Path closes.
func (c *Conn) legClosed() {
	if c.AnyLegOpen() {
		return
	}
	for _, l := range c.Path {
		if l != c {
			c.noteUnreadLeg(l)
		}
	}
	c.consumer.PathClosed()
}

func (c *Conn) noteUnreadLeg(l *Conn) {
	unread := l.leg.Unread(c.LegEnd.Cause == reassembly.CaptureEnded)
	// If the leg that was read is whole and shows no Diverge, the other has none either.
	if unread == 0 || !c.Diverge() && c.GapCount() == 0 {
		return
	}
	dialer, listener := l.LegAddresses()
	c.note(Note{Kind: LegUnread, At: l.Last, Count: int64(unread), Dialer: dialer, Listener: listener, Partial: c.Diverge()})
}

// LegCloser returns who closed or reset one leg.
func (c *Conn) LegCloser() Closer {
	if !deliberate(c.LegEnd) {
		return Nobody
	}
	switch whole, _ := c.endOfWhole(c.LegEnd.By); {
	case whole == nil:
		return TheProxy
	case c.LegEnd.By == c.leg.Dialer():
		return TheDialer
	}
	return TheListener
}

// FirstClosed returns the leg with the first FIN or RST, or nil.
func (c *Conn) FirstClosed() (first *Conn) {
	for _, l := range c.Path {
		if deliberate(l.LegEnd) && (first == nil || l.LegEnd.At.Time < first.LegEnd.At.Time) {
			first = l
		}
	}
	return first
}

// PathCloser returns who closed the first leg. It is Nobody after a Close frame, which a proxy only passes on.
func (c *Conn) PathCloser() Closer {
	if first := c.FirstClosed(); first != nil && c.closing == nil {
		return first.LegCloser()
	}
	return Nobody
}

// ProxyMayHaveClosed reports whether an ended connection's close came by way of a proxy whose other leg does not show it.
func (c *Conn) ProxyMayHaveClosed() bool {
	return c.closing == nil && (c.AnyLegOpen() || c.Path == nil && c.Client().IsValid() && c.End.By == c.Dialer())
}
