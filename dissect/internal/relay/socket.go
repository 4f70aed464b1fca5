package relay

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline/clock"
)

// maxLinks bounds the hosts that one acceptor's socket remembers anything about.
const maxLinks = 1024

// Socket is a connection, and what tunnels have shown about it.
type Socket struct {
	*model.Conn
	links map[linkKey]*link
}

// clientKnownUntil returns the capture time up to which the client's frames were either seen or known to be missing. A
// provider's frame acknowledges all that it has read, and reassembly puts those bytes, or their gap, before it.
func (s *Socket) clientKnownUntil() int64 {
	return max(s.Losses.LastFrame(codec.Client)-int64(clock.Settle), s.Losses.LastFrame(codec.Server))
}

type linkKey struct {
	client   netip.Addr
	provider netip.AddrPort
}

// link is what tunnels have shown about a connector's host and an acceptor's socket: whether the same provider stands
// between them, and whether their packets are on one clock.
type link struct {
	// witnesses are the latest rare frames that passed in good time, each of another tunnel.
	witnesses [2]witness
	skewed    bool
}

type witness struct {
	tunnel uint32 // the serial of its connector's end
	frame  uint64
}

// linkTo returns nil if nothing is known.
func (s *Socket) linkTo(connector *Socket) *link {
	return s.links[linkKey{connector.Client, connector.Provider}]
}

func (s *Socket) makeLinkTo(connector *Socket) *link {
	l := s.linkTo(connector)
	if l != nil {
		return l
	}
	if s.links == nil || len(s.links) == maxLinks {
		s.links = map[linkKey]*link{}
	}
	l = &link{}
	s.links[linkKey{connector.Client, connector.Provider}] = l
	return l
}

// offClock reports whether there is reason to think that two sockets' packets were stamped by different clocks. Once a
// capture has shown a second clock anywhere, time counts only where a tunnel has vouched for it.
func (a *Auditor) offClock(connector, acceptor *Socket) bool {
	if !a.sawSkew {
		return false
	}
	return !acceptor.linkTo(connector).vouches(&a.sightings, 0)
}

func (a *Auditor) markSkewed(connector, acceptor *Socket) {
	a.sawSkew, acceptor.makeLinkTo(connector).skewed = true, true
}

// vouches reports whether a tunnel other than the given one has shown the link to be sound, by a frame that has had no
// twin since.
func (l *link) vouches(seen *sightings, except uint32) bool {
	if l == nil || l.skewed {
		return false
	}
	for _, w := range l.witnesses {
		if w.tunnel != 0 && w.tunnel != except && seen.once(w.frame) {
			return true
		}
	}
	return false
}

// sameProvider goes by address or, since NAT changes that, by what other tunnels have shown.
func sameProvider(connector, acceptor *Socket) bool {
	x, y := connector.Provider, acceptor.Provider
	if x.Addr() == y.Addr() && (x.Port() == y.Port() || x.Port() == 0 || y.Port() == 0) {
		return true
	}
	l := acceptor.linkTo(connector)
	return l != nil && l.witnesses[0].tunnel != 0
}
