package diagnose

import (
	"net/netip"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// maxCallerHosts bounds the hosts whose connects are held against their announcements.
const maxCallerHosts = 256

// mergedParts finds a file that was merged from hosts whose clocks are so far apart that one's part is over before the
// other's begins. It has a host's connects, and announcements in that host's name, but never both at once. On one clock,
// as on a node with several pods, each announcement follows its connect.
type mergedParts struct {
	hosts    map[netip.Addr]*callerHost
	apart    bool // some host has had both
	together bool // an announcement has followed a connect
}

// callerHost has the latest connect from one address, and the latest announcement of one.
type callerHost struct {
	asked, announced reassembly.Position
	atDaemon         bool // one of those sockets was captured at its daemon's host
}

// noteCaller takes a connect or an announcement.
func (e *Engine) noteCaller(x *end) {
	p, address := &e.parts, x.Conn.Client
	if x.Side == model.Acceptor {
		address = x.Address
	}
	if p.together || e.timeline.IsLive() {
		return
	}
	h := p.hosts[address]
	if h == nil {
		if len(p.hosts) == maxCallerHosts {
			return
		}
		h = new(callerHost)
		p.hosts[address] = h
	}
	if h.atDaemon = h.atDaemon || x.Conn.AtClient; x.Side == model.Connector {
		h.asked = x.Asked
	} else {
		h.announced = x.Asked
		p.together = scope.Seen(h.asked) && h.asked.Time >= x.acceptor.opened.Time-e.stall
	}
	p.apart = p.apart || h.atDaemon && scope.Seen(h.asked) && scope.Seen(h.announced) && e.timeline.OneRecording(h.asked, h.announced)
}

// inParts reports whether one host's packets may end long before the file does.
func (e *Engine) inParts() bool { return e.parts.apart && !e.parts.together }
