package retime

import (
	"time"

	"dvsniff/reassembly"
)

// judge says what the jump to the first of some packets is, and where that packet belongs on the timeline.
func (c *Corrector) judge(ahead []reassembly.Packet, outlook Outlook) (jump Jump, place int64) {
	at := ahead[0].At.Time + c.shift
	var kind Kind
	switch back := c.returns(ahead); {
	case c.packets == 0:
		kind, place = c.judgeFirst(ahead)
	case at < c.last && near(at, c.last):
		kind, place = c.judgeSetback(ahead)
	case at > c.front && near(at, c.front):
		kind, place = c.judgeShortJump(c.burst(ahead, c.shift), at)
	case back == 1, back > 1 && abs(at-c.last) > maxDisorder:
		kind, place = Stray, c.placeStray(ahead, back)
	case back > 1:
		place = at
	case at > c.front:
		kind, place = c.judgeForward(c.burst(ahead, c.shift), at, c.alone(ahead), outlook)
	default:
		kind, place = c.judgeBack(c.burst(ahead, c.shift), at, c.alone(ahead))
	}
	switch {
	case kind == 0:
		return Jump{}, at
	case place == at:
		return Jump{kind, time.Duration(at - c.front)}, at
	}
	return Jump{kind, time.Duration(at - place)}, place
}

func abs(x int64) int64 { return max(x, -x) }

func near(a, b int64) bool { return abs(a-b) <= minJump }

// alone reports whether no other packet is on the clock of the first.
func (c *Corrector) alone(ahead []reassembly.Packet) bool {
	return len(ahead) == 1 && (c.stray == 0 || abs(ahead[0].At.Time+c.shift-c.stray) > c.idle+minJump)
}

// returns gives the index of the packet with which time goes back to the clock from before a jump, or 0.
func (c *Corrector) returns(ahead []reassembly.Packet) int {
	at := func(i int) int64 { return ahead[i].At.Time + c.shift }
	for i := 1; i < min(len(ahead), longestStray); i++ {
		if near(at(i), at(i-1)) {
			continue
		}
		switch forward := at(0) > c.last; {
		case at(i) < c.last-minJump, forward && at(i) > at(0):
		case i > 1 && at(i)-c.last > abs(at(0)-c.last)/2: // That may as well be a step and then a silence.
		case forward && i+1 < len(ahead) && near(at(i+1), at(0)) && !near(at(i), c.last): // It is itself the stray.
		default:
			return i
		}
		return 0
	}
	return 0
}

// judgeFirst looks at an input's first packet, which has only later ones to go by.
func (c *Corrector) judgeFirst(ahead []reassembly.Packet) (Kind, int64) {
	if len(ahead) < 3 {
		return 0, 0
	}
	first, second, third := ahead[0].At.Time, ahead[1].At.Time, ahead[2].At.Time
	if first-second > maxDisorder && first-third > maxDisorder {
		return Stray, second
	}
	if second-first > maxOffset && third-first > maxOffset {
		alone := history{headers: c.headers}
		alone.remember(ahead[:1], 0, 0)
		if verdict, _ := alone.byTimestamps(c.burst(ahead[1:], 0), second-first); !verdict.timePassed() {
			return Stray, second
		}
	}
	return 0, 0
}

// placeStray chooses between the times of a stray's two neighbours. It takes the later if the stray is acknowledged there.
func (c *Corrector) placeStray(ahead []reassembly.Packet, back int) int64 {
	next := max(c.last, ahead[back].At.Time+c.shift)
	replies := ahead[back:]
	if next-c.last <= minSetback {
		replies = replies[:1] // A later reply may be a whole round trip away, and the handshake's timing is used.
	}
	if s, ok := c.read(&ahead[0], 0); ok && s.end() != s.Seq {
		for _, reply := range c.burst(replies, 0) {
			if reply.answers(&s) && reply.Ack == s.end() && (reply.bare() || s.SYN) {
				return next
			}
		}
	}
	return min(c.last+c.idle, next)
}

// judgeForward takes a jump for silence unless something shows otherwise.
func (c *Corrector) judgeForward(after []segment, at int64, alone bool, outlook Outlook) (Kind, int64) {
	jump, soonest := at-c.front, c.front+c.idle
	verdict, step := c.byTimestamps(after, jump)
	if verdict == unknown {
		verdict, step = c.byAcknowledgements(after, c.front), jump
	}
	// A reset may well end a long silence, and a file of evidence ends with a packet that is not TCP.
	farOut := alone && !verdict.timePassed() && jump > maxOffset && len(after) == 1 && !after[0].RST
	switch {
	case verdict == stepped && alone && outlook == End:
		return Stray, max(at-step, soonest)
	case verdict == stepped:
		return Step, max(at-step, soonest)
	case alone && jump > maxSilence:
		return Stray, soonest
	case jump > maxSilence:
		return Restart, soonest
	case verdict == doubtful, farOut, verdict != passed && c.splitsCopies(after):
		return Unsure, at
	}
	return 0, at
}

// judgeShortJump looks at a jump forward that one sender's queue could cause as well.
func (c *Corrector) judgeShortJump(after []segment, at int64) (Kind, int64) {
	var bySender [2][]segment // the first, and all others
	for _, s := range after {
		if s.Src == after[0].Src {
			bySender[0] = append(bySender[0], s)
		} else {
			bySender[1] = append(bySender[1], s)
		}
	}
	first, step := c.byTimestamps(bySender[0], at-c.front)
	if second, _ := c.byTimestamps(bySender[1], at-c.front); first != stepped || second != stepped {
		return 0, at
	}
	return Step, max(at-step, c.front+c.idle)
}

// judgeSetback looks at a short jump back. Queues and taps cause those too, but keep the order within a direction, and
// do not stamp an acknowledgement before its data unless they treat the two directions differently.
func (c *Corrector) judgeSetback(ahead []reassembly.Packet) (Kind, int64) {
	at, early := ahead[0].At.Time+c.shift, 1
	for early < len(ahead) && ahead[early].At.Time+c.shift < c.last {
		early++
	}
	after := c.burst(ahead[:early], c.shift)
	onward, repeated := c.continuity(after, minSetback)
	switch {
	case c.beforeLast-at <= minSetback: // The previous packet is the one that is out of place.
	case onward <= repeated && (repeated > 0 || !c.answeredEarly(after)):
	case early == 1:
		return Stray, c.last
	default:
		return Step, c.last + c.idle
	}
	return 0, at
}

// judgeBack tells a step from another queue's packets, and from a second capture that was appended to the first.
func (c *Corrector) judgeBack(after []segment, at int64, alone bool) (Kind, int64) {
	soonest := c.front + c.idle
	onward, repeated := c.continuity(after, minJump)
	far, beforeAll := c.last-at > maxDisorder, at < c.first-maxOffset
	switch {
	case alone && (far || onward > 0):
		return Stray, soonest
	case onward > repeated, far && repeated == 0 && c.sharesHosts(after, beforeAll):
		if verdict, step := c.byTimestamps(after, 0); verdict == stepped {
			return Step, max(at-step, soonest)
		}
		return Step, soonest
	case beforeAll && repeated == 0:
		return Restart, soonest
	case far:
		return Restart, at
	}
	return 0, at
}
