package reassembly

// claim is a bare acknowledgement of bytes that the capture has not shown. Either they were lost from it, or they were
// never sent, and then the receiver ignores the acknowledgement (RFC 9293, 3.10.7.4). The zero value is no claim.
type claim struct {
	ack  int64
	sent int64 // what the capture had shown by then
}

func (h *half) claimed() bool { return h.claim != claim{} }

// acknowledge takes the peer's acknowledgement of this half's bytes.
func (h *half) acknowledge(s *arrival) {
	if s.ack <= h.acked {
		return
	}
	seconded := h.claimed() && s.ack > h.claim.ack
	switch unseen := s.ack > h.sent+1 && h.seen && s.bare(); {
	case unseen && !h.claimed():
		h.claim, h.ackedAt = claim{s.ack, h.sent}, s.at
	case !unseen || seconded:
		h.acked = s.ack
		if s.ack > h.next {
			h.ackedAt = s.at
		}
		// Its sender has gone on to bytes that came after the claim, so the claim is met or was wrong.
		if h.claimed() && s.ack > h.claim.sent {
			h.dropClaim()
		}
	}
}

// answerClaim takes one of this half's own segments while there is a claim.
func (h *half) answerClaim(s *arrival) {
	switch {
	case h.sent+1 >= h.claim.ack:
		h.believeClaim()
	case s.bare() && s.offset == h.claim.sent && s.at.Input == h.ackedAt.Input: // the challenge
		h.dropClaim()
	}
}

// believable returns how far the bytes count as acknowledged if nothing more is heard for a while.
func (h *half) believable() int64 {
	if h.claimed() && h.claim.ack-h.front() <= maxUnseen {
		return h.claim.ack
	}
	return h.acked
}

func (h *half) believeClaim() { h.acked, h.claim = max(h.acked, h.claim.ack), claim{} }

func (h *half) dropClaim() { h.claim = claim{} }
