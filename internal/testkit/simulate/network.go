package simulate

import (
	"bytes"
	"net/netip"
	"time"

	"dvsniff/internal/testkit/wiretest"
)

// host is a machine that runs daemons.
type host struct {
	address   netip.Addr
	latency   time.Duration // to the provider's host, one way
	file      int           // its own capture, if it makes one
	unplugged bool
}

// listenerState is what a listener does with a SYN.
type listenerState uint8

const (
	takesDials listenerState = iota
	refusesDials
	ignoresDials
)

// hop is the time from one interface of the provider's host to the next.
const hop = 15 * time.Microsecond

// link is the path of one TCP connection.
type link struct {
	*world
	socket   *Socket
	host     *host  // the daemon's; nil for a proxy's leg to the provider
	views    []view // how the provider's host sees it, from the outside in
	ackDelay time.Duration
	listen   func(*tcpEnd) listenerState
}

// connect starts the handshake, and returns the dialer's end.
func (l *link) connect() *tcpEnd {
	l.ackDelay = pick(l.rng, 40*time.Microsecond, 100*time.Microsecond, 200*time.Microsecond)
	if l.Coalesce && l.chance(0.3) {
		l.ackDelay = 40 * time.Millisecond
	}
	dialer := &tcpEnd{world: l.world, link: l, side: wiretest.Dialer, isn: l.rng.Uint32()}
	dialer.peer = &tcpEnd{world: l.world, link: l, side: wiretest.Listener, isn: l.rng.Uint32(), peer: dialer}
	if l.chance(0.05) {
		dialer.peer.isn = -l.rng.Uint32N(2000) // It soon wraps.
	}
	dialer.dial()
	return dialer
}

// carry takes a packet past each point of capture to the other end.
func (l *link) carry(p *packet) {
	switch {
	case p.from.side != l.socket.side:
		l.leave(p, len(l.views)-1)
	case l.host == nil:
		l.enter(p, 0)
	case !l.host.unplugged:
		l.recorder.atDaemon(p)
		if !l.drops(p) {
			l.after(l.host.latency, func() { l.enter(p, 0) })
		}
	}
}

// drops spares resets, which nobody sends again: the provider would hold the identity, and the fleet not be healthy.
func (l *link) drops(p *packet) bool {
	return l.NetworkLoss > 0 && p.flags&(wiretest.RST|wiretest.SYN) == 0 && l.chance(l.NetworkLoss)
}

func (l *link) enter(p *packet, view int) {
	l.recorder.atProvider(p, l.views[view])
	l.after(hop, func() {
		if view+1 < len(l.views) {
			l.enter(p, view+1)
		} else {
			p.from.peer.receive(p)
		}
	})
}

func (l *link) leave(p *packet, view int) {
	l.recorder.atProvider(p, l.views[view])
	switch {
	case view > 0:
		l.after(hop, func() { l.leave(p, view-1) })
	case l.host == nil:
		l.after(hop, func() { p.from.peer.receive(p) })
	case !l.drops(p):
		l.after(l.host.latency, func() {
			if !l.host.unplugged {
				l.recorder.atDaemon(p)
				p.from.peer.receive(p)
			}
		})
	}
}

// open has one end dial the other, and ask for the upgrade.
func (w *world) open(s *Socket) {
	l := &link{world: w, socket: s, host: s.daemon.host, views: w.Vantage.views(s), listen: w.provider.listen}
	switch {
	case s.side == wiretest.Listener:
		l.listen = func(*tcpEnd) listenerState { return takesDials }
	case w.Vantage.Has(Proxy):
		l.listen = w.proxy
	}
	dialer := l.connect()
	s.client = dialer
	if s.side == wiretest.Listener {
		s.client = dialer.peer
		w.provider.serve(dialer)
	}
	dialer.sendUpgrade()
}

// proxy serves a socket as nginx does: it dials the provider when the request has come, names the client in it, and
// passes all else on unchanged.
func (w *world) proxy(front *tcpEnd) listenerState {
	s := front.link.socket
	front.onEnd = func() {}
	front.onMessage = func(request *message) {
		back := (&link{world: w, socket: s, views: []view{proxyView(s)}, listen: w.provider.listen}).connect()
		forwarded := *request
		forwarded.wire = bytes.Replace(request.wire, []byte("\r\n\r\n"), []byte("\r\nX-Forwarded-For: "+s.daemon.host.address.String()+"\r\n\r\n"), 1)
		back.write(forwarded)
		splice(front, back)
		splice(back, front)
	}
	return takesDials
}

func splice(from, to *tcpEnd) {
	from.onMessage = func(m *message) {
		to.write(*m)
		from.waitFor(to)
	}
	from.onEnd = func() {
		if to.side == wiretest.Listener && to.written == 0 {
			to.write(message{kind: ignored, wire: []byte("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")})
		}
		to.close()
	}
}
