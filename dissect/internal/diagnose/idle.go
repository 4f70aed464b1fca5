package diagnose

import (
	"slices"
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

// findIdleCut makes a symptom of a socket that was ended in a silence. It lasts until the daemon has connected again.
func (e *Engine) findIdleCut(s *Socket, end *Ending) {
	from, until, idle := s.idleBefore(*end)
	if !idle || s.leftInPeace(end) || e.timeline.CapturedBoth(&s.Conn.Socket, from+1, until-1) == timeline.No {
		return
	}
	r := reading{
		kind: IdleCut, at: end.At, since: from, worst: time.Duration(until - from), socket: s,
		facts: Facts{Cuts: Cuts{Manner: s.manner, Count: 1}, Address: s.Endpoints[end.ender()], Up: end.Scopes == ScopesOpen},
	}
	if end.Sides[end.ender()].Pinged != 0 && s.manner.Prelude == NoPrelude {
		r.facts.Cuts.Prelude = Pinged
	}
	if s.acceptor == nil && end.Scopes == ScopesOpen {
		r.latest = until // A connector need not come back, so this ends as a series does.
	}
	s.endedBy = e.observe(r)
	e.addVictimScope(s.endedBy, VictimScope{Socket: s.ID, AllCut: true})
	if e.cutOff = append(e.cutOff, s.endedBy); len(e.cutOff) > maxScan {
		e.endIdleCuts(end.At.Time, func(cut *symptom) bool { return cut == e.cutOff[0] })
	}
	if s.returnedSince(until) {
		e.endIdleCuts(until, func(cut *symptom) bool { return cut == s.endedBy })
	}
}

// returnedSince reports whether the socket's daemon has opened another accept scope by now, as it may have before the
// end of this socket was certain.
func (s *Socket) returnedSince(time int64) bool {
	if s.acceptor == nil || s.acceptor.daemon == nil {
		return false
	}
	for a := range s.acceptor.daemon.acceptors.Newest(maxAcceptorScan) {
		if a != s.acceptor && a.opened.Time >= time {
			return true
		}
	}
	return false
}

// leftInPeace reports whether the daemon itself closed a socket in good order.
func (s *Socket) leftInPeace(end *Ending) bool {
	daemon := s.daemonSide()
	if end.Farewell == CloseFrame {
		return end.Closer == daemon && !end.Code.IsError()
	}
	// Under TLS, the closing handshake is a word from the daemon and a reply, before any FIN.
	replied := s.lastFrom[daemon.Peer()]
	return s.Protocol == Unrecognised && s.silence.until != 0 && s.silence.breaker == daemon &&
		end.At.Time-s.silence.until <= closingTime && replied >= s.silence.until && replied <= end.At.Time
}

// noteReconnection takes a listener's first bytes on a socket as the return of the daemon at the other end.
func (e *Engine) noteReconnection(s *Socket, time int64) {
	e.endIdleCuts(time, func(cut *symptom) bool {
		old := cut.socket
		// A daemon with a name is back only once it accepts.
		return old.identity() == "" && old.Endpoints[old.Dialer].Addr() == s.Endpoints[s.Dialer].Addr()
	})
}

// endIdleCuts ends those that fit.
func (e *Engine) endIdleCuts(time int64, fits func(*symptom) bool) {
	for _, cut := range e.cutOff {
		if fits(cut) {
			cut.latest = cut.at.Time // It is reviewed for as long as a series of cuts may come to explain it.
			e.conclude(cut, max(time, cut.at.Time))
		}
	}
	e.cutOff = slices.DeleteFunc(e.cutOff, func(cut *symptom) bool { return !cut.goesOn() })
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
