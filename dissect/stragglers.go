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
	// stragglerWindow is how long a finished scope must be quiet before its stragglers are reported.
	stragglerWindow = 10 * time.Second
	// maxStragglerScopes bounds the scopes of one connection whose stragglers are being counted.
	maxStragglerScopes = 64
)

// stragglers are the frames that follow one finish and earn only a warning, which they share. The reference provider
// sends one for each tunnel that is open when an acceptor stops.
type stragglers struct {
	scope   uint32
	finish  reassembly.Position
	finding *Finding
	count   uint64
}

func (c *conn) countStraggler(fault *endpoint.Fault, f *Finding) {
	for _, s := range c.stragglers {
		if s.scope == fault.Scope && s.finish == fault.After {
			s.count++
			return
		}
	}
	if len(c.stragglers) == maxStragglerScopes {
		c.reportStragglers(c.stragglers[0])
	}
	s := &stragglers{fault.Scope, fault.After, f, 1}
	c.stragglers = append(c.stragglers, s)
	c.reportWhenQuiet(s)
}

func (c *conn) reportWhenQuiet(s *stragglers) {
	counted := s.count
	c.d.timeline.After(stragglerWindow, clock.Func(func() {
		switch {
		case !slices.Contains(c.stragglers, s):
		case s.count == counted:
			c.reportStragglers(s)
		default:
			c.reportWhenQuiet(s)
		}
	}))
}

func (c *conn) reportStragglers(s *stragglers) {
	c.stragglers = slices.DeleteFunc(c.stragglers, func(other *stragglers) bool { return other == s })
	if s.count > 1 {
		s.finding.Count, s.finding.Message = s.count, words.Repeated(s.finding.Message, s.count)
	}
	c.d.emit(s.finding)
}

func (c *conn) reportAllStragglers() {
	for len(c.stragglers) > 0 {
		c.reportStragglers(c.stragglers[0])
	}
}
