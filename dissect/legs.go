package dissect

import (
	"cmp"
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/stream/proxy"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

// legs is a connection's part in a WebSocket that passes through a proxy.
type legs struct {
	leg proxy.Leg
	// path has the leg that is read and those that follow it, from the dialer's to the listener's. Only the one that is
	// read has it, and reader leads there from the others.
	path   []*conn
	reader *conn
	legEnd *reassembly.End // as TCP shows it
	// recordWaits says that the connection's scopes have been reported, and that another leg is still open.
	recordWaits bool
}

// legOwner is a connection as the proxy package's Owner.
type legOwner struct{ *conn }

func ownerOf(l *proxy.Leg) *conn { return l.Owner.(legOwner).conn }

func (c legOwner) Committed() bool                 { return c.diverge() }
func (c legOwner) Resume(m *websocket.Message)     { c.recogniser.Message(m) }
func (c legOwner) ResumeLoss(from reassembly.Side) { c.recogniser.Lost(from) }

func (c legOwner) Follow(read *proxy.Leg) {
	reader := ownerOf(read)
	c.reader, reader.path = reader, nil
	reader.legEnd = cmp.Or(reader.legEnd, reader.end) // It may have closed while this leg was held back.
	for _, l := range read.Path() {
		reader.path = append(reader.path, ownerOf(l))
	}
	switch {
	case c.diverge():
		// Each leg showed Diverge in frames that the other lacked. What was said of this one stands, and ends here.
		c.recogniser.Close()
		c.scopes.Abandon()
		c.finish(reassembly.End{Cause: reassembly.Replaced, At: c.last})
	case c.carries == carriesWebSocket:
		c.d.totals.WebSockets--
	}
	c.watch.Protocol = diagnose.Foreign
	for side := range reader.watch.Endpoints {
		reader.watch.Endpoints[side] = reader.outerAddress(reassembly.Side(side))
	}
	reader.scopes.Provider = netip.AddrPort{} // The next frame works it out anew.
	if reader.diverge() {
		reader.adoptLegs()
	}
}

// adoptLegs treats the other legs of a Diverge connection as Diverge too.
func (c *conn) adoptLegs() {
	for _, l := range c.path {
		_, listener := l.legAddresses()
		l.tcp.Pin()
		l.markServing(l.leg.Dialer().Peer())
		c.d.diagnosis.Serves(&c.watch.Socket, listener)
	}
}

func (c *conn) legAddresses() (dialer, listener netip.AddrPort) {
	return c.tcp.Endpoints[c.leg.Dialer()], c.tcp.Endpoints[c.leg.Dialer().Peer()]
}

// outerLeg returns the leg that reaches one of the connection's ends, and that end's side of it.
func (c *conn) outerLeg(side reassembly.Side) (*conn, reassembly.Side) {
	switch {
	case c.path == nil:
		return c, side
	case side == c.leg.Dialer():
		return c.path[0], c.path[0].leg.Dialer()
	}
	last := c.path[len(c.path)-1]
	return last, last.leg.Dialer().Peer()
}

// outerAddress returns the address of one end, beyond any proxy whose other leg was captured.
func (c *conn) outerAddress(side reassembly.Side) netip.AddrPort {
	l, side := c.outerLeg(side)
	return l.tcp.Endpoints[side]
}

// endOfWhole says which end of which connection one side of this socket is. It returns nil for a proxy's side.
func (c *conn) endOfWhole(side reassembly.Side) (*conn, reassembly.Side) {
	whole, end := c, side
	if c.reader != nil {
		whole, end = c.reader, side^c.leg.Dialer()^c.reader.leg.Dialer()
	}
	if outer, _ := whole.outerLeg(end); outer != c {
		return nil, end
	}
	return whole, end
}

func (c *conn) anyLegOpen() bool {
	return slices.ContainsFunc(c.path, func(l *conn) bool { return l.legEnd == nil })
}

// legEnded is called on the leg that is read, as each of its legs ends.
func (c *conn) legEnded() {
	if c.anyLegOpen() {
		return
	}
	for _, l := range c.path {
		if l != c {
			c.noteUnreadLeg(l)
		}
	}
	if c.recordWaits {
		c.report()
	}
}

func (c *conn) noteUnreadLeg(l *conn) {
	unread := l.leg.Unread(c.legEnd.Cause == reassembly.CaptureEnded)
	// Where nothing is missing, the leg that was read is proof enough that this is no Diverge.
	if unread == 0 || !c.diverge() && c.gaps[0].count+c.gaps[1].count == 0 {
		return
	}
	dialer, listener := l.legAddresses()
	f := c.d.finding(LegUnread, l.last, words.UnreadLeg(unread, dialer, listener))
	f.Partial = c.diverge()
	c.emitNote(f)
}

// firstClosed returns the leg with the first FIN or RST and who sent that, or nil.
func (c *conn) firstClosed() (first *conn, by Party) {
	for _, l := range c.path {
		if l.legClosed() && (first == nil || l.legEnd.At.Time < first.legEnd.At.Time) {
			first = l
		}
	}
	if first == nil {
		return nil, ""
	}
	return first, first.legCloser()
}

// endedByProxy leaves out a close that began with a Close frame, which a proxy only passes on.
func (c *conn) endedByProxy() bool {
	_, by := c.firstClosed()
	return by == ByProxy && c.closing == nil
}

// wordCloser names who ended the connection, given the party from whose side that came.
func (c *conn) wordCloser(party string) string {
	unseen := c.anyLegOpen() || c.path == nil && c.client().IsValid() && c.end.By == c.dialer()
	switch {
	case c.closing == nil && unseen:
		return party + " or a proxy"
	case c.endedByProxy():
		return string(ByProxy)
	}
	return party
}

func (c *conn) legClosed() bool {
	return c.legEnd != nil && (c.legEnd.Cause == reassembly.Closed || c.legEnd.Cause == reassembly.Reset)
}

func (c *conn) legCloser() Party {
	switch whole, _ := c.endOfWhole(c.legEnd.By); {
	case whole == nil:
		return ByProxy
	case c.legEnd.By == c.leg.Dialer():
		return Dialer
	}
	return Listener
}

// describeLegs adds what the other legs show to a connection's record.
func (c *conn) describeLegs(r *Connection) {
	first, by := c.firstClosed()
	// A Close frame passes through the proxy, so it names the end that sent it.
	if first != nil && c.closing == nil {
		r.EndedBy = by
	}
	r.Proxy = &Proxy{}
	for _, l := range c.path {
		dialer, listener := l.legAddresses()
		leg := ProxyLeg{
			Dialer: dialer.String(), Listener: listener.String(), Read: l == c,
			End: endNames[reassembly.CaptureEnded], ClosedFirst: l == first, Filter: l.filter(), Socket: l.tcp.ID,
		}
		if l.tls != nil {
			leg.TLS = new(*l.tls)
		}
		if l.legEnd != nil {
			leg.End = endNames[l.legEnd.Cause]
		}
		if l.legClosed() {
			leg.EndedBy = l.legCloser()
		}
		r.Proxy.Legs = append(r.Proxy.Legs, leg)
	}
}
