package reassembly

// unconfirmedAck is a bare acknowledgement of bytes that the capture has not shown. Either the capture lost them, or
// they were never sent and the receiver ignores the acknowledgement (RFC 9293, 3.10.7.4). The zero value is none.
type unconfirmedAck struct {
	ack  int64
	sent int64 // what the capture had shown by then
	seq  int64 // its own offset, which a challenge ACK acknowledges, and one that merely lags does not
}

func (h *half) hasUnconfirmedAck() bool { return h.unconfirmed != unconfirmedAck{} }

// acknowledge takes the peer's acknowledgement of this half's bytes.
func (h *half) acknowledge(s *arrival) {
	if s.ack <= h.acked {
		return
	}
	exceeded := h.hasUnconfirmedAck() && s.ack > h.unconfirmed.ack
	switch unseen := s.ack > h.sent+1 && h.seen && s.bare(); {
	case unseen && !h.hasUnconfirmedAck():
		h.unconfirmed, h.ackedAt = unconfirmedAck{s.ack, h.sent, s.offset}, s.at
	case !unseen || exceeded:
		h.acked = s.ack
		if s.ack > h.next {
			h.ackedAt = s.at
		}
		// This one covers bytes that were sent after the unconfirmed one, which is therefore met or wrong.
		if h.hasUnconfirmedAck() && s.ack > h.unconfirmed.sent {
			h.dropAck()
		}
	}
}

// checkUnconfirmedAck confirms it if this half's own segment reaches it, and drops it on a challenge ACK.
func (h *half) checkUnconfirmedAck(s *arrival) {
	switch {
	case h.sent+1 >= h.unconfirmed.ack:
		h.confirmAck()
	case s.at.Input != h.ackedAt.Input || s.at.Packet < h.ackedAt.Packet: // A duplicate check may have held it back.
	case s.bare() && s.offset == h.unconfirmed.sent && s.ack >= h.unconfirmed.seq:
		h.dropAck()
	}
}

// believable returns how far the bytes count as acknowledged if nothing more is heard for a while.
func (h *half) believable() int64 {
	if h.hasUnconfirmedAck() && h.unconfirmed.ack-h.front() <= maxUnseen {
		return h.unconfirmed.ack
	}
	return h.acked
}

func (h *half) confirmAck() {
	h.acked, h.unconfirmed = max(h.acked, h.unconfirmed.ack), unconfirmedAck{}
}

func (h *half) dropAck() { h.unconfirmed = unconfirmedAck{} }
