package dissect

import (
	"fmt"
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/tlsstream"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

// rejectionWindow is how soon after the auth frame a silent close still looks like its rejection.
const rejectionWindow = 10 * time.Second

// conn follows one TCP connection. It is the reassembly.Stream below the WebSocket layer and the websocket.Handler
// above it.
type conn struct {
	d      *Dissector
	tcp    *reassembly.Conn
	outer  *websocket.Socket
	socket *websocket.Socket // the innermost, which differs from outer under TLS

	opening
	recognition
	damage

	tracker  tracker
	protocol codec.Protocol
	layout   codec.Layout
	sawMode  bool // a connect had a mode, which later builds lack

	frames    uint64
	traffic   [2]Traffic // by side
	lastFrame [2]int64   // by side, the time of its latest message
	current   current

	closing     *reassembly.End // the first Close frame
	end         *reassembly.End
	unreported  int // scopes that must be reported before the connection is
	isWebSocket bool
}

// opening is what came before the first frame.
type opening struct {
	dialer     reassembly.Side
	upgrade    *websocket.Upgrade
	trueClient netip.AddrPort
	tls        *TLS
	tlsLayer   *tlsstream.Stream
	foreign    bool
}

func newConn(d *Dissector, tcp *reassembly.Conn) *conn {
	c := &conn{d: d, tcp: tcp, layout: d.options.Layout}
	c.outer = d.sockets.Open(c, tcp.Handshake)
	c.socket, c.tracker.conn, c.tracker.owner = c.outer, c, c
	c.unseen = [2]bool{true, true}
	return c
}

func (c *conn) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	side := &c.sides[from]
	if side.segments++; side.segments <= tlsSniffedSegments && !c.tcp.Handshake && tlsstream.LooksLikeRecord(data) {
		c.looksEncrypted = true
	}
	side.inGap, side.lastPacket = false, at.Packet
	c.outer.Data(from, data, at)
}

func (c *conn) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	c.noteGap(from, length, at)
	c.outer.Gap(from, length, at)
}

func (c *conn) Close(end reassembly.End) {
	c.outer.Close(end)
	if c.diverge {
		c.replayHeld()
	}
	c.releaseHeld()
	if c.isWebSocket {
		c.d.totals.WebSocketMessages += c.socket.Messages
	}
	c.d.sockets.Recycle(c.outer)
	c.outer, c.socket = nil, nil
	if !c.diverge {
		c.closeUnrecognised()
		return
	}
	c.noteSilentSides()
	if c.tlsLayer != nil && c.d.events.Secrets != nil {
		c.d.events.Secrets(c.tcp.ID, c.tlsLayer.KeyLog())
	}
	if c.closing != nil && end.Cause != reassembly.Reset {
		end.Cause, end.By = reassembly.Closed, c.closing.By
	}
	c.end = &end
	c.d.totals.OpenConnections--
	c.unreported++
	c.tracker.close(c.outcomeOfOpenScopes())
	if c.probablyRejected() {
		c.emitNote(c.d.finding(AuthRejected, end.At, "the listener closed the connection right after the auth frame and sent no frame, so it probably rejected the credential"))
	}
	c.reported()
}

func (c *conn) outcomeOfOpenScopes() Outcome {
	switch c.end.Cause {
	case reassembly.CaptureEnded:
		return Open
	case reassembly.Expired, reassembly.Evicted:
		return Unknown
	}
	return Cut
}

func (c *conn) socketEnded() bool {
	return c.end != nil && (c.end.Cause == reassembly.Closed || c.end.Cause == reassembly.Reset)
}

func (c *conn) probablyRejected() bool {
	listener := c.dialer.Peer()
	return c.greetings[c.dialer] != nil && c.traffic[listener].Frames == 0 && c.sides[listener].gaps == 0 &&
		c.socketEnded() && c.end.By == listener && time.Duration(c.end.At.Time-c.greetedAt[c.dialer].Time) < rejectionWindow
}

