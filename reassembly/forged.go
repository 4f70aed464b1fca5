package reassembly

import "dvsniff/reassembly/internal/decode"

// ResetHandler is a Handler that wants to know of an RST that proves to be forged only after it has ended its connection.
type ResetHandler interface {
	// ResetForged says that the end in whose name a connection was reset has gone on sending. It gives the Conn.ID.
	ResetForged(conn uint64)
}

// hopRange is the hop limits with which one side's packets were captured. Copies from several taps widen it.
type hopRange struct{ low, high uint8 }

func (r *hopRange) add(limit uint8) {
	switch {
	case r.high == 0:
		r.low, r.high = limit, limit
	case limit > r.high:
		r.high = limit
	case limit < r.low:
		r.low = limit
	}
}

func (r hopRange) excludes(limit uint8) bool { return r.high != 0 && (limit < r.low || limit > r.high) }

// ignoredBy reports whether a segment shows that the RST's receiver still has its socket.
func (r *reset) ignoredBy(from int, ack int64) bool {
	return from != r.from && ack > max(r.offset, r.sent[r.from])
}

// outlivesReset reports whether a segment of a closed connection has new bytes from the end that is said to have reset it.
func (c *connection) outlivesReset(from int, s *decode.Segment, at Position) bool {
	r, h := c.reset, &c.halves[from]
	if !c.resetAccepted() || from != r.from || at.Input != r.at.Input || !h.anchored || !c.halves[from^1].seen || s.Flags&(decode.SYN|decode.RST) != 0 {
		return false
	}
	size := int64(len(s.Payload) + s.Missing)
	lead := h.offset(s.Seq) + size - max(r.offset, h.front())
	return size > 0 && lead > 0 && lead <= maxUnseen
}

// receiveLate takes a segment of a closed connection, which is of no use but to judge its RST.
func (a *Assembler) receiveLate(c *connection, from int, s *decode.Segment, at Position) {
	switch r := c.reset; {
	case r == nil:
	case acknowledges(s) && r.ignoredBy(from, c.halves[from^1].offset(s.Ack)):
		c.reset = nil // Both ends go on, which is read as another connection.
	case !r.forged && c.outlivesReset(from, s, at):
		r.forged = true
		if handler, wanted := a.handler.(ResetHandler); wanted && a.async != nil {
			a.async.add(call{kind: forgedCall, amount: int64(c.ID)})
		} else if wanted {
			handler.ResetForged(c.ID)
		}
	}
}
