package diagnose

import (
	"net/netip"
	"time"

	"dvsniff/reassembly"
)

const (
	// maxAddresses bounds each table of hosts, which a scan could fill. A full table starts anew.
	maxAddresses = 4096
	// rejections is how many rejected credentials from one address are a problem, and unevenRejections how many it takes
	// if some of them may be idle sockets that were dropped.
	rejections, unevenRejections = 3, 5
	// slowCheck is the longest that the check of a credential usually takes.
	slowCheck = 500 * time.Millisecond
)

// logins is the series of one address's rejections.
type logins struct {
	symptom
	quickest, slowest time.Duration // from the credential to the close
}

// enough allows for a check that is slow, since that takes about as long each time.
func (s *logins) enough() bool {
	uneven := s.slowest > slowCheck && s.slowest > 2*s.quickest
	return s.counts() || s.events >= unevenRejections || s.events >= rejections && !uneven
}

// Rejected notes that a socket was closed without a word, some time after the credential which came from an address.
func (e *Engine) Rejected(socket *Socket, from netip.Addr, at reassembly.Position, after time.Duration) {
	s := e.logins[from]
	if s == nil || !s.goesOn() {
		if len(e.logins) >= maxAddresses {
			clear(e.logins)
		}
		s = &logins{quickest: after}
		s.reading = reading{kind: LoginsRejected, at: at, since: at.Time, socket: socket, facts: Facts{Address: netip.AddrPortFrom(from, 0)}}
		e.logins[from] = s
	}
	s.quickest, s.slowest = min(s.quickest, after), max(s.slowest, after)
	e.countEvent(&s.symptom, at.Time, at.Time)
	if s.latest = at.Time; s.enough() {
		e.review(&s.symptom)
	}
	socket.endedBy = &s.symptom
}
