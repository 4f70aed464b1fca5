package timeline

import (
	"math"
	"time"

	"dvsniff/codec"
)

const (
	// runGap is how long a party must go without a loss for the next one to start a new run.
	runGap = int64(time.Second)
	// maxRuns bounds the earlier runs of a party. Past it, the time between the oldest counts as lost too.
	maxRuns = 32
)

// Mark is a moment in the history of a socket's or tunnel's Losses.
type Mark struct{ count [2]uint32 }

// Losses records, for each party, that frames may have gone by unseen. The zero value has lost nothing.
type Losses struct {
	now     Mark
	spans   [2]lossSpan
	earlier *[2]spans // the runs before those; nil until there is one
}

// lossSpan is a party's latest run of losses, between the times of two frames that were seen.
type lossSpan struct {
	from, until int64 // until is unending while no frame has followed
	lastFrame   int64
}

const unending = math.MaxInt64

// Add records that any number of a party's frames may be missing here.
func (l *Losses) Add(sender codec.Role) {
	s := &l.spans[sender]
	switch {
	case !l.Ever(sender):
		s.from = s.lastFrame
	case s.until != unending && s.lastFrame-s.until > runGap:
		if l.earlier == nil {
			l.earlier = new([2]spans)
		}
		l.earlier[sender].add(span{s.from, max(s.from, s.until)}, maxRuns)
		s.from = s.lastFrame
	}
	l.now.count[sender]++
	s.until = unending
}

// Frame records the time of a frame that was seen.
func (l *Losses) Frame(sender codec.Role, at int64) {
	s := &l.spans[sender]
	if s.until == unending {
		s.until = max(at, s.lastFrame+1) // The two frames may be stamped by different hosts.
	}
	s.lastFrame = at
}

// Mark returns the present moment, to ask about later.
func (l *Losses) Mark() Mark { return l.now }

// Renew moves a mark to the present for one party.
func (l *Losses) Renew(m *Mark, sender codec.Role) { m.count[sender] = l.now.count[sender] }

// Since reports whether a party's frames may have been lost since a mark.
func (l *Losses) Since(m Mark, sender codec.Role) bool {
	return l.now.count[sender] != m.count[sender]
}

// AnySince reports whether either party's frames may have been lost since a mark.
func (l *Losses) AnySince(m Mark) bool { return l.now != m }

// BothSince reports whether both parties' frames may have been lost since a mark.
func (l *Losses) BothSince(m Mark) bool {
	return l.Since(m, codec.Client) && l.Since(m, codec.Server)
}

// Ever reports whether any of a party's frames may have been lost, a late start included.
func (l *Losses) Ever(sender codec.Role) bool { return l.Since(Mark{}, sender) }

// Between reports whether frames that a party sent between two capture times may be missing.
func (l *Losses) Between(sender codec.Role, from, until int64) bool {
	s := &l.spans[sender]
	return l.Ever(sender) && (s.from <= until && s.until >= from || l.earlier != nil && l.earlier[sender].overlaps(span{from, until}))
}

// WholeFrom returns the capture time from which none of a party's frames is missing. It lies in the far future while no
// frame has followed the latest loss.
func (l *Losses) WholeFrom(sender codec.Role) int64 { return l.spans[sender].until }

// LastFrame returns the capture time of a party's latest frame, or 0.
func (l *Losses) LastFrame(sender codec.Role) int64 { return l.spans[sender].lastFrame }
