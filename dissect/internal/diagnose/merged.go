package diagnose

import (
	"net/netip"
	"slices"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

const (
	// maxMatches bounds the callers and daemons whose connects are held against their announcements.
	maxMatches = 256
	// maxHandedTo bounds the clients after a handover. A part with more is no daemon's host.
	maxHandedTo = 16
)

// mergedParts finds a file that was merged from hosts whose clocks are so far apart that one's part is over before the
// other's begins. It has connects and what would be their announcements, but never both at once. On one clock, as on a
// node with several pods, each announcement follows its connect.
type mergedParts struct {
	latest   map[match]*latestOfMatch
	apart    bool // some match has had both
	together bool // an announcement has followed a connect
	handover handover
}

// handover is a long pause of a whole file, since which only other sockets have spoken.
type handover struct {
	latest  reassembly.Position // the file's latest data
	from    int64               // the pause's start, or 0 if there is none
	clients []netip.Addr        // since then
}

// match is what a connect and its announcement have in common: the caller's address or, since NAT changes that, the daemon.
type match struct {
	caller netip.Addr
	daemon string
}

type latestOfMatch struct {
	asked, announced reassembly.Position
	atDaemon         bool // one of those sockets was captured at its daemon's host
}

// noteCaller takes a connect or an announcement.
func (e *Engine) noteCaller(x *end) {
	if e.parts.together || e.timeline.IsLive() {
		return
	}
	address := x.Conn.Client
	if x.Side == model.Acceptor {
		address = x.Address
	}
	e.noteMatch(match{caller: address}, x)
	if name := x.daemon().Name(); name != "" {
		e.noteMatch(match{daemon: name}, x)
	}
}

func (e *Engine) noteMatch(m match, x *end) {
	p := &e.parts
	h := p.latest[m]
	if h == nil {
		if len(p.latest) == maxMatches {
			return
		}
		h = new(latestOfMatch)
		p.latest[m] = h
	}
	if h.atDaemon = h.atDaemon || x.Conn.AtClient; x.Side == model.Connector {
		h.asked = x.Asked
	} else {
		h.announced = x.Asked
		p.together = p.together || scope.Seen(h.asked) && h.asked.Time >= x.acceptor.opened.Time-e.stall
	}
	p.apart = p.apart || h.atDaemon && scope.Seen(h.asked) && scope.Seen(h.announced) && e.timeline.OneRecording(h.asked, h.announced)
}

// noteHandover takes a socket's data.
func (e *Engine) noteHandover(s *Socket, at reassembly.Position) {
	h := &e.parts.handover
	if h.from == 0 && at.Time-h.latest.Time >= e.stall && !e.timeline.IsLive() && at.Input == h.latest.Input {
		h.from, h.clients = h.latest.Time, h.clients[:0]
	}
	switch h.latest = at; {
	case h.from == 0:
	case s.Conn.Began() <= h.from || len(h.clients) > maxHandedTo:
		h.from = 0
	case s.Conn.Client.IsValid() && !slices.Contains(h.clients, s.Conn.Client):
		h.clients = append(h.clients, s.Conn.Client)
	}
}

// handedOver reports whether a socket was captured at a daemon's host, whose part of the file seems to end at the handover.
func (e *Engine) handedOver(s *Socket) bool {
	h := &e.parts.handover
	return s.Conn.AtClient && s.Conn.Began() <= h.from && len(h.clients) > 0 && !slices.Contains(h.clients, s.Conn.Client)
}

// inParts reports whether one host's packets may end long before the file does.
func (e *Engine) inParts() bool { return !e.parts.together && e.parts.apart }

// mayBeMerged reports whether one file has a connect and an accept scope on what may be two hosts' clocks.
func (e *Engine) mayBeMerged(connect *end, a *acceptor) bool {
	return model.MayBeMerged(e.timeline, connect.Conn, connect.Asked, a.Conn, a.opened) && !e.timeline.Tied(&connect.Conn.Socket, &a.Conn.Socket)
}
