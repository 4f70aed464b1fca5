package stream

import (
	"net/netip"
	"slices"
)

// maxReasons bounds the notes about TLS that is not known to be Diverge. A reason may name any cipher suite.
const maxReasons = 32

// otherTLS is what is kept of the undecrypted connections that were only counted. A busy host has thousands.
type otherTLS struct {
	reasons []string // those that have had their note
	// first has the note of the first one to each address, in case that turns out to serve Diverge.
	first map[netip.AddrPort]*heldNote
}

type heldNote struct {
	Note
	given bool
}

// noteUndecrypted counts a connection. It gets a note if it may well be Diverge, or is the first with its reason.
func (c *Conn) noteUndecrypted(n Note) {
	if !c.undecrypted {
		c.undecrypted = true
		c.pool.TLSUndecrypted++
	}
	other, listeners := &c.pool.otherTLS, c.possibleListeners()
	switch {
	case c.Diverge() || slices.ContainsFunc(listeners, c.pool.expectsDiverge):
		c.note(n)
	case len(other.reasons) < maxReasons && !slices.Contains(other.reasons, n.Reason):
		other.reasons, n.LastOfItsKind = append(other.reasons, n.Reason), true
		c.note(n)
	default:
		var held *heldNote
		for _, address := range listeners {
			if other.first[address] != nil || len(other.first) >= maxListeners {
				continue
			}
			if held == nil {
				n.ServerName = bounded(n.ServerName)
				held = &heldNote{Note: c.named(n)}
			}
			other.first[address] = held
		}
	}
}

// possibleListeners returns the listener's addresses and, if no hello shows which end that is, the other end's too.
func (c *Conn) possibleListeners() (addresses []netip.AddrPort) {
	for _, endpoints := range c.Addresses() {
		addresses = append(addresses, endpoints[c.Dialer().Peer()])
		if c.TLS == nil && !c.TCP.Handshake {
			addresses = append(addresses, endpoints[c.Dialer()])
		}
	}
	return addresses
}

func (p *Pool) expectsDiverge(address netip.AddrPort) bool {
	return p.listeners.serving[address] != nil || slices.Contains(p.options.DivergePorts, address.Port())
}

// noteEarlierTLS takes an address that has turned out to serve Diverge.
func (p *Pool) noteEarlierTLS(address netip.AddrPort) {
	held := p.otherTLS.first[address]
	delete(p.otherTLS.first, address)
	if held != nil && !held.given {
		held.given = true
		p.options.Note(&held.Note)
	}
}
