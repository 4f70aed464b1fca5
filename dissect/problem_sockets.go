package dissect

import (
	"net/http"
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/reassembly"
)

// diagnosis is the engine that finds problems, with what it takes to tell it the time.
type diagnosis struct {
	*diagnose.Engine
	reached reassembly.Position // the latest packet
	// ticked is that packet at the latest Advance, and since the clock when it was first so. The clock also runs while a
	// live link is quiet.
	ticked  reassembly.Position
	since   time.Duration
	flushed bool
}

// Reached implements reassembly.ProgressHandler.
func (d *Dissector) Reached(at reassembly.Position) {
	d.timeline.Reached(at)
	d.diagnosis.reached = at
	d.diagnosis.Reached(at)
}

func (g *diagnosis) advance(clock time.Duration) {
	if g.ticked != g.reached {
		g.ticked, g.since = g.reached, clock
	}
	g.Advance(g.reached.Time + int64(clock-g.since))
}

// flush judges what is due at the end of the capture, while the scopes are still open.
func (g *diagnosis) flush() {
	if !g.flushed {
		g.flushed = true
		g.Advance(max(g.Now(), g.reached.Time))
		g.Flush()
	}
}

// Dialled implements reassembly.DialHandler.
func (d *Dissector) Dialled(dial reassembly.Dial) {
	if dial.Outcome == reassembly.Accepted {
		d.diagnosis.Answered(dial.Listener, dial.At)
		return
	}
	d.diagnosis.DialFailed(diagnose.Dial{
		ID: dial.Conn, Dialer: dial.Dialer, Listener: dial.Listener, Refused: dial.Outcome == reassembly.Refused, Since: dial.Since, At: dial.At,
	})
}

// watch is a connection as the engine knows it.
type watch struct {
	diagnose.Socket
	acceptors []watchedAccept
	listeners []netip.AddrPort    // its listener's other addresses
	revived   *endpoint.Exchange  // the latest that began with a frame after a finish
	now       reassembly.Position // the frame being checked, or the socket's end
}

type watchedAccept struct {
	scope *model.AcceptScope
	*diagnose.Acceptor
}

func (c *conn) startWatch() {
	c.watch.Subject, c.watch.Endpoints = c, c.tcp.Endpoints
	c.d.diagnosis.Opened(&c.watch.Socket, c.tcp.Start)
}

// watchAs tells the engine what a Diverge connection has shown itself to speak.
func (c *conn) watchAs(protocol diagnose.Protocol) {
	w := &c.watch
	if c.recogniser.Stage() == recognise.RolesKnown {
		w.Server = c.recogniser.Side(codec.Server)
	}
	if w.Protocol == protocol {
		return
	}
	w.Protocol, w.Dialer = protocol, c.dialer()
	c.d.diagnosis.Serves(&w.Socket, w.Listener())
	for _, alias := range w.listeners {
		c.d.diagnosis.Serves(&w.Socket, alias)
	}
}

func (c *conn) watchAlias(endpoints [2]netip.AddrPort) {
	if listener := endpoints[c.dialer().Peer()]; c.diverge() {
		c.d.diagnosis.Serves(&c.watch.Socket, listener)
	} else if c.tcp.Handshake {
		c.watch.listeners = append(c.watch.listeners, listener)
	}
}

// SeenIn implements reassembly.InputStream.
func (c *conn) SeenIn(input int) {
	c.d.timeline.SeenIn(&c.scopes.Socket, input)
	c.watch.SeenIn(input)
}

// watchInput comes before the frames in the data.
func (c *conn) watchInput(at reassembly.Position) { c.d.diagnosis.Hearing(&c.watch.Socket, at) }

// watchData comes after the frames in the data.
func (c *conn) watchData(from reassembly.Side, at reassembly.Position) {
	// Until a frame follows a loss, what is passed over may hold more frames.
	if c.recogniser.Stage() == recognise.RolesKnown && c.scopes.Losses.WholeFrom(c.recogniser.Role(from)) > at.Time {
		c.d.diagnosis.Lost(&c.watch.Socket, from)
	}
	c.d.diagnosis.Heard(&c.watch.Socket, from, at)
}

