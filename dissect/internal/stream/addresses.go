package stream

import (
	"net/netip"
	"slices"
	"strconv"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

// Addresses lists, by side, every pair of addresses under which the socket was captured.
func (c *Conn) Addresses() [][2]netip.AddrPort {
	return append([][2]netip.AddrPort{c.TCP.Endpoints}, c.Aliases...)
}

// OuterAddress returns the address of one end, beyond any proxy whose other leg was captured.
func (c *Conn) OuterAddress(side reassembly.Side) netip.AddrPort {
	l, side := c.OuterLeg(side)
	return l.TCP.Endpoints[side]
}

// Address returns a party's address as the other one knows it. A dialer's port says nothing about who it is, and is 0.
func (c *Conn) Address(role codec.Role) netip.AddrPort {
	switch side := c.Recogniser.Side(role); {
	case side != c.Dialer():
		return c.OuterAddress(side)
	case c.Client().IsValid():
		return netip.AddrPortFrom(c.Client().Addr(), 0)
	default:
		return netip.AddrPortFrom(c.TCP.Endpoints[side].Addr(), 0)
	}
}

// AliasOf returns another address under which a party was captured, across NAT, or nil.
func (c *Conn) AliasOf(role codec.Role) *netip.AddrPort {
	l, side := c.OuterLeg(c.Recogniser.Side(role))
	for _, endpoints := range l.Aliases {
		switch alias := endpoints[side]; {
		case alias == l.TCP.Endpoints[side]:
		case c.Recogniser.Side(role) == c.Dialer():
			return new(netip.AddrPortFrom(alias.Addr(), 0))
		default:
			return new(alias)
		}
	}
	return nil
}

// Client returns who is behind a proxy that dialled, or the zero value. The port is 0 where it is not known.
func (c *Conn) Client() netip.AddrPort {
	switch outer, dialer := c.OuterLeg(c.leg.Dialer()); {
	case outer.proxied != nil:
		return *outer.proxied // A listener takes this header only where it is set up to.
	case outer != c:
		return outer.TCP.Endpoints[dialer]
	case c.Path == nil && c.Upgrade != nil && c.Upgrade.Client.IsValid() && c.dialledFromWithin():
		return c.Upgrade.Client
	}
	return netip.AddrPort{}
}

// dialledFromWithin reports whether the dialer may be the site's own proxy. Anyone else can forge a forwarding field, and
// NAT can give anyone a private address, so all its addresses must be private.
func (c *Conn) dialledFromWithin() bool {
	public := func(endpoints [2]netip.AddrPort) bool {
		dialer := endpoints[c.Dialer()].Addr()
		return !dialer.IsLoopback() && !dialer.IsPrivate()
	}
	return !public(c.TCP.Endpoints) && !slices.ContainsFunc(c.Aliases, public)
}

// Filter returns the Wireshark display filter for the whole connection, under all its addresses.
func (c *Conn) Filter() string {
	text := make([]byte, 0, 128)
	if len(c.Aliases) == 0 {
		return string(c.appendFilter(text, c.TCP.Endpoints))
	}
	text = c.appendFilter(append(text, "(("...), c.TCP.Endpoints)
	for _, ends := range c.Aliases {
		text = c.appendFilter(append(text, ") || ("...), ends)
	}
	return string(append(text, "))"...))
}

func (c *Conn) appendFilter(text []byte, ends [2]netip.AddrPort) []byte {
	for _, side := range [...]reassembly.Side{c.Dialer(), c.Dialer().Peer()} {
		endpoint, field := ends[side], "ip.addr == "
		if endpoint.Addr().Is6() {
			field = "ipv6.addr == "
		}
		if side != c.Dialer() {
			text = append(text, " && "...)
		}
		text = endpoint.Addr().AppendTo(append(text, field...))
		text = strconv.AppendUint(append(text, " && tcp.port == "...), uint64(endpoint.Port()), 10)
	}
	return text
}
