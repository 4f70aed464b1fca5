package dissect

import (
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/words"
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

type listener struct{ noted bool }

// unreadable is the first such connection to an address.
type unreadable struct {
	sightings [][2]netip.AddrPort
	start     reassembly.Position
	filter    string
	why       string
	noted     bool
}

// whyUnreadable says what may have hidden Diverge on a connection that showed none, or returns "".
func (c *conn) whyUnreadable() string {
	switch {
	case c.socket.HTTP2():
		return "it speaks HTTP/2; capture behind the proxy that does"
	case c.undecrypted, c.carries == carriesLateTLS:
		// It has a note of its own, and does not count towards the verdict.
	case c.socket.PlainHTTP():
	case c.joinedLate():
		return "it was open before the capture began; start capturing before the daemons connect"
	case c.gaps[0].count+c.gaps[1].count > 0:
		return "bytes of it are missing; capture whole packets both ways, with a larger buffer (tcpdump -B 65536)"
	case len(c.noted) > 0:
		return c.noted[0]
	}
	return ""
}

// noteIfUnreadable takes a connection that has ended with no sign of Diverge.
func (c *conn) noteIfUnreadable() {
	why := c.whyUnreadable()
	if why == "" {
		return
	}
	l := &c.d.listeners
	u := &unreadable{sightings: append([][2]netip.AddrPort{c.tcp.Endpoints}, c.aliases...), start: c.tcp.Start, filter: c.filter(), why: why}
	for _, endpoints := range u.sightings {
		// After a late start, either end may be the listener.
		for _, address := range endpoints {
			switch known := l.serving[address]; {
			case known != nil:
				c.d.noteUnreadable(known, address, u)
			case l.unreadable[address] == nil && len(l.unreadable) < maxListeners:
				l.unreadable[address] = u
			}
		}
	}
}

// markServing takes the listener's side of a socket that carries Diverge, under all its addresses.
func (c *conn) markServing(listener reassembly.Side) {
	c.d.servesDiverge(c.tcp.Endpoints[listener])
	for _, endpoints := range c.aliases {
		c.d.servesDiverge(endpoints[listener])
	}
}

// servesDiverge takes the listener of a Diverge connection.
func (d *Dissector) servesDiverge(address netip.AddrPort) {
	l := &d.listeners
	if l.serving[address] != nil || len(l.serving) >= maxListeners {
		return
	}
	l.serving[address] = new(listener)
	if u := l.unreadable[address]; u != nil {
		delete(l.unreadable, address)
		d.noteUnreadable(l.serving[address], address, u)
	}
}

func (d *Dissector) noteUnreadable(l *listener, address netip.AddrPort, u *unreadable) {
	if l.noted || u.noted {
		return
	}
	l.noted, u.noted = true, true
	f := d.finding(StreamUnreadable, u.start, words.Unreadable(u.peerOf(address).String(), address.String(), u.why))
	f.Filter, f.Partial = u.filter, true
	d.emit(f)
}

func (u *unreadable) peerOf(address netip.AddrPort) netip.AddrPort {
	endpoints := u.sightings[slices.IndexFunc(u.sightings, func(e [2]netip.AddrPort) bool { return e[0] == address || e[1] == address })]
	if endpoints[0] == address {
		return endpoints[1]
	}
	return endpoints[0]
}

// noteHTTP2 speaks once, since a capture may hold thousands of connections of gRPC.
func (c *conn) noteHTTP2() {
	if !c.d.listeners.http2Noted && c.socket.HTTP2() {
		c.d.listeners.http2Noted = true
		c.emitNote(c.d.finding(StreamUnreadable, c.last, words.HTTP2(c.endpoints())))
	}
}
