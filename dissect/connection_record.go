package dissect

import (
	"math"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/words"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// rejectionWindow is how soon after the auth frame a silent close still looks like its rejection.
const rejectionWindow = 10 * time.Second

var (
	endNames = [...]string{
		reassembly.CaptureEnded: "open", reassembly.Closed: "closed", reassembly.Reset: "reset",
		reassembly.Replaced: "replaced", reassembly.Expired: "expired", reassembly.Evicted: "evicted",
	}
	builds = [...]Build{recognise.Checked: Checked, recognise.Later: Later, recognise.Sealed: Sealed}
)

// record describes the connection as it stands.
func (c *conn) record() *Connection {
	r := c.briefRecord()
	r.Dialer, r.Listener = c.tcp.Endpoints[c.dialer()].String(), c.tcp.Endpoints[c.dialer().Peer()].String()
	r.Aliases, r.TCP, r.Filter = c.aliasRecords(), c.tcpHealth(), c.filter()
	if c.path != nil {
		c.describeLegs(r)
	}
	return r
}

// briefRecord is what a summary needs of the connection.
func (c *conn) briefRecord() *Connection {
	dialer, listener := c.dialer(), c.dialer().Peer()
	end := reassembly.End{At: c.last}
	if c.end != nil {
		end = *c.end
	}
	r := &Connection{
		ID: c.tcp.ID, Client: Nobody, Build: builds[c.recogniser.Build()], Protocol: c.scopes.Protocol(), Layout: c.scopes.Layout,
		Deflate: c.upgrade != nil && c.upgrade.Deflate, Midstream: c.joinedLate(),
		Span:       c.d.span(c.tcp.Start, end.At),
		FromDialer: c.traffic[dialer], FromListener: c.traffic[listener],
		Gaps: c.gaps[0].count + c.gaps[1].count, MissingBytes: c.gaps[0].bytes + c.gaps[1].bytes,
		End: endNames[end.Cause], ProbablyRejected: c.probablyRejected(), Handshake: c.handshake(),
	}
	if c.tls != nil {
		r.TLS = new(*c.tls)
	}
	switch client := c.client(); {
	case client.Port() != 0:
		r.TrueClient = client.String()
	case client.IsValid():
		r.TrueClient = client.Addr().String()
	}
	if c.recogniser.Stage() == recognise.RolesKnown {
		r.Client = c.sideName(c.recogniser.Side(codec.Client))
	}
	if c.scopes.End.Deliberate() {
		r.EndedBy = c.sideName(end.By)
	}
	return r
}

// aliasRecords lists the other addresses under which the connection was captured.
func (c *conn) aliasRecords() *Aliases {
	if c.aliases == nil && c.path == nil {
		return nil
	}
	var all Aliases
	add := func(dialer reassembly.Side, pairs ...[2]netip.AddrPort) {
		for _, endpoints := range pairs {
			if alias := (Alias{endpoints[dialer].String(), endpoints[dialer.Peer()].String()}); !slices.Contains(all, alias) {
				all = append(all, alias)
			}
		}
	}
	add(c.dialer(), c.tcp.Endpoints)
	add(c.dialer(), c.aliases...)
	for _, l := range c.path {
		add(l.leg.Dialer(), l.tcp.Endpoints)
		add(l.leg.Dialer(), l.aliases...)
	}
	return new(all[1:])
}

func (c *conn) endedBy(side reassembly.Side) bool {
	return c.scopes.End.Deliberate() && c.end.By == side
}

func (c *conn) probablyRejected() bool {
	greeting, listener := c.recogniser.Greeting(c.dialer()), c.dialer().Peer()
	return greeting != nil && c.traffic[listener].Frames == 0 && c.gaps[listener].count == 0 &&
		c.endedBy(listener) && time.Duration(c.end.At.Time-greeting.At.Time) < rejectionWindow
}

func (c *conn) handshake() *Handshake {
	scheme := c.recogniser.Scheme()
	if c.recogniser.Build() == recognise.Checked || scheme == codec.UnknownScheme {
		return nil
	}
	frames, complete := c.recogniser.HandshakeFrames()
	next, progress := c.dialer().Peer(), words.HandshakeStopped
	if frames == 2 {
		next = c.dialer()
	}
	switch {
	case complete:
		progress = words.HandshakeCompleted
	case c.gaps[next].count > 0:
		progress = words.HandshakeLost
	case c.endedBy(next):
		progress = words.HandshakeRefused
	}
	return &Handshake{
		Scheme: scheme, Frames: frames, Progress: words.Handshake(progress, frames, string(c.sideName(next))),
		Dialer: token(c.recogniser.Greeting(c.dialer())), Listener: token(c.recogniser.Greeting(c.dialer().Peer())),
	}
}

func token(g *recognise.Greeting) *Token {
	if g == nil || g.Claims == nil {
		return nil
	}
	t := &Token{Issuer: model.Clip(g.Claims.Issuer), Subject: model.Clip(g.Claims.Subject)}
	if seconds := g.Claims.Expires; seconds > 0 && seconds < math.MaxInt64/int64(time.Second) {
		t.Expires = Time(seconds * int64(time.Second))
		t.Expired = int64(t.Expires) < g.At.Time
	}
	return t
}

func (c *conn) endpoints() string {
	return c.tcp.Endpoints[c.dialer()].String() + " > " + c.tcp.Endpoints[c.dialer().Peer()].String()
}

// Alias implements reassembly.AliasStream.
func (c *conn) Alias(endpoints [2]netip.AddrPort) {
	if show := c.d.events.Wire; show != nil {
		show(&wire.Event{Kind: wire.Alias, Connection: c.tcp.ID, Endpoints: endpoints})
	}
	c.aliases = append(c.aliases, endpoints)
	if c.diverge() {
		c.d.servesDiverge(endpoints[c.dialer().Peer()])
	}
	c.watchAlias(endpoints)
}

// filter returns the Wireshark display filter for the whole connection, under all its addresses.
func (c *conn) filter() string {
	text := make([]byte, 0, 128)
	if len(c.aliases) == 0 {
		return string(c.appendFilter(text, c.tcp.Endpoints))
	}
	text = c.appendFilter(append(text, "(("...), c.tcp.Endpoints)
	for _, ends := range c.aliases {
		text = c.appendFilter(append(text, ") || ("...), ends)
	}
	return string(append(text, "))"...))
}

func (c *conn) appendFilter(text []byte, ends [2]netip.AddrPort) []byte {
	for _, side := range [...]reassembly.Side{c.dialer(), c.dialer().Peer()} {
		endpoint, field := ends[side], "ip.addr == "
		if endpoint.Addr().Is6() {
			field = "ipv6.addr == "
		}
		if side != c.dialer() {
			text = append(text, " && "...)
		}
		text = endpoint.Addr().AppendTo(append(text, field...))
		text = strconv.AppendUint(append(text, " && tcp.port == "...), uint64(endpoint.Port()), 10)
	}
	return text
}
