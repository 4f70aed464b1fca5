package dissect

import (
	"slices"
	"time"

	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

const (
	// lateFrameWindow is how long a finished scope must be quiet before its late frames are reported.
	lateFrameWindow = 10 * time.Second
	// maxLateFrameScopes bounds the scopes of one connection whose late frames are being counted.
	maxLateFrameScopes = 64
)

// lateFrames are the frames that follow one finish and earn only a warning, which they share. The reference provider
// sends one for each tunnel that is open when an acceptor stops.
type lateFrames struct {
	scope   uint32
	finish  reassembly.Position
	finding *Finding
	count   uint64
}

func (c *conn) countLateFrame(v *endpoint.Violation, f *Finding) {
	for _, s := range c.lateFrames {
		if s.scope == v.Scope && s.finish == v.After {
			s.count++
			return
		}
	}
	if len(c.lateFrames) == maxLateFrameScopes {
		c.reportLateFrames(c.lateFrames[0])
	}
	s := &lateFrames{v.Scope, v.After, f, 1}
	c.lateFrames = append(c.lateFrames, s)
	c.reportWhenQuiet(s)
}

func (c *conn) reportWhenQuiet(s *lateFrames) {
	counted := s.count
	c.d.timeline.After(lateFrameWindow, clock.Func(func() {
		switch {
		case !slices.Contains(c.lateFrames, s):
		case s.count == counted:
			c.reportLateFrames(s)
		default:
			c.reportWhenQuiet(s)
		}
	}))
}

func (c *conn) reportLateFrames(s *lateFrames) {
	c.lateFrames = slices.DeleteFunc(c.lateFrames, func(other *lateFrames) bool { return other == s })
	if s.count > 1 {
		s.finding.Count, s.finding.Message = s.count, words.Repeated(s.finding.Message, s.count)
	}
	c.d.emit(s.finding)
}

func (c *conn) reportAllLateFrames() {
	for len(c.lateFrames) > 0 {
		c.reportLateFrames(c.lateFrames[0])
	}
}