func (c *conn) watchGap(from reassembly.Side, at reassembly.Position) {
	lateStart := c.gaps[from].segments == 0 && !c.tcp.Handshake
	c.d.timeline.Gap(&c.scopes.Socket, at, c.diverge() && !lateStart)
	c.d.diagnosis.Dropped(&c.watch.Socket, at, c.diverge() && !lateStart)
}

// worthWatching reports whether a connection that cannot be read should be followed all the same.
func (c *conn) worthWatching() bool {
	if c.tls == nil || !c.d.diagnosis.Watches(&c.watch.Socket) {
		c.watch.Protocol = diagnose.Foreign
	}
	return c.watch.Protocol != diagnose.Foreign
}

// watchRefusal takes the statuses with which a proxy says that it cannot reach what is behind it.
func (c *conn) watchRefusal(status int, at reassembly.Position) {
	if status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout && c.tcp.Handshake {
		c.d.diagnosis.DialFailed(diagnose.Dial{
			ID: c.tcp.ID, Dialer: c.tcp.Endpoints[reassembly.First], Listener: c.tcp.Endpoints[reassembly.Second],
			Refused: true, Status: status, Since: c.tcp.Start, At: at,
		})
	}
}

// Health implements reassembly.HealthStream.
func (c *conn) Health(sign reassembly.Sign) {
	// What a proxy's own ends show only follows from the state of the two outer ones.
	if whole, side := c.endOfWhole(sign.Side); whole != nil {
		sign.Side = side
		c.d.diagnosis.Health(&whole.watch.Socket, sign)
	}
}

// watchEnd comes before the socket's scopes end.
func (c *conn) watchEnd(end reassembly.End) {
	c.watch.now = end.At
	c.watchInput(end.At)
	if end.Cause == reassembly.CaptureEnded {
		c.d.diagnosis.flush()
	}
	c.d.diagnosis.Closed(&c.watch.Socket, c.ending(end))
	if c.diverge() && c.probablyRejected() {
		from := c.tcp.Endpoints[c.dialer()]
		if client := c.client(); client.IsValid() {
			from = client
		}
		c.d.diagnosis.Rejected(&c.watch.Socket, from.Addr(), end.At)
	}
}

func (c *conn) ending(end reassembly.End) diagnose.Ending {
	e := diagnose.Ending{Cause: end.Cause, By: end.By, At: end.At}
	switch {
	case !c.diverge() && (c.tls != nil || c.carries == carriesLateTLS), c.diverge() && c.recogniser.Build() != recognise.Checked:
		e.Scopes = diagnose.ScopesUnread
	case c.diverge():
		e.LastFrame = max(c.scopes.Losses.LastFrame(codec.Client), c.scopes.Losses.LastFrame(codec.Server))
		if c.scopes.AnyOpen() {
			e.Scopes = diagnose.ScopesOpen
		} else if c.joinedLate() {
			e.Scopes = diagnose.ScopesUnread
		}
	}
	return e
}

// tcpHealth returns nil until the socket or the capture has ended.
func (c *conn) tcpHealth() *TCPHealth {
	if c.end == nil {
		return nil
	}
	of := func(side reassembly.Side) TCPEnd {
		h := c.end.Health[side]
		if outer, its := c.outerLeg(side); outer.legEnd != nil {
			h = outer.legEnd.Health[its]
		}
		return TCPEnd{
			Retransmissions: uint64(h.Retransmissions), ZeroWindows: uint64(h.ZeroWindows), RoundTrip: MillisOf(h.RoundTrip),
			Full: MillisOf(c.watch.Full(side, c.horizon())),
		}
	}
	r := &TCPHealth{Dialer: of(c.dialer()), Listener: of(c.dialer().Peer())}
	if c.scopes.End.Deliberate() {
		r.Silence = new(MillisOf(c.watch.Silence(c.ending(*c.end))))
	}
	return r
}

// horizon returns when the socket ended or, if it is open, up to when the capture shows it.
func (c *conn) horizon() int64 {
	if c.end != nil && c.end.Cause != reassembly.CaptureEnded {
		return c.end.At.Time
	}
	return c.d.diagnosis.Horizon(&c.watch.Socket)
}
