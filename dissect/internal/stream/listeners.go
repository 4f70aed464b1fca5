package stream

import (
	"net/netip"
	"slices"

	"dvsniff/reassembly"
)

// maxListeners bounds the addresses that are remembered as serving Diverge, and apart from those, as taking
// connections that could not be read.
const maxListeners = 1 << 15

// listeners finds the connections that could not be read although their listener serves Diverge, whichever of the two
// shows first. Each listener gets one note.
type listeners struct {
	serving    map[netip.AddrPort]*listener
	unreadable map[netip.AddrPort]*unreadable
	http2Noted bool
}

func newListeners() listeners {
	return listeners{serving: map[netip.AddrPort]*listener{}, unreadable: map[netip.AddrPort]*unreadable{}}
}

type listener struct{ noted bool }

// unreadable is the first such connection to an address.
type unreadable struct {
	addresses [][2]netip.AddrPort
	start     reassembly.Position
	filter    string
	cause     *Note
	noted     bool
}

// whyUnreadable returns what may have hidden Diverge on a connection that showed none, or nil.
func (c *Conn) whyUnreadable() *Note {
	switch {
	case c.socket.HTTP2():
		return &Note{Kind: HTTP2}
	case c.undecrypted, c.content == lateTLS:
		// It is counted apart, and does not count towards the verdict.
	case c.socket.PlainHTTP():
	case c.JoinedLate():
		return &Note{Kind: JoinedLate}
	case c.GapCount() > 0:
		return &Note{Kind: MissingBytes}
	case len(c.obstacles()) > 0:
		n := c.obstacles()[0].note(c.TCP.Start)
		n.FromDialer = n.From == c.Dialer()
		return &n
	}
	return nil
}

// noteIfUnreadable takes a connection that has ended with no sign of Diverge.
func (c *Conn) noteIfUnreadable() {
	cause := c.whyUnreadable()
	if cause == nil {
		return
	}
	l := &c.pool.listeners
	u := &unreadable{addresses: c.Addresses(), start: c.TCP.Start, filter: c.Filter(), cause: cause}
	for _, endpoints := range u.addresses {
		// After a late start, either end may be the listener.
		for _, address := range endpoints {
			switch known := l.serving[address]; {
			case known != nil:
				c.pool.noteUnreadable(known, address, u)
			case l.unreadable[address] == nil && len(l.unreadable) < maxListeners:
				l.unreadable[address] = u
			}
		}
	}
}

// markServing takes the listener's side of a socket that carries Diverge, under all its addresses.
func (c *Conn) markServing(listener reassembly.Side) {
	c.pool.servesDiverge(c.TCP.Endpoints[listener])
	for _, endpoints := range c.Aliases {
		c.pool.servesDiverge(endpoints[listener])
	}
}

func (p *Pool) servesDiverge(address netip.AddrPort) {
	l := &p.listeners
	if l.serving[address] != nil || len(l.serving) >= maxListeners {
		return
	}
	l.serving[address] = new(listener)
	p.noteEarlierTLS(address)
	if u := l.unreadable[address]; u != nil {
		delete(l.unreadable, address)
		p.noteUnreadable(l.serving[address], address, u)
	}
}

func (p *Pool) noteUnreadable(l *listener, address netip.AddrPort, u *unreadable) {
	if l.noted || u.noted {
		return
	}
	l.noted, u.noted = true, true
	p.options.Note(&Note{Kind: Unreadable, At: u.start, Partial: true, Filter: u.filter, Dialer: u.peerOf(address), Listener: address, Cause: u.cause})
}

func (u *unreadable) peerOf(address netip.AddrPort) netip.AddrPort {
	endpoints := u.addresses[slices.IndexFunc(u.addresses, func(e [2]netip.AddrPort) bool { return e[0] == address || e[1] == address })]
	if endpoints[0] == address {
		return endpoints[1]
	}
	return endpoints[0]
}
