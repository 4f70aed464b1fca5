package dissect

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/stream/tlsstream"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/words"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// carries is what a connection is known to carry, apart from Diverge.
type carries uint8

const (
	carriesUnknown carries = iota
	carriesLateTLS         // its bytes look like TLS records, but the handshake was not captured
	carriesForeign
	carriesWebSocket
)

// conn joins the layers of one TCP connection: it is the reassembly.Stream below the WebSocket layer, and the
// websocket.Handler that feeds the recogniser. frameChecker and scopeObserver are its faces to the layers above.
type conn struct {
	d   *Dissector
	tcp *reassembly.Conn

	outer      *websocket.Socket
	tlsLayers  []*tlsstream.Stream // from the outside in
	socket     *websocket.Socket   // the innermost, which differs from outer under TLS
	recogniser recognise.Recogniser
	scopes     endpoint.Socket

	carries carries
	upgrade *websocket.Upgrade
	aliases [][2]netip.AddrPort // its other addresses, by side
	proxied netip.AddrPort      // the client in its PROXY protocol header
	tls     *TLS
	traffic [2]Traffic // by side
	last    reassembly.Position
	closing *reassembly.End // the first Close frame
	end     *reassembly.End
	watch   watch
	cost    int // in the ledger

	damage
	legs
	reporting
}

func newConn(d *Dissector, tcp *reassembly.Conn) *conn {
	c := &conn{d: d, tcp: tcp, last: tcp.Start}
	c.outer = d.sockets.Open(d.tapped(c, tcp.ID), tcp.Handshake)
	c.socket = c.outer
	c.leg.Init(&d.proxies, legOwner{c}, tcp)
	c.recogniser.Init(&d.recognisers, frameChecker{c})
	c.recogniser.Connects(&tcp.Endpoints)
	c.scopes.Init(&d.endpoints, scopeObserver{c})
	c.scopes.ID, c.scopes.Layout = tcp.ID, d.options.Layout
	d.timeline.Heard(&c.scopes.Socket, tcp.Start)
	c.startWatch()
	c.setCost(connCost)
	if show := d.events.Wire; show != nil {
		show(&wire.Event{Kind: wire.Opened, Connection: tcp.ID, TCP: tcp})
	}
	return c
}

func (c *conn) diverge() bool           { return c.recogniser.Stage() != recognise.Undecided }
func (c *conn) dialer() reassembly.Side { return c.recogniser.Dialer() }
func (c *conn) joinedLate() bool        { return c.upgrade == nil && !c.tcp.Handshake }

func (c *conn) sideName(side reassembly.Side) Party {
	if side == c.dialer() {
		return Dialer
	}
	return Listener
}

// address returns a party's address as the other one knows it. A dialer's port says nothing about who it is.
func (c *conn) address(role codec.Role) netip.AddrPort {
	switch side := c.recogniser.Side(role); {
	case side != c.dialer():
		return c.outerAddress(side)
	case c.client().IsValid():
		return netip.AddrPortFrom(c.client().Addr(), 0)
	default:
		return netip.AddrPortFrom(c.tcp.Endpoints[side].Addr(), 0)
	}
}

// Data implements reassembly.Stream, like Gap and Close.
func (c *conn) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	if show := c.d.events.Wire; show != nil {
		show(&wire.Event{Kind: wire.Data, Connection: c.tcp.ID, From: from, At: at, Head: data})
	}
	c.last = at
	c.d.timeline.Data(&c.scopes.Socket, from, at)
	if !websocket.IsControlFrame(data) {
		c.scopes.Spoke(from, at.Time)
	}
	c.noteData(from, data, at)
	c.outer.Data(from, data, at)
	if c.tlsLayers != nil {
		c.weighTLS(at)
	}
	c.watchData(from, at)
}

func (c *conn) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	if show := c.d.events.Wire; show != nil {
		show(&wire.Event{Kind: wire.Gap, Connection: c.tcp.ID, From: from, At: at, Size: length})
	}
	c.watchGap(from, at)
	c.noteGap(from, length, at)
	c.leg.Gap()
	c.recogniser.Gap(from)
	c.outer.Gap(from, length, at)
}

func (c *conn) Close(end reassembly.End) {
	if show := c.d.events.Wire; show != nil {
		show(&wire.Event{Kind: wire.Ended, Connection: c.tcp.ID, TCP: c.tcp})
	}
	if end.Cause == reassembly.CaptureEnded {
		c.d.timeline.Finish()
	}
	c.d.timeline.Ended(&c.scopes.Socket, end)
	c.outer.Close(end)
	c.leg.Close()
	defer c.releaseIfDone()
	if c.reader != nil || c.path != nil {
		c.legEnd = new(end)
	}
	if c.reader != nil {
		c.closeFollower(end)
		return
	}
	c.recogniser.Close()
	if c.path != nil {
		c.legEnded()
	}
	if c.carries == carriesWebSocket {
		c.d.totals.WebSocketMessages += c.socket.Messages
	}
	if !c.diverge() {
		c.noteIfUnreadable()
	}
	c.d.sockets.Recycle(c.outer)
	c.outer, c.socket = nil, nil
	if !c.diverge() {
		c.watchEnd(end)
		c.noteUnrecognised()
		return
	}
	c.finish(end)
}

