package diagnose

import (
	"time"

	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

const (
	// idleTime is the silence after which a socket's end counts as an idle timeout.
	idleTime = int64(30 * time.Second)
	// closingTime is how long a close may take from its first message to the FIN.
	closingTime = int64(time.Second)
)

// silence is a socket's latest long stretch without data.
type silence struct {
	from, until int64
	breaker     reassembly.Side
}

// Ending is how a socket ended.
type Ending struct {
	Cause reassembly.Cause
	By    reassembly.Side
	At    reassembly.Position
	// LastFrame is the time of its last Diverge frame that could be read.
	LastFrame int64
	Scopes    Scopes
}

// Scopes says whether a socket had any open.
type Scopes uint8

// The states of Scopes.
const (
	NoScopes Scopes = iota
	ScopesOpen
	ScopesUnread // they cannot be seen, and a daemon nearly always has one
)

func (e *Engine) findIdleCut(s *Socket, end Ending) {
	from, until, idle := s.idleBefore(end)
	if !idle || end.Scopes == NoScopes || !e.Watches(s) || e.captured(s, from+1, until-1) == timeline.No {
		return
	}
	s.endedBy = e.observe(reading{
		kind: IdleCut, at: end.At, since: from, until: until, socket: s,
		facts: Facts{Party: s.party(end.By), Reset: end.Cause == reassembly.Reset, Address: s.Endpoints[end.By], Up: end.Scopes == ScopesOpen},
	})
}

// idleBefore returns the silence that a socket's end followed. A closing message, or a frame that is answered with a
// reset, may have come in between.
func (s *Socket) idleBefore(end Ending) (from, until int64, ok bool) {
	if end.At.Time-s.active >= idleTime {
		return s.active, end.At.Time, true
	}
	q := &s.silence
	if q.until == 0 || end.At.Time-q.until > closingTime {
		return 0, 0, false
	}
	bounced := end.Cause == reassembly.Reset && end.By != q.breaker
	return q.from, q.until, end.LastFrame < q.until || bounced
}

// Silence returns how long no data had passed before a socket's end.
func (s *Socket) Silence(end Ending) time.Duration {
	if from, until, ok := s.idleBefore(end); ok {
		return time.Duration(until - from)
	}
	return time.Duration(max(0, end.At.Time-s.heard.Time))
}
