package dissect

import (
	"net/netip"
	"slices"
)

// client returns who is behind a proxy that dialled, or the zero value. The port is 0 where it is not known.
func (c *conn) client() netip.AddrPort {
	switch outer, dialer := c.outerLeg(c.leg.Dialer()); {
	case outer.proxied.IsValid():
		return outer.proxied // A listener takes this header only where it is set up to.
	case outer != c:
		return outer.tcp.Endpoints[dialer]
	case c.path == nil && c.upgrade != nil && c.dialledFromWithin():
		return c.upgrade.Client
	}
	return netip.AddrPort{}
}

// dialledFromWithin reports whether the dialer may be the site's own proxy. Anyone else can forge a forwarding field, and
// NAT can give anyone a private address, so every sighting must agree.
func (c *conn) dialledFromWithin() bool {
	public := func(endpoints [2]netip.AddrPort) bool {
		dialer := endpoints[c.dialer()].Addr()
		return !dialer.IsLoopback() && !dialer.IsPrivate()
	}
	return !public(c.tcp.Endpoints) && !slices.ContainsFunc(c.aliases, public)
}
