package diagnose

// BlindSpot is what keeps a capture from telling the provider from the acceptor.
type BlindSpot uint8

// The blind spots.
const (
	SocketMissing BlindSpot = iota // the acceptor's
	StartedLate
	PacketsLost
	ClocksUnrelated
	TunnelsAlike
)

// blindSpot returns that of a symptom which the far side owes.
func (e *Engine) blindSpot(s *symptom) BlindSpot {
	var a *acceptor
	if d := s.daemon; d != nil {
		if a = d.acceptors.First(); a == nil {
			a = d.last
		}
	}
	switch {
	case a == nil && (e.unnamed.Len() > 0 || s.daemon == nil && len(e.acceptScopes) > 0):
		return StartedLate // Only the start of an accept scope or a tunnel names the daemon.
	case a == nil || a.opened.Time > s.since+e.stall || e.Horizon(a.socket) < s.since:
		return SocketMissing
	case !e.sameClock(s.socket, a.socket):
		return ClocksUnrelated
	case a.socket.lostSince(s.since, false) || s.socket.lostSince(s.since, false) || e.timeline.Lossy(&a.Conn.Socket, s.since+e.stall):
		return PacketsLost
	case !a.Name.Known() || a.WatchedFrom > s.since:
		return StartedLate
	}
	return TunnelsAlike
}
