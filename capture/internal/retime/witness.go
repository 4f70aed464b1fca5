package retime

import (
	"slices"
	"time"
)

const (
	// A sender's clock ticks at least once a second (RFC 7323), and nearly always once a millisecond.
	slowestTick, usualTick = int64(time.Second), int64(time.Millisecond)
	// transitJitter is how much two segments' times in transit may differ.
	transitJitter = int64(200 * time.Millisecond)
	// ackDelay is the longest that a receiver may keep an acknowledgement back (RFC 9293).
	ackDelay = int64(500 * time.Millisecond)
)

// timePassed reports whether the best witness speaks against a step.
func (v verdict) timePassed() bool { return v == passed || v == likelyPassed }

// olderTicks are those of older systems.
var olderTicks = []time.Duration{4 * time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond}

// verdict is what TCP shows of a jump in time. Where witnesses differ, the highest wins.
type verdict uint8

const (
	unknown verdict = iota
	doubtful
	likelyPassed // what shows that may be chance
	stepped
	passed // the time really did. One host's clock stands still while it is suspended, so any witness to this is enough.
)

// byTimestamps compares the capture's clock with the senders' own across a jump, and returns the size of a step. A jump
// of 0 stands for one that goes back.
func (h *history) byTimestamps(after []segment, jump int64) (found verdict, step int64) {
	for i := range after {
		s := &after[i]
		if !s.stamped || slices.ContainsFunc(after[:i], func(other segment) bool { return other.follows(s) }) {
			continue
		}
		earliest, latest := h.direction(s)
		if latest == nil || !latest.stamped || !earliest.stamped {
			continue
		}
		if v, size := h.compareClocks(earliest, latest, after[i:], jump); v > found {
			found, step = v, size
		}
	}
	return found, step
}

// compareClocks takes two segments of one direction from before a jump, and those after it from the direction's first.
func (h *history) compareClocks(earliest, latest *segment, after []segment, jump int64) (v verdict, step int64) {
	next, final := &after[0], &after[0]
	for i := range after {
		if after[i].follows(next) && after[i].stamped {
			final = &after[i]
		}
	}
	ticks := ticksBetween(latest, next)
	switch {
	case ticks < 0:
		return passed, 0 // It is from another host's capture.
	case ticks == 0 && next.Header == latest.Header && h.ticksSeen():
		return doubtful, 0 // So may this be, or else a duplicate acknowledgement or a copy from another interface.
	}
	tick, longest := usualTick, slowestTick
	running := ticks > 0
	for _, ends := range [...][2]*segment{{next, final}, {earliest, latest}} {
		n, span := ticksBetween(ends[0], ends[1]), ends[1].at-ends[0].at
		running = running || n > 0
		if n > 1 {
			longest = min(longest, max(usualTick, (span+transitJitter)/(n-1)))
		}
		if n > 1 && span >= 10*transitJitter {
			tick = min(span/n, slowestTick)
		}
	}
	apparent, likely := next.at-latest.at, ticks*tick
	switch step = apparent - likely; {
	case !running && !h.ticksSeen(): // Packets that a program made up may have a constant there.
		return unknown, 0
	case jump == 0:
		return stepped, step
	case step <= max(leastStep(jump), likely/4):
		return passed, 0
	case step > jump+minJump+likely/4: // The difference did not arise in this jump.
		return unknown, 0
	case apparent-(ticks+1)*longest > transitJitter:
		return stepped, step
	case slices.ContainsFunc(olderTicks, func(tick time.Duration) bool { return abs(apparent-ticks*int64(tick)) < apparent/16 }):
		return likelyPassed, 0
	}
	return doubtful, 0
}

// leastStep is how much of a jump the senders' clocks must lack for it to be a step.
func leastStep(jump int64) int64 {
	if jump > minJump {
		return minJump
	}
	return minStep
}

// ticksSeen reports whether the timestamps look like those of running clocks: one has been seen to go on, or there are
// more values than a program would make up for a socket's two ends.
func (h *history) ticksSeen() bool {
	values := map[uint32]bool{}
	return slices.ContainsFunc(slices.Concat(h.sampled, h.recent), func(s segment) bool {
		if !s.stamped {
			return false
		}
		values[s.ticks] = true
		earliest, _ := h.direction(&s)
		return len(values) > 2 || earliest.stamped && ticksBetween(earliest, &s) > 0
	})
}

// splitsCopies reports whether the segments on both sides of a jump are one, as two interfaces saw it. A retransmission
// would have a later timestamp.
func (h *history) splitsCopies(after []segment) bool {
	if len(after) == 0 || len(h.recent) == 0 {
		return false
	}
	a, b := &h.recent[len(h.recent)-1], &after[0]
	return a.stamped && b.stamped && a.ticks == b.ticks && a.Seq == b.Seq && a.Ack == b.Ack && a.Length == b.Length && h.ticksSeen()
}

