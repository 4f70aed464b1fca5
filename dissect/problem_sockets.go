package dissect

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/reassembly"
)

// diagnosis is the engine that finds problems.
type diagnosis struct {
	*diagnose.Engine
	flushed bool
}

// Reached implements reassembly.ProgressHandler.
func (d *Dissector) Reached(at reassembly.Position) { d.timeline.Reached(at) }

// flushDiagnosis judges what is due at the end of the capture, while the scopes are still open.
func (d *Dissector) flushDiagnosis() {
	if !d.diagnosis.flushed {
		d.diagnosis.flushed = true
		d.timeline.Finish()
		d.diagnosis.Flush()
	}
}

// ResetForged implements reassembly.ResetHandler.
func (d *Dissector) ResetForged(conn uint64) { d.diagnosis.ResetForged(conn) }

// diagnosisState is a connection as the engine knows it.
type diagnosisState struct {
	diagnose.Socket
	early *earlySigns // nil until there is one
}

// earlySigns are what a connection showed before it was known to be Diverge.
type earlySigns struct {
	listeners []netip.AddrPort    // its listener's other addresses
	gap       reassembly.Position // the latest
}

// earlySigns returns them, to add to them.
func (s *diagnosisState) earlySigns() *earlySigns {
	if s.early == nil {
		s.early = new(earlySigns)
	}
	return s.early
}

func (c *conn) startDiagnosis() {
	s := &c.diagnosis.Socket
	s.ID, s.Wire, s.Conn, s.Scopes, s.Endpoints = c.stream.TCP.ID, connWire{c}, &c.scopes.Conn, &c.scopes, c.stream.TCP.Endpoints
	c.diagnosis.Opened(c.stream.TCP.Start)
}

// connWire is a connection as a diagnose.Wire.
type connWire struct{ c *conn }

func (w connWire) Diverge() bool  { return w.c.stream.Diverge() }
func (w connWire) Filter() string { return w.c.stream.Filter() }

func (w connWire) Legs() (ids []uint64) {
	for _, l := range w.c.stream.Path {
		ids = append(ids, l.TCP.ID)
	}
	return ids
}

func (w connWire) EndingProxy() (address netip.AddrPort, ok bool) {
	if ok = w.c.stream.PathCloser() == stream.TheProxy; ok {
		_, address = w.c.stream.Path[0].LegAddresses()
	}
	return address, ok
}

// setProtocol tells the engine what a Diverge connection has shown itself to speak.
func (c *conn) setProtocol(protocol diagnose.Protocol) {
	w := &c.diagnosis
	if c.stream.Recogniser.Stage() == recognise.RolesKnown {
		w.Server = c.stream.Recogniser.Side(codec.Server)
		c.scopes.SetRoles(w.Server.Peer())
	}
	if w.Protocol == protocol {
		return
	}
	var early earlySigns
	if w.early != nil {
		early = *w.early
	}
	if w.Protocol == diagnose.Unrecognised && scope.Seen(early.gap) {
		c.d.timeline.Missed(early.gap)
	}
	if w.Protocol == diagnose.Unrecognised && c.lacksSYN() {
		c.d.timeline.LacksSYN(&c.scopes.Socket)
	}
	w.Protocol, w.Dialer = protocol, c.stream.Dialer()
	c.d.diagnosis.Serves(&w.Socket, w.Listener())
	for _, alias := range early.listeners {
		c.d.diagnosis.Serves(&w.Socket, alias)
	}
}

// lacksSYN reports whether a socket was captured from just after its SYN. A proxy may take one from its pool much later.
func (c *conn) lacksSYN() bool {
	tcp := c.stream.TCP
	pooled := c.stream.Client().IsValid() || tcp.Endpoints[c.stream.Dialer()].Addr().IsLoopback()
	return tcp.LacksSYN || !tcp.Handshake && c.stream.Upgrade != nil && !pooled
}

func (c *conn) diagnoseAlias(endpoints [2]netip.AddrPort) {
	if listener := endpoints[c.stream.Dialer().Peer()]; c.stream.Diverge() {
		c.d.diagnosis.Serves(&c.diagnosis.Socket, listener)
	} else if c.stream.TCP.Handshake {
		early := c.diagnosis.earlySigns()
		early.listeners = append(early.listeners, listener)
	}
}

// SeenIn implements reassembly.InputStream.
func (c *conn) SeenIn(input int) { c.d.timeline.SeenIn(&c.scopes.Socket, input) }

// diagnoseData comes after the frames in the data.
func (c *conn) diagnoseData(from reassembly.Side, at reassembly.Position) {
	c.d.diagnosis.Heard(&c.diagnosis.Socket, from, at)
}

