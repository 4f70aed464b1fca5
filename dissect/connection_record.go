package dissect

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

var (
	endNames = [...]string{
		reassembly.CaptureEnded: "open", reassembly.Closed: "closed", reassembly.Reset: "reset",
		reassembly.Replaced: "replaced", reassembly.Expired: "expired", reassembly.Evicted: "evicted",
	}
	builds = [...]Build{recognise.Checked: Checked, recognise.Later: Later, recognise.Sealed: Sealed}
)

// record describes the connection as it stands, in r, and returns that.
func (c *conn) record(r *Connection) *Connection {
	c.briefRecord(r)
	r.Dialer = c.stream.TCP.Endpoints[c.stream.Dialer()].String()
	c.d.lastListener = c.d.lastListener.of(c.stream.TCP.Endpoints[c.stream.Dialer().Peer()], netip.AddrPort.String)
	r.Listener = c.d.lastListener.text
	r.Aliases, r.TCP, r.Filter = c.aliasRecords(), c.tcpHealth(), c.stream.Filter()
	if c.stream.Path != nil {
		describeLegs(r, &c.stream)
	}
	return r
}

// briefRecord is what a summary needs of the connection.
func (c *conn) briefRecord(r *Connection) *Connection {
	dialer, listener := c.stream.Dialer(), c.stream.Dialer().Peer()
	end := reassembly.End{At: c.stream.Last}
	if c.stream.End != nil {
		end = *c.stream.End
	}
	*r = Connection{
		ID: c.stream.TCP.ID, Client: Nobody, Build: builds[c.stream.Recogniser.Build()], Protocol: c.scopes.Protocol(), Layout: c.scopes.Layout,
		Deflate: c.stream.Upgrade != nil && c.stream.Upgrade.Deflate, Midstream: c.stream.JoinedLate(),
		Span:       c.d.span(c.stream.TCP.Start, end.At),
		FromDialer: Traffic(c.stream.Traffic[dialer]), FromListener: Traffic(c.stream.Traffic[listener]),
		Gaps: c.stream.GapCount(), MissingBytes: c.stream.MissingBytes(),
		End: endNames[end.Cause], ProbablyRejected: c.stream.ProbablyRejected(), Handshake: c.handshake(), TLS: tlsRecord(c.stream.TLS),
	}
	switch client := c.stream.Client(); {
	case client.Port() != 0:
		r.TrueClient = client.String()
	case client.IsValid():
		r.TrueClient = client.Addr().String()
	}
	if c.stream.Recogniser.Stage() == recognise.RolesKnown {
		r.Client = c.sideName(c.stream.Recogniser.Side(codec.Client))
	}
	if c.scopes.End.Deliberate() {
		r.EndedBy = c.sideName(end.By)
	}
	return r
}

// aliasRecords lists the other addresses under which the connection was captured.
func (c *conn) aliasRecords() *Aliases {
	if c.stream.Aliases == nil && c.stream.Path == nil {
		return nil
	}
	var all Aliases
	add := func(dialer reassembly.Side, pairs [][2]netip.AddrPort) {
		for _, endpoints := range pairs {
			if alias := (Alias{endpoints[dialer].String(), endpoints[dialer.Peer()].String()}); !slices.Contains(all, alias) {
				all = append(all, alias)
			}
		}
	}
	add(c.stream.Dialer(), c.stream.Addresses())
	for _, l := range c.stream.Path {
		add(l.LegDialer(), l.Addresses())
	}
	return new(all[1:])
}

func (c *conn) handshake() *Handshake {
	scheme := c.stream.Recogniser.Scheme()
	if c.stream.Recogniser.Build() == recognise.Checked || scheme == codec.UnknownScheme {
		return nil
	}
	progress, frames, next := c.stream.Handshake()
	return &Handshake{
		Scheme: scheme, Frames: frames, Progress: words.Handshake(progress, frames, string(c.sideName(next))),
		Dialer: token(c.stream.Recogniser.Greeting(c.stream.Dialer())), Listener: token(c.stream.Recogniser.Greeting(c.stream.Dialer().Peer())),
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

func tlsRecord(t *stream.TLS) *TLS {
	if t == nil {
		return nil
	}
	return &TLS{t.Version, model.Clip(t.ServerName)}
}

var closers = [...]Party{stream.TheDialer: Dialer, stream.TheListener: Listener, stream.TheProxy: ByProxy}

// describeLegs adds what the other legs show to the record of the one that is read.
func describeLegs(r *Connection, read *stream.Conn) {
	r.EndedBy, r.Proxy = cmp.Or(closers[read.PathCloser()], r.EndedBy), &Proxy{}
	first := read.FirstClosed()
	for _, l := range read.Path {
		dialer, listener := l.LegAddresses()
		leg := ProxyLeg{
			Dialer: dialer.String(), Listener: listener.String(), Read: l == read, TLS: tlsRecord(l.TLS), Filter: l.Filter(), Socket: l.TCP.ID,
			End: endNames[reassembly.CaptureEnded], EndedBy: closers[l.LegCloser()], ClosedFirst: l == first,
		}
		if l.LegEnd != nil {
			leg.End = endNames[l.LegEnd.Cause]
		}
		r.Proxy.Legs = append(r.Proxy.Legs, leg)
	}
}

// wordCloser names who ended the connection, given the party from whose side that came.
func (c *conn) wordCloser(party string) string {
	switch {
	case c.stream.ProxyMayHaveClosed():
		return party + " or a proxy"
	case c.stream.PathCloser() == stream.TheProxy:
		return string(ByProxy)
	}
	return party
}
