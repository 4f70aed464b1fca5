package diagnose

import (
	"net/netip"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// maxMatches bounds the callers and daemons whose connects are held against their announcements.
const maxMatches = 256

// mergedParts finds a file that was merged from hosts whose clocks are so far apart that one's part is over before the
// other's begins. It has connects and what would be their announcements, but never both at once. On one clock, as on a
// node with several pods, each announcement follows its connect.
type mergedParts struct {
	latest   map[match]*latestOfMatch
	apart    bool // some match has had both
	together bool // an announcement has followed a connect
	// caller is a socket that had long been silent when a daemon that it had asked for began to accept, on callee.
	caller, callee *Socket
}

// match is what a connect and its announcement have in common: the caller's address or, since NAT changes that, the daemon.
type match struct {
	caller netip.Addr
	daemon string
}

type latestOfMatch struct {
	asked, announced reassembly.Position
	caller           *Socket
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
		h.asked, h.caller = x.Asked, x.socket
	} else {
		h.announced = x.Asked
		p.together = p.together || scope.Seen(h.asked) && h.asked.Time >= x.acceptor.opened.Time-e.stall
	}
	p.apart = p.apart || h.atDaemon && scope.Seen(h.asked) && scope.Seen(h.announced) && e.timeline.OneRecording(h.asked, h.announced)
}

// noteCallee takes a daemon's first accept scope. The acceptor's part may end before any announcement.
func (e *Engine) noteCallee(a *acceptor) {
	p := &e.parts
	if h := p.latest[match{daemon: a.Name.Text}]; h != nil && h.caller != nil && e.followsSilence(h.caller, a.socket) {
		p.caller, p.callee = h.caller, a.socket
	}
}

// followsSilence reports whether a socket began in one file with another, and long after the other's last data.
func (e *Engine) followsSilence(earlier, later *Socket) bool {
	return later.Conn.Began()-earlier.heard.Time >= e.stall && e.timeline.OneRecording(earlier.heard, later.heard)
}

// inParts reports whether one host's packets may end long before the file does.
func (e *Engine) inParts() bool {
	p := &e.parts
	return !p.together && (p.apart || p.caller != nil && model.MayBeOfTwoHosts(p.caller.Conn, p.callee.Conn) && e.followsSilence(p.caller, p.callee))
}

// mayBeMerged reports whether one file has a connect and an accept scope on what may be two hosts' clocks.
func (e *Engine) mayBeMerged(connect *end, a *acceptor) bool {
	return model.MayBeMerged(e.timeline, connect.Conn, connect.Asked, a.Conn, a.opened) && !e.timeline.Tied(&connect.Conn.Socket, &a.Conn.Socket)
}
