// Package model is the conversation as the grammars have read it: connections, accept scopes, the ends of tunnels and
// the work in them. Package endpoint writes it and tells its Events. Packages relay and diagnose read it.
package model

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// Conn is one connection.
type Conn struct {
	timeline.Socket
	ID       uint64
	Client   netip.Addr     // as the provider would announce it
	Provider netip.AddrPort // with port 0 if the provider dialled
	// ProviderAlias is its address on the other side of NAT, or nil. Which of the two is seen first depends on who speaks first.
	ProviderAlias *netip.AddrPort
	End           *ConnEnd // nil while it is open
	// OtherLegClosed is when a party closed it on the other side of a proxy, or 0.
	OtherLegClosed int64
	// Strays counts the client's frames that may have been meant for a tunnel, and came on no open scope.
	Strays uint32
	// Caller is how the provider announces this socket's connects. Package relay sets it once a tunnel has shown that.
	Caller Caller
}

// Caller is a connector as an announcement gives it.
type Caller struct {
	Identity string
	Address  netip.Addr
}

// ConnEnd is how a connection ended.
type ConnEnd struct {
	Cause reassembly.Cause
	By    codec.Role
	At    reassembly.Position
}

// Deliberate reports whether a party ended the connection, as opposed to the capture or a limit.
func (e *ConnEnd) Deliberate() bool {
	return e != nil && (e.Cause == reassembly.Closed || e.Cause == reassembly.Reset)
}

// ClosedBefore reports whether a party had ended the connection before a packet, which then crossed its FIN or RST.
// That is known only once the connection is over.
func (c *Conn) ClosedBefore(by codec.Role, at reassembly.Position) bool {
	return c.End.Deliberate() && c.End.By == by && c.End.At.Time < at.Time
}

// MayBeOfTwoHosts reports whether two connections may have been captured at two daemons' hosts. If one file has both, it
// may have been merged, and nothing then says how far apart their clocks are.
func MayBeOfTwoHosts(a, b *Conn) bool { return (a.AtClient || b.AtClient) && a.Client != b.Client }

// MayBeMerged reports whether one recording has a packet of each of two such connections.
func MayBeMerged(t *timeline.Timeline, a *Conn, onA reassembly.Position, b *Conn, onB reassembly.Position) bool {
	return MayBeOfTwoHosts(a, b) && t.OneRecording(onA, onB)
}

// SameProvider reports whether two connections reach one address, on either side of any NAT that the capture shows.
func SameProvider(a, b *Conn) bool {
	return a.reaches(b.Provider) || b.ProviderAlias != nil && a.reaches(*b.ProviderAlias)
}

func (c *Conn) reaches(provider netip.AddrPort) bool {
	same := func(own netip.AddrPort) bool {
		return own.Addr() == provider.Addr() && (own.Port() == provider.Port() || own.Port() == 0 || provider.Port() == 0)
	}
	return same(c.Provider) || c.ProviderAlias != nil && same(*c.ProviderAlias)
}
