package reassembly

import (
	"time"

	"dvsniff/reassembly/internal/decode"
)

const (
	// leastDelay is the shortest time on the network that is worth a Sign.
	leastDelay = 5 * time.Millisecond
	// prompt is how soon a TCP that waits for an acknowledgement sends its next segment.
	prompt = time.Millisecond
	// slowestPacket is the longest that a link is taken to need for one segment.
	slowestPacket = 2 * time.Second
)

// backlog is what an end's latest segment says of the bytes behind it.
type backlog uint8

const (
	noBacklog    backlog = iota // it was small
	maybeBacklog                // it was large
	midWrite                    // it was large, and lacked the PSH that this end puts at the end of a write
)

func (h *half) noteBacklog(s *arrival) {
	pushed := s.Flags&decode.PSH != 0
	switch h.pushes = h.pushes || pushed; {
	case s.end-s.offset < LargeSegment:
		h.backlog = noBacklog
	case pushed || !h.pushes:
		h.backlog = maybeBacklog
	default:
		h.backlog = midWrite
	}
}

// noteSending takes new bytes that come a while after a large segment, and tells whether TCP had them all that time.
func (a *Assembler) noteSending(c *connection, s *arrival) {
	h, peer := &c.halves[s.from], &c.halves[s.from^1]
	if s.offset != h.top || s.vantage != h.topSeenBy || peer.recovery != recovered || time.Duration(s.at.Time-h.topTime) > slowestPacket {
		return
	}
	sinceAck := time.Duration(s.at.Time - h.bareAckTime)
	if h.backlog == midWrite || sinceAck >= 0 && sinceAck <= prompt {
		a.signal(c, Sending, s.from^1, Position{Input: s.at.Input, Time: h.topTime}, s.at)
	}
}