// reported is called as each scope is reported, and once more at the close. The last call reports the connection.
func (c *conn) reported() {
	if c.unreported--; c.unreported == 0 && c.end != nil && c.d.events.Connection != nil {
		c.d.events.Connection(c.record())
	}
}

var endNames = [...]string{
	reassembly.CaptureEnded: "open", reassembly.Closed: "closed", reassembly.Reset: "reset",
	reassembly.Replaced: "replaced", reassembly.Expired: "expired", reassembly.Evicted: "evicted",
}

func (c *conn) record() *Connection {
	dialer, listener := c.dialer, c.dialer.Peer()
	r := &Connection{
		ID: c.tcp.ID, Dialer: c.tcp.Endpoints[dialer].String(), Listener: c.tcp.Endpoints[listener].String(),
		Client: Nobody, Build: c.build, Protocol: c.knownProtocol(), Layout: c.layout, TLS: c.tls,
		Deflate: c.upgrade != nil && c.upgrade.Deflate, Midstream: c.joinedLate(),
		Span:       c.d.span(c.tcp.Start, c.end.At),
		FromDialer: c.traffic[dialer], FromListener: c.traffic[listener],
		Gaps: c.sides[0].gaps + c.sides[1].gaps, MissingBytes: c.sides[0].missing + c.sides[1].missing,
		End: endNames[c.end.Cause], ProbablyRejected: c.probablyRejected(), Handshake: c.handshake(), Filter: c.filter(),
	}
	if c.trueClient.IsValid() {
		r.TrueClient = c.trueClient.String()
	}
	if c.rolesKnown {
		r.Client = c.sideName(c.client)
	}
	if c.socketEnded() {
		r.EndedBy = c.sideName(c.end.By)
	}
	return r
}

func (c *conn) joinedLate() bool { return c.upgrade == nil && !c.tcp.Handshake }

func (c *conn) sideName(side reassembly.Side) Party {
	if side == c.dialer {
		return Dialer
	}
	return Listener
}

func (c *conn) roleOf(side reassembly.Side) codec.Role { return codec.Role(side ^ c.client) }
func (c *conn) sideOf(role codec.Role) reassembly.Side { return reassembly.Side(role) ^ c.client }

// address returns a party's address as the other one knows it.
func (c *conn) address(role codec.Role) netip.Addr {
	side := c.sideOf(role)
	if side == c.dialer && c.trueClient.IsValid() {
		return c.trueClient.Addr()
	}
	return c.tcp.Endpoints[side].Addr()
}

func (c *conn) Proxied(client netip.AddrPort) { c.trueClient = client }

func (c *conn) Foreign() {
	c.foreign = true
	c.tcp.Ignore()
}

func (c *conn) Refused(status int, at reassembly.Position) {
	c.emitNote(c.d.finding(UpgradeRefused, at, fmt.Sprintf("the WebSocket upgrade on %s was refused with HTTP status %d", c.endpoints(), status)))
}

func (c *conn) Upgraded(u websocket.Upgrade) {
	c.upgrade, c.dialer = &u, u.Dialer
	c.countWebSocket()
	for side, intact := range u.Intact {
		c.unseen[side] = !intact
	}
}

func (c *conn) countWebSocket() {
	if !c.isWebSocket {
		c.isWebSocket = true
		c.d.totals.WebSockets++
	}
}

func (c *conn) Closing(from reassembly.Side, at reassembly.Position) {
	if c.closing == nil {
		c.closing = &reassembly.End{By: from, At: at}
	}
}

func (c *conn) TLS(client reassembly.Side) reassembly.Stream {
	c.d.totals.TLSConnections++
	c.tls, c.dialer, c.socket = &TLS{}, client, c.d.sockets.Open(c, true)
	c.tlsLayer = c.d.decryptor.NewStream(client, c.socket, c)
	return c.tlsLayer
}

func (c *conn) Hello(version, serverName string) {
	c.tls.Version, c.tls.ServerName = version, clip(serverName)
}