func ticksBetween(a, b *segment) int64 { return int64(int32(b.ticks - a.ticks)) }

// byAcknowledgements looks for bytes that were sent just before a jump forward and are acknowledged just after it. Had
// the time passed, their sender would have sent them again, unless the capture lacks an earlier acknowledgement.
// So this proves nothing where packets are seen to be missing.
func (h *history) byAcknowledgements(after []segment, front int64) verdict {
	found := unknown
	for i := range after {
		reply := &after[i]
		if reply.at-after[0].at > ackDelay || slices.ContainsFunc(after[:i], func(other segment) bool { return other.follows(reply) }) {
			continue
		}
		sent, prompt := h.unacknowledged(reply)
		switch {
		case sent == nil || front-sent.at > ackDelay || !later(reply.Ack, sent.Seq) || reply.RST:
		case slices.ContainsFunc(after[:i], func(other segment) bool { return other.follows(sent) && !later(other.Seq, sent.Seq) }):
			return passed
		case reply.bare() && sent.ACK && later(sent.Ack, reply.Seq): // a keep-alive
		case reply.bare() && !answersLater(after[:i], sent, reply), (prompt || reply.bare()) && found >= doubtful:
			found = stepped
		case prompt, reply.bare():
			found = doubtful
		}
	}
	if found != unknown && showsLoss(slices.Concat(h.recent, after)) {
		return unknown
	}
	return found
}

// answersLater reports whether a reply also covers data from after a jump. That data may be all that prompted it.
func answersLater(after []segment, sent, reply *segment) bool {
	return slices.ContainsFunc(after, func(s segment) bool { return s.follows(sent) && s.Length > 1 && later(reply.Ack, s.Seq) })
}

// showsLoss reports whether a segment skips bytes of its own direction, or acknowledges some that the other skips.
func showsLoss(segments []segment) bool {
	for i := range segments {
		s := &segments[i]
		own, peer := false, false // whether the latest of each direction has been found
		for j := i - 1; j >= 0 && !s.RST; j-- {
			switch other := &segments[j]; {
			case !own && other.follows(s):
				if own = true; later(s.Seq, other.end()+1) {
					return true
				}
			case !peer && s.answers(other):
				if peer = true; later(s.Ack, other.end()+1) {
					return true
				}
			}
		}
	}
	return false
}

// unacknowledged returns the oldest recent segment with data that a reply's sender had yet to acknowledge, unless it was
// sent twice or into a closed window. It also says whether that host has acknowledged data with nothing else to send.
func (h *history) unacknowledged(reply *segment) (sent *segment, prompt bool) {
	var newest *segment
	for i := range h.recent {
		switch s := &h.recent[i]; {
		case s.follows(reply) && s.Window == 0:
			return nil, false
		case s.follows(reply) && newest != nil && !later(newest.end(), s.Ack):
			sent, prompt = nil, prompt || s.bare()
		case !reply.answers(s) || s.Length <= 1:
		case newest != nil && !later(s.end(), newest.end()):
			if s.at-newest.at > int64(time.Millisecond) { // Sooner, it is a copy from another interface.
				return nil, false
			}
		case sent == nil:
			sent, newest = s, s
		default:
			newest = s
		}
	}
	return sent, prompt
}

// continuity counts the segments after a jump back that go on from a later-stamped one of their direction, which only a
// step explains, and those that go over old ground, as a second capture of the same traffic does.
func (h *history) continuity(after []segment, margin int64) (onward, repeated int) {
	for i := range after {
		s := &after[i]
		_, latest := h.direction(s)
		switch {
		case latest == nil || s.RST || latest.RST:
		case later(latest.end(), s.end()+1), s.SYN, s.Length > 1 && s.end() == latest.end(), latest.ACK && later(latest.Ack, s.Ack):
			repeated++
		case latest.at-s.at > margin && s.Header != latest.Header:
			onward++
		}
	}
	return onward, repeated
}

// answeredEarly reports whether a segment acknowledges data that is stamped later, and its peer is then stamped as early.
func (h *history) answeredEarly(after []segment) bool {
	return slices.ContainsFunc(after, func(reply segment) bool {
		return slices.ContainsFunc(after, func(s segment) bool { return reply.answers(&s) }) && slices.ContainsFunc(h.recent, func(s segment) bool {
			return reply.answers(&s) && !s.bare() && reply.Ack == s.end() && s.at-reply.at > minSetback
		})
	})
}

// sharesHosts reports whether two hosts that talk after a jump also did before it or, if loosely, whether one of them did.
func (h *history) sharesHosts(after []segment, loosely bool) bool {
	return slices.ContainsFunc(slices.Concat(h.opening, h.sampled, h.recent), func(old segment) bool {
		return slices.ContainsFunc(after, func(s segment) bool {
			return s.Hosts() == old.Hosts() || loosely && (s.Src == old.Src || s.Src == old.Dst)
		})
	})
}
