package reassembly

import (
	"time"

	"dvsniff/reassembly/internal/decode"
)

// followDial takes a segment of a connection whose dial has no outcome yet.
func (a *Assembler) followDial(c *connection, s *arrival) {
	if s.Flags&decode.ACK != 0 {
		// Any acknowledgement will do, since the capture may lack the listener's SYN.
		a.endDial(c, Accepted, s.at)
		return
	}
	h := &c.halves[s.from]
	if s.Flags&decode.SYN == 0 || h.seen && s.vantage != h.topSeenBy {
		return
	}
	if h.seen && time.Duration(s.at.Time-h.topTime) >= shortestTimeout {
		a.reportDial(c, Dial{Outcome: Unanswered, At: s.at})
	}
	h.topTime, h.topSeenBy = s.at.Time, s.vantage
}

func (a *Assembler) endDial(c *connection, outcome DialOutcome, at Position) {
	c.dialling = false
	a.reportDial(c, Dial{Outcome: outcome, At: at})
}

// reportDial fills in what a dial has from its connection.
func (a *Assembler) reportDial(c *connection, dial Dial) {
	if a.dials == nil {
		return
	}
	ends := c.home.endpoints()
	dial.Conn, dial.Dialer, dial.Listener, dial.Since = c.ID, ends[First], ends[Second], c.Start
	if a.async != nil {
		a.async.dialled(dial)
	} else {
		a.dials.Dialled(dial)
	}
}
