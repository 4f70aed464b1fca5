package timeline

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

// lossyFor is how long after a loss the capture still counts as one that loses packets.
const lossyFor = int64(10 * time.Minute)

// longestAckDelay is how long TCP may leave bytes neither acknowledged nor sent again.
const longestAckDelay = int64(3 * time.Second)

// Horizon returns the capture time up to which the capture shows a socket, whether or not the socket has ended. It is
// the Present, unless the files that have the socket ended earlier, or a limit gave it up. A wait can be measured only
// so far.
func (t *Timeline) Horizon(s *Socket) int64 {
	until := s.heard.Time
	if !s.abandoned {
		t.inAny(s, func(r *recording) bool {
			until = max(until, min(t.end(r), t.Present()))
			return false
		})
	}
	return until
}

// HorizonAfter is Horizon for a packet that belongs to no Socket, such as an unanswered SYN.
func (t *Timeline) HorizonAfter(at reassembly.Position) int64 {
	return max(at.Time, min(t.end(t.recordingOf(at.Input)), t.Present()))
}

// Lossy reports whether the capture of a socket has lost packets of any socket in the ten minutes before a capture
// time, or since. If so, an Unknown from Captured may well hide a loss, and silence proves nothing.
func (t *Timeline) Lossy(s *Socket, at int64) bool { return t.LossyBy(s, at, max(at, t.Present())) }

// LossyBy is Lossy for the losses that had shown by a second capture time, so that later ones do not change the answer.
func (t *Timeline) LossyBy(s *Socket, at, by int64) bool {
	return t.LostBetween(s, at-lossyFor+1, by)
}

// LostBetween reports whether the capture of a socket has shown a loss, on any socket, between two capture times.
func (t *Timeline) LostBetween(s *Socket, from, until int64) bool {
	asked := span{from, until}
	return t.inAny(s, func(r *recording) bool { return r.gaps.overlaps(asked) || r.dropped.overlaps(asked) })
}

// Captured says whether all that a party sent on a socket between two capture times was seen.
//
// It is No if something shows a loss: a gap, a late start, a limit, a kernel drop, time that no file covers, or a jump
// in time that may be a step of the clock. It is Yes once later traffic on the socket shows it whole, which overrules a
// kernel drop and a break between files. Otherwise it is Unknown. So an answer may change, and is worth asking for again.
func (t *Timeline) Captured(s *Socket, sender codec.Role, from, until int64) Answer {
	asked := span{from, until}
	if s.lost(sender, from, until) || s.clockChange != 0 && from < s.clockChange ||
		t.recordingOf(s.heard.Input).mistimed.overlaps(asked) {
		return No
	}
	whole := s.wholeUntil(sender)
	if s.Drained[sender] || whole > until {
		return Yes
	}
	unproven := span{max(from, whole, s.began), until}
	if s.abandoned || s.began != 0 && !t.inAny(s, func(r *recording) bool { return t.shows(r, unproven) }) {
		return No
	}
	return Unknown
}

// CapturedBoth is Captured for both parties.
func (t *Timeline) CapturedBoth(s *Socket, from, until int64) Answer {
	return min(t.Captured(s, codec.Client, from, until), t.Captured(s, codec.Server, from, until))
}

// wholeUntil returns the time before which nothing that a party sent is missing without a loss to say so. A segment
// acknowledges all that its sender has read, and reassembly puts those bytes, or their gap, before it.
func (s *Socket) wholeUntil(sender codec.Role) int64 {
	latest, answered := s.shown, int64(0)
	if s.Losses != nil {
		latest, answered = max(latest, s.Losses.LastFrame(sender)), s.Losses.LastFrame(sender.Peer())
	}
	if s.AtClient && sender == codec.Client {
		answered -= int64(clock.Settle) // The provider sent that frame some time before it was captured.
	}
	return max(latest-int64(clock.Settle), answered) - s.lag
}