// closeFollower ends a leg that was not read.
func (c *conn) closeFollower(end reassembly.End) {
	c.recogniser.Close()
	c.d.sockets.Recycle(c.outer)
	c.outer, c.socket = nil, nil
	if !c.diverge() {
		c.watchEnd(end)
	}
	if c.reader.diverge() {
		c.giveSecrets()
	}
	c.reader.legEnded()
}

// finish ends a Diverge connection and its scopes.
func (c *conn) finish(end reassembly.End) {
	c.noteSilentSides()
	c.giveSecrets()
	if c.closing != nil && end.Cause != reassembly.Reset {
		end.Cause, end.By = reassembly.Closed, c.closing.By
	}
	c.end = &end
	c.d.totals.OpenConnections--
	c.scopes.End = &model.ConnEnd{Cause: end.Cause, By: c.recogniser.Role(end.By), At: end.At}
	for role := range c.scopes.Drained {
		c.scopes.Drained[role] = end.Drained[c.recogniser.Side(codec.Role(role))]
	}
	c.reportAllStragglers()
	if c.probablyRejected() {
		c.emitNote(c.d.finding(AuthRejected, end.At, words.ClosedAfterAuth))
	}
	c.watchEnd(end)
	c.scopes.Close()
}

func (c *conn) giveSecrets() {
	if len(c.tlsLayers) == 0 || c.d.events.Secrets == nil {
		return
	}
	var keylog []byte
	for _, layer := range c.tlsLayers {
		keylog = append(keylog, layer.KeyLog()...)
	}
	c.d.events.Secrets(c.tcp.ID, keylog)
}

// Proxied implements websocket.Handler, like the methods down to Closing.
func (c *conn) Proxied(client netip.AddrPort) { c.proxied = client }

func (c *conn) TLS(client reassembly.Side) reassembly.Stream {
	c.d.totals.TLSConnections++
	c.recogniser.Dialled(client)
	c.tls, c.socket = &TLS{}, c.d.sockets.Open(c.d.tapped(c, c.tcp.ID), true)
	layer := c.d.decryptor.NewStream(client, c.socket, c)
	c.tlsLayers = append(c.tlsLayers, layer)
	return layer
}

func (c *conn) Foreign() {
	c.carries = max(c.carries, carriesForeign)
	c.noteHTTP2()
	if !c.worthWatching() {
		c.tcp.Ignore()
	}
}

func (c *conn) Refused(status int, at reassembly.Position) {
	c.watchRefusal(status, at)
	c.emitNote(c.d.finding(UpgradeRefused, at, words.RefusedUpgrade(c.endpoints(), status)))
}

func (c *conn) Upgraded(u websocket.Upgrade) {
	c.upgrade = &u
	c.recogniser.Upgraded(u)
	c.countWebSocket()
	if !c.d.options.SeparateLegs {
		c.leg.Upgraded(c.upgrade)
	}
}

func (c *conn) countWebSocket() {
	if c.carries != carriesWebSocket {
		c.carries = carriesWebSocket
		c.d.totals.WebSockets++
	}
}

func (c *conn) Judge(from reassembly.Side, head []byte) websocket.Likelihood {
	return c.recogniser.Judge(from, head)
}

// Interest keeps the few payloads that are decoded, and hashes those that the relay audit compares.
func (c *conn) Interest(from reassembly.Side, head []byte) (interest websocket.Interest) {
	if c.reader != nil {
		return interest
	}
	if c.d.options.Payloads {
		interest.Keep = shownPayload
	}
	var f codec.Frame
	if f.Decode(head) != nil {
		return interest
	}
	switch need := c.scopes.Needs(&f); {
	case need == endpoint.NeedsAll, f.Type == codec.Auth && !c.recogniser.HasSpoken(from):
		interest.Keep = c.d.sockets.MaxMessage
	case need == endpoint.NeedsStart:
		interest.Keep = max(interest.Keep, recognise.ShortKeep)
	case need == endpoint.NeedsDigest && f.Type == codec.Response:
		interest.DigestFrom = codec.HeaderSize + 1
	case need == endpoint.NeedsDigest:
		interest.DigestFrom = codec.HeaderSize
	}
	return interest
}

func (c *conn) Message(m *websocket.Message) {
	if c.d.options.SeparateLegs || c.leg.Message(m) {
		c.recogniser.Message(m)
	}
	c.d.timeline.Relieve()
}

func (c *conn) Lost(from reassembly.Side) {
	if c.leg.Lost(from) {
		c.recogniser.Lost(from)
	}
}

func (c *conn) Closing(from reassembly.Side, at reassembly.Position) {
	if c.closing == nil {
		c.closing = &reassembly.End{By: from, At: at}
	}
}

// Hello implements tlsstream.Observer.
func (c *conn) Hello(version, serverName string) {
	c.tls.Version, c.tls.ServerName = version, model.Clip(serverName)
}
