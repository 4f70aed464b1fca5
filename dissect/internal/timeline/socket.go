package timeline

import (
	"slices"
	"time"

	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/reassembly"
)

const (
	// maxRecordings is how many of the recordings that have a socket are remembered.
	maxRecordings = 4
	// delayedAck is a little more than Linux usually holds an acknowledgement back.
	delayedAck = 50 * time.Millisecond
)

// Socket is what the Timeline knows of one connection.
type Socket struct {
	Losses *Losses
	// Drained says, by role, that the party's FIN was seen, so that nothing of it is missing without a loss to say so.
	Drained [2]bool
	// AtClient says that it was captured at the daemon's host, or near it.
	AtClient bool

	hasRoles    bool
	client      reassembly.Side
	speaker     reassembly.Side // who sent the latest data
	afterGap    bool            // that data came before a gap
	abandoned   bool            // a limit ended it at heard
	shifted     bool            // it is on another clock than a socket with which it shares a tunnel
	silences    [2]firstSilence // by side
	heard       reassembly.Position
	shown       int64 // the latest packet that would have shown a gap before it
	began       int64
	clockChange int64        // the latest time, on either clock, at which it moved to an input on another; or 0
	lag         int64        // how late one of its directions is stamped
	others      []*recording // that have it, beside that of heard
	domain      *domain      // shared with the sockets that are known to be on its clock; nil if there are none
}

// Stamp is a packet on a socket.
type Stamp struct {
	On *Socket
	reassembly.Position
}

// At returns one of the socket's packets.
func (s *Socket) At(at reassembly.Position) Stamp { return Stamp{s, at} }

// Began returns the capture time of the socket's first packet.
func (s *Socket) Began() int64 { return s.began }

// Heard says that a socket began, carried data or ended. Call it before the frames in that data are read.
func (t *Timeline) Heard(s *Socket, at reassembly.Position) {
	switch {
	case s.began == 0:
		r := t.recordingOf(at.Input)
		r.cover(span{at.Time, at.Time})
		s.began, s.silences = at.Time, [2]firstSilence{{from: r.from - 1}, {from: r.from - 1}}
	case at.Input != s.heard.Input:
		t.SeenIn(s, s.heard.Input)
		t.recordingOf(at.Input).cover(span{at.Time, at.Time})
		if t.group(at.Input) != t.group(s.heard.Input) {
			s.clockChange = max(s.clockChange, s.heard.Time, at.Time)
		}
	}
	s.heard, s.shown = at, at.Time
}

// Data is Heard for data. Data comes in causal order, so if it is stamped well before the peer's data that it follows,
// the peer's direction is stamped late.
func (t *Timeline) Data(s *Socket, from reassembly.Side, at reassembly.Position) {
	if early := s.heard.Time - at.Time; early > int64(clock.Settle) && from != s.speaker && !s.afterGap && at.Input == s.heard.Input {
		t.lags(s, time.Duration(early))
	}
	s.speaker, s.afterGap = from, false
	t.Heard(s, at)
}

// Late says that a socket's bytes are stamped so long after their acknowledgement, which may have been delayed itself.
func (t *Timeline) Late(s *Socket, by time.Duration) { t.lags(s, by+delayedAck) }

func (t *Timeline) lags(s *Socket, by time.Duration) {
	s.lag = max(s.lag, int64(min(by, reassembly.MaxLag)))
	t.widestLag = max(t.widestLag, s.lag)
}

// Gap says that bytes of a socket are missing. If that is telling, its input may be missing other sockets' too.
func (t *Timeline) Gap(s *Socket, at reassembly.Position, telling bool) {
	s.afterGap = true
	// Bytes that were sent between two recordings were lost by neither.
	if telling && t.recordingOf(at.Input).from <= s.heard.Time {
		t.Missed(at)
	}
}

// LacksSYN takes the first frame of a socket that was captured from its SYN-ACK or its upgrade request on. That is a round trip or
// more later, so it shows whether its SYN came before the recording began, or was lost by it.
func (t *Timeline) LacksSYN(s *Socket) {
	if s.began-t.recordingOf(s.heard.Input).from > 3*(s.heard.Time-s.began) {
		t.Missed(s.heard)
	}
}

// Ended is Heard for a socket's end.
func (t *Timeline) Ended(s *Socket, end reassembly.End) {
	shown := s.shown
	t.Heard(s, end.At)
	if end.Cause == reassembly.Reset {
		s.shown = shown // A reset shows no gap before it.
	}
	s.abandoned = end.Cause == reassembly.Evicted || end.Cause == reassembly.Expired || end.Cause == reassembly.Replaced
}

// Unacknowledged takes the end of a socket that may carry frames. If TCP has long had cause to send its last bytes again
// and has not, the capture lacks their acknowledgement, and it returns true.
func (t *Timeline) Unacknowledged(s *Socket, end reassembly.End) bool {
	sent := end.Unacknowledged
	lacking := sent != 0 && t.Horizon(s)-sent > longestAckDelay
	if lacking {
		t.Dropped(end.At.Input, sent, sent+longestAckDelay)
	}
	return lacking
}

// SeenIn says that another input has the socket's packets too.
func (t *Timeline) SeenIn(s *Socket, input int) {
	if r := t.recordingOf(input); !slices.Contains(s.others, r) {
		s.others = append(s.others[max(0, len(s.others)-maxRecordings+1):], r)
	}
}

// inAny reports whether something holds for a recording that has a socket, and is on the clock that it was last heard on.
func (t *Timeline) inAny(s *Socket, holds func(*recording) bool) bool {
	latest := t.recordingOf(s.heard.Input)
	return holds(latest) || slices.ContainsFunc(s.others, func(r *recording) bool { return r.group == latest.group && holds(r) })
}
