package model

import (
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// AcceptScope is the life of one daemons::accept scope. Positions are zero until that frame was seen.
type AcceptScope struct {
	Conn  *Conn
	Scope uint32
	Name  Name // from the provider's answer, or from a connect that the scope is known to have taken
	Shown Shown
	// Opened is the provider's answer or, without one, the scope's first frame.
	Opened, Stopped, Ended reassembly.Position
	// WatchedFrom is the capture time from which every announcement was read, losses aside.
	WatchedFrom int64
}

// Shown is the best sign that the provider has had a daemon accepting on a scope.
type Shown uint8

// The signs. The reference provider goes on with a scope's frames after its finish, so the first two prove nothing.
const (
	ByFramesAfterAFinish Shown = iota
	ByRelayedFrames
	ByAnAnnouncement
	ByItsAnswer // which gave the name
)

// Proven reports whether the provider has surely had a daemon accepting on the scope.
func (s *AcceptScope) Proven() bool { return s.Shown >= ByAnAnnouncement }

// Learned reports whether Name comes from a connect.
func (s *AcceptScope) Learned() bool { return s.Name.Known() && s.Shown != ByItsAnswer }

// EndedBy reports whether the scope had begun to end by a capture time.
func (s *AcceptScope) EndedBy(time int64) bool {
	return scope.Seen(s.Stopped) && s.Stopped.Time <= time || scope.Seen(s.Ended) && s.Ended.Time <= time
}
