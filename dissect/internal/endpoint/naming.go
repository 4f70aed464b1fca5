package endpoint

import (
	"errors"
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// Opening is how a connection began, which hints at its protocol.
type Opening uint8

// The openings.
const (
	NoAuth           Opening = iota // the client dialled, and no auth frame was seen
	NoAuthDaemonPath                // the same, at the path where a container's program reaches its daemon
	NoAuthAsListener                // the server dialled
	ClientAuth
	ServerAuth
)

// proxyLinkPath is where a container's program reaches the daemon protocol.
const proxyLinkPath = "/daemon"

// Describe takes the parties' addresses, and how the connection began, from a stream whose roles are known.
func (k *Socket) Describe(c *stream.Conn) {
	k.Client, k.Provider, k.Opening = c.Address(codec.Client).Addr(), c.Address(codec.Server), openingOf(c)
	k.ProviderAlias = c.AliasOf(codec.Server)
	k.AtClient = c.TCP.NearFirst && c.Recogniser.Side(codec.Client) == c.Dialer()
}

// Locate goes by a socket's round trips, where no handshake from the client has shown at whose host it was captured.
func (k *Socket) Locate(c *stream.Conn, end reassembly.End) {
	const withinHost, acrossNetwork = time.Millisecond, 500 * time.Microsecond
	side := c.Recogniser.Side(codec.Client)
	client, server := end.Health[side].RoundTrip, end.Health[side.Peer()].RoundTrip
	k.AtClient = k.AtClient || client > 0 && client < withinHost && server > max(acrossNetwork, 4*client)
}

func openingOf(c *stream.Conn) Opening {
	clientDialled, authenticated := c.Recogniser.Side(codec.Client) == c.Dialer(), c.Recogniser.Greeting(c.Dialer()) != nil
	switch {
	case authenticated && clientDialled:
		return ClientAuth
	case authenticated:
		return ServerAuth
	case !clientDialled:
		return NoAuthAsListener
	case c.Upgrade != nil && c.Upgrade.Path == proxyLinkPath:
		return NoAuthDaemonPath
	}
	return NoAuth
}

// layoutSource is where a connection's layout comes from.
type layoutSource uint8

const (
	fromItself      layoutSource = iota // or from the user
	fromItsProvider                     // as another connection to that address has shown it
)

// maxLayouts bounds the providers whose layout is remembered.
const maxLayouts = 256

// Naming is what a connection has shown of its protocol and its layout of tags. Nothing on the wire names them.
type Naming struct {
	Layout   codec.Layout
	protocol codec.Protocol

	Opening      Opening
	layoutSource layoutSource
	sawMode      bool // a connect had a mode, which later builds lack
}

// Protocol takes a forced layout to be about the provider protocol, unless the connection shows another.
func (n *Naming) Protocol() codec.Protocol {
	if n.protocol == codec.UnknownProtocol && n.Layout != codec.UnknownLayout {
		return codec.ProviderProtocol
	}
	return n.protocol
}

func (k *Socket) learnLayout(endpoint string, tag scope.Tag) {
	k.protocol = codec.ProviderProtocol
	if !tag.Known || k.Layout != codec.UnknownLayout && k.layoutSource == fromItself {
		return
	}
	k.Layout, k.layoutSource = codec.LayoutOf(endpoint, tag.Byte), fromItself
	if k.pool.layouts == nil || len(k.pool.layouts) == maxLayouts {
		k.pool.layouts = map[netip.AddrPort]codec.Layout{}
	}
	k.pool.layouts[k.Provider] = k.Layout
}

// borrowLayout names the endpoints of a connection that neither connects nor accepts.
func (k *Socket) borrowLayout() {
	if k.Layout != codec.UnknownLayout || k.protocol != codec.UnknownProtocol && k.protocol != codec.ProviderProtocol {
		return
	}
	if layout := k.pool.layouts[k.Provider]; layout != codec.UnknownLayout {
		k.Layout, k.layoutSource = layout, fromItsProvider
	}
}

func (k *Socket) learnProtocol(f *Frame) {
	tag, first := f.Payload[0], f.Serial == 1 && !k.Losses.AnySince(timeline.Mark{})
	switch {
	case k.protocol != codec.UnknownProtocol:
	case first && k.Opening == NoAuthDaemonPath:
		k.protocol = codec.DaemonProtocol
	case first && k.Opening == NoAuth && codec.MayBeRun(tag):
		k.protocol = codec.ProxyProtocol
	case codec.IsDaemonOnly(tag):
		k.protocol = codec.DaemonProtocol
	case k.Opening == ServerAuth || k.Opening == ClientAuth && len(f.Payload) == 1:
		k.protocol = codec.ProviderProtocol // Every request of the daemon protocol has a JSON body.
	}
}

// learnFromRequest takes what a request that has opened a scope says about the connection, and about what may follow.
func (k *Socket) learnFromRequest(s *tracked, f *Frame, r *Result) {
	x := s.Data.exchange
	if x.Connect != nil {
		r.Meaning, k.sawMode = AskedConnect, true
		k.learnLayout(codec.EndpointConnect, s.Tag)
		return
	}
	if f.Whole() && !k.sawMode && k.protocol != codec.DaemonProtocol {
		if _, err := codec.DecodeConnectRequest(f.Payload); errors.Is(err, codec.ErrLaterConnect) {
			r.Novelty = ConnectWithoutMode
			return
		}
	}
	if !s.Tag.Known {
		return
	}
	k.learnProtocol(f)
	k.borrowLayout()
	isJSON := len(f.Payload) > 1 && f.Payload[1] == '{'
	if f.Whole() || !isJSON {
		x.clues.request = read
	} else if f.Size > int64(k.pool.MaxMessage) {
		k.observer.LimitReached(RequestTooLarge, f.At)
	}
	mayBeProvider := k.protocol != codec.DaemonProtocol && k.protocol != codec.ProxyProtocol
	if mayBeProvider && (codec.MayBeRun(s.Tag.Byte) || codec.MayBeAccept(s.Tag.Byte) && !isJSON) {
		s.AfterFinish = scope.MayGoOn
	}
}

// ownRow returns the row of a provider's endpoint, unless the connection's layout is unknown or borrowed.
func (n *Naming) ownRow(tag scope.Tag) *codec.Row {
	if !tag.Known || n.Protocol() != codec.ProviderProtocol || n.layoutSource != fromItself {
		return nil
	}
	return codec.RowOf(codec.ProviderProtocol, n.Layout, tag.Byte)
}

// readSubject shows bytes of a request's payload, so it takes neither its framing nor its row on trust.
func (k *Socket) readSubject(x *Exchange, f *Frame) {
	if row := k.ownRow(scope.TagOf(f.Payload)); row != nil && !f.Doubtful && f.Channel == 0 && !f.ScopeIsText() {
		x.Subject = row.Subject(f.Payload[1:])
		x.charge(len(x.Subject))
	}
}
