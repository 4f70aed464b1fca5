package timeline

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

// lossyFor is how long after a loss the capture still counts as one that loses packets.
const lossyFor = int64(10 * time.Minute)

// Heard says that a socket began, carried data or ended. Call it before the frames in that data are read.
func (t *Timeline) Heard(s *Socket, at reassembly.Position) { s.heard = at }

// SeenIn says that another input has the socket's packets too.
func (t *Timeline) SeenIn(s *Socket, input int) {}

// Missed says that a packet has shown earlier ones to be missing from its input, other than by a late start.
func (t *Timeline) Missed(at reassembly.Position) { t.lastLoss = max(t.lastLoss, at.Time) }

// Horizon returns the capture time up to which the capture shows a socket, whether or not the socket has ended. It is
// the Present, unless the files that have the socket ended earlier. A wait can be measured only so far.
func (t *Timeline) Horizon(s *Socket) int64 { return max(s.heard.Time, t.HorizonAfter(s.heard)) }

// HorizonAfter is Horizon for a packet that belongs to no Socket, such as an unanswered SYN.
func (t *Timeline) HorizonAfter(at reassembly.Position) int64 { return max(at.Time, t.Present()) }

// Lossy reports whether the capture of a socket has lost packets of any socket in the ten minutes before a capture
// time, or since. If so, an Unknown from Captured may well hide a loss, and silence proves nothing.
func (t *Timeline) Lossy(s *Socket, at int64) bool {
	return t.lastLoss != 0 && at-t.lastLoss < lossyFor
}

// Captured says whether all that a party sent on a socket between two capture times was seen.
//
// It is No if something shows a loss: a gap, a late start, a limit, a kernel drop, time that no file covers, or a jump
// in time that may be a step of the clock. It is Yes once later traffic on the socket shows it whole, which overrules a
// kernel drop and a break between files. Otherwise it is Unknown. So an answer may change, and is worth asking for again.
func (t *Timeline) Captured(s *Socket, sender codec.Role, from, until int64) Answer {
	switch {
	case s.Losses.Between(sender, from, until):
		return No
	// A frame acknowledges all that its sender has read, and reassembly puts those bytes, or their gap, before it.
	case s.Drained[sender], s.Losses.LastFrame(sender)-int64(clock.Settle) > until, s.Losses.LastFrame(sender.Peer()) > until:
		return Yes
	}
	return Unknown
}
