package reassembly

import "time"

// silentProbes is how many keep-alives or window probes in a row must go unanswered. The capture may lack a reply or two.
const silentProbes = 3

// probing is a run of keep-alives or window probes without a reply.
type probing struct {
	since  Position
	latest int64
	seenBy vantage
	count  int
}

// noteProbe takes a keep-alive or a window probe.
func (a *Assembler) noteProbe(c *connection, s *arrival) {
	h, peer := &c.halves[s.from], &c.halves[s.from^1]
	switch p := h.probing; {
	case p == nil:
		h.probing = &probing{since: s.at, latest: s.at.Time, seenBy: s.vantage, count: 1}
	case s.vantage == p.seenBy && time.Duration(s.at.Time-p.latest) >= shortestTimeout:
		p.latest = s.at.Time
		// A reply is a bare acknowledgement, so the capture has to have shown that it keeps those.
		if p.count++; p.count >= silentProbes && peer.bareAcks {
			if a.dials != nil {
				a.open(c)
			}
			a.tell(c, Sign{Kind: Unacknowledged, Side: c.side(s.from ^ 1), Since: p.since, At: s.at})
		}
	}
}

// endProbing takes any segment from an end that was probed.
func (a *Assembler) endProbing(c *connection, s *arrival) {
	h, peer := &c.halves[s.from], &c.halves[s.from^1]
	if p := peer.probing; p.count >= silentProbes && h.bareAcks {
		a.signal(c, Replied, s.from, p.since, s.at)
	}
	h.bareAcks = h.bareAcks || s.bare() && s.offset >= h.top
	peer.probing = nil
}
