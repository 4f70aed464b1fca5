package diagnose

import (
	"net/netip"

	"dvsniff/reassembly"
)

const (
	// maxAddresses bounds each table of hosts, which a scan could fill. A full table starts anew.
	maxAddresses = 4096
	// rejections is how many rejected credentials from one address are a problem.
	rejections = 3
)

// Rejected notes that the credential which came from an address was rejected.
func (e *Engine) Rejected(socket *Socket, from netip.Addr, at reassembly.Position) {
	s := e.logins[from]
	if !s.goesOn() {
		if len(e.logins) >= maxAddresses {
			clear(e.logins)
		}
		s = &symptom{reading: reading{
			kind: LoginsRejected, at: at, since: at.Time, socket: socket, facts: Facts{Address: netip.AddrPortFrom(from, 0)},
		}}
		e.logins[from] = s
	}
	e.countEvent(s, at.Time, at.Time)
	if s.latest = at.Time; s.events >= rejections {
		e.review(s)
	}
	socket.endedBy = s
}
