package diagnose

import (
	"net/netip"

	"dvsniff/reassembly"
)

const (
	maxAddresses = 4096
	// rejections is how many rejected credentials from one address are a problem.
	rejections = 3
)

// logins is the rejected credentials from one address.
type logins struct {
	first    reassembly.Position
	socket   *Socket
	count    uint64
	instance *instance
}

// Rejected notes that the credential which came from an address was rejected.
func (e *Engine) Rejected(s *Socket, from netip.Addr, at reassembly.Position) {
	l := e.logins[from]
	if l == nil || l.instance != nil && l.instance.ended != 0 {
		if len(e.logins) >= maxAddresses {
			clear(e.logins)
		}
		l = &logins{first: at, socket: s}
		e.logins[from] = l
	}
	l.count++
	if l.count == rejections {
		l.instance = &instance{verdict: verdict{kind: LoginsRejected}, at: l.first, since: l.first.Time, socket: l.socket}
	}
	if l.instance != nil {
		e.repeat(l.instance, l.count, at.Time, Facts{Address: netip.AddrPortFrom(from, 0)})
	}
}
