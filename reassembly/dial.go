package reassembly

import (
	"time"

	"dvsniff/reassembly/internal/decode"
)

// dialStage is how far the handshake of a connection that began with a SYN has got.
type dialStage uint8

const (
	notDialling dialStage = iota
	synSent
	synAnswered
	synRetried // the dialer has sent its SYN again since the answer
	answerAcknowledged
)

// followDial takes a segment of a connection whose listener has sent no more than its SYN-ACK.
func (a *Assembler) followDial(c *connection, s *arrival) {
	syn := s.Flags&decode.SYN != 0
	switch {
	case c.dial == synSent && s.Flags&decode.ACK != 0:
		// Any acknowledgement will do, since the capture may lack the listener's SYN.
		a.endDial(c, Accepted, s.at)
		if syn && s.from != c.first {
			c.dial = synAnswered
		}
	case c.dial == synSent:
		a.noteSYN(c, s)
	case s.from != c.first && !syn:
		c.dial = notDialling
	case s.from != c.first:
		a.noteRepeatedAnswer(c, s)
	case !syn:
		c.dial = answerAcknowledged
	case c.dial == synAnswered && c.followsAnswer(s):
		c.dial = synRetried
	}
}

func (a *Assembler) noteSYN(c *connection, s *arrival) {
	h := &c.halves[s.from]
	if s.Flags&decode.SYN == 0 || h.seen && s.vantage != h.topSeenBy {
		return
	}
	if h.seen && time.Duration(s.at.Time-h.topTime) >= shortestTimeout {
		a.reportDial(c, Dial{Outcome: Unanswered, At: s.at})
	}
	h.topTime, h.topSeenBy = s.at.Time, s.vantage
}

// followsAnswer reports whether a segment comes a timeout after the SYN-ACK or its acknowledgement, in the same file.
func (c *connection) followsAnswer(s *arrival) bool {
	answer := c.halves[c.first^1].oldest.at
	return s.vantage.flow == &c.home && s.at.Input == answer.Input && time.Duration(s.at.Time-answer.Time) >= shortestTimeout
}

func (a *Assembler) noteRepeatedAnswer(c *connection, s *arrival) {
	if !c.followsAnswer(s) {
		return
	}
	if c.answerRepeats = min(c.answerRepeats+1, silentTimeouts); c.answerRepeats < silentTimeouts {
		return
	}
	switch dialer := &c.halves[c.first]; {
	case c.dial == synAnswered:
		a.reportDial(c, Dial{Outcome: Unconfirmed, At: s.at})
	case c.dial == synRetried:
		a.reportDial(c, Dial{Outcome: Unheard, At: s.at})
	case dialer.sent > dialer.start: // Without data, the listener may only be deferring its accept.
		a.reportDial(c, Dial{Outcome: Untaken, At: s.at})
	}
}

func (a *Assembler) endDial(c *connection, outcome DialOutcome, at Position) {
	c.dial = notDialling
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