func (c *conn) diagnoseGap(from reassembly.Side, at reassembly.Position) {
	if from != c.stream.Dialer() {
		c.d.diagnosis.AnswerMissed(&c.diagnosis.Socket)
	}
	lateStart := c.stream.BeforeStart(from)
	c.d.timeline.Gap(&c.scopes.Socket, at, !lateStart && c.mayCarryFrames())
	if !lateStart && !c.stream.Diverge() {
		c.diagnosis.earlySigns().gap = at
	}
	c.scopes.Skipped(from, at.Time)
	c.diagnosis.Gap(at)
}

// mayCarryFrames reports whether a connection is Diverge, is a proxy's other leg of one that is, or leads to a listener
// that serves it.
func (c *conn) mayCarryFrames() bool {
	reader := c.stream.Reader
	return c.stream.Diverge() || reader != nil && reader.Diverge() || c.d.diagnosis.MayBeServed(&c.diagnosis.Socket)
}

// worthWatching reports whether a connection that cannot be read should be followed all the same.
func (c *conn) worthWatching() bool {
	if c.stream.TLS == nil || !c.d.diagnosis.Watches(&c.diagnosis.Socket) {
		c.diagnosis.Protocol = diagnose.Foreign
	}
	return c.diagnosis.Protocol != diagnose.Foreign
}

// diagnoseEnd comes before the socket's scopes end.
func (c *conn) diagnoseEnd(end reassembly.End) {
	if end.Cause == reassembly.CaptureEnded {
		c.d.flushDiagnosis()
	}
	c.d.diagnosis.Closed(&c.diagnosis.Socket, c.ending(end))
	if c.stream.Diverge() && c.stream.ProbablyRejected() {
		from := c.stream.TCP.Endpoints[c.stream.Dialer()]
		if client := c.stream.Client(); client.IsValid() {
			from = client
		}
		c.d.diagnosis.Rejected(&c.diagnosis.Socket, from.Addr(), end.At, c.stream.SinceGreeting())
	}
}

func (c *conn) ending(end reassembly.End) diagnose.Ending {
	e := diagnose.Ending{Cause: end.Cause, By: end.By, At: end.At, Forged: end.Forged, Host: c.stream.Client().Addr()}
	for side := range e.Sides {
		e.Sides[side] = diagnose.LastWords(c.stream.LastWords(reassembly.Side(side)))
	}
	if closing := c.stream.CloseFrame(); closing != nil {
		e.Farewell, e.Closer, e.Code = diagnose.CloseFrame, closing.By, diagnose.CloseCode(closing.Code)
	} else if end.Drained != [2]bool{} || !c.stream.Diverge() && c.stream.MayHaveBeenDone(end) {
		e.Farewell = diagnose.LikelyFarewell
	}
	switch {
	case c.stream.Diverge() && c.stream.ProbablyRejected():
	case !c.stream.Diverge() && c.stream.Encrypted(), c.stream.Diverge() && c.stream.Recogniser.Build() != recognise.Checked:
		e.Scopes = diagnose.ScopesUnread
	case c.stream.Diverge():
		e.LastFrame = max(c.scopes.Losses.LastFrame(codec.Client), c.scopes.Losses.LastFrame(codec.Server))
		if c.scopes.AnyOpen() {
			e.Scopes = diagnose.ScopesOpen
		} else if c.stream.JoinedLate() {
			e.Scopes = diagnose.ScopesUnread
		}
	}
	return e
}

// tcpHealth returns nil until the socket or the capture has ended.
func (c *conn) tcpHealth() *TCPHealth {
	if c.stream.End == nil {
		return nil
	}
	of := func(side reassembly.Side) TCPEnd {
		h := c.stream.End.Health[side]
		if outer, its := c.stream.OuterLeg(side); outer.LegEnd != nil {
			h = outer.LegEnd.Health[its]
		}
		return TCPEnd{
			Retransmissions: uint64(h.Retransmissions), ZeroWindows: uint64(h.ZeroWindows), RoundTrip: MillisOf(h.RoundTrip),
			Full: MillisOf(c.diagnosis.Full(side, c.horizon())),
		}
	}
	r := &TCPHealth{Dialer: of(c.stream.Dialer()), Listener: of(c.stream.Dialer().Peer())}
	if c.scopes.End.Deliberate() {
		r.Silence = new(MillisOf(c.diagnosis.Silence(c.ending(*c.stream.End))))
	}
	return r
}

// horizon returns when the socket ended or, if it is open, up to when the capture shows it.
func (c *conn) horizon() int64 {
	if c.stream.End != nil && c.stream.End.Cause != reassembly.CaptureEnded {
		return c.stream.End.At.Time
	}
	return c.d.diagnosis.Horizon(&c.diagnosis.Socket)
}
