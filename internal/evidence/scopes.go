package evidence

import (
	"fmt"

	"dvsniff/dissect"
)

// maxSelectedScopes bounds the scopes whose times are kept. With more, a file has all that lies within the period.
const maxSelectedScopes = 10_000

// selectedScopes are those that narrowing selects, which a file has to hold whether or not anything is wrong with them.
type selectedScopes struct {
	first  []selectedScope
	more   int // the others that the file holds
	unkept int // came after the memory for their sockets had run out
}

type selectedScope struct {
	kind        scopeKind
	from, until timestamp
}

// scopeKind is what a scope keeps when its packets are renumbered.
type scopeKind struct {
	number  uint32
	outcome dissect.Outcome
}

func (c *Case) selectScope(s *dissect.Scope) {
	selected := &c.targets.scopes
	var far uint64
	if s.Relay != nil {
		far = s.Relay.Connection
	}
	if !c.keep(s.Connection, far) {
		selected.unkept++
		return
	}
	if len(selected.first) == maxSelectedScopes {
		selected.more++
		return
	}
	from := timestamp{s.FirstPacket, s.Input, s.Start}
	until := timestamp{s.LastPacket, s.Input, s.Start + dissect.Time(s.Duration.Duration())}
	if s.LastInput != "" {
		until.packet = s.FirstPacket // Its time is on the first input's clock.
	}
	selected.first = append(selected.first, selectedScope{scopeKind{s.Scope, s.Outcome}, from, until})
	if input, known := c.inputs[s.Input]; known && c.targets.commented < maxComments/2 {
		c.targets.comment(place{input, s.FirstPacket}, fmt.Sprintf("selected scope %d: %s", s.Scope, s.Outcome), s.Input, s.FirstPacket)
	}
}

func (c *Case) selectConnection(r *dissect.Connection) {
	if !c.keep(r.ID, 0) {
		c.targets.scopes.unkept++
	}
}

// keep puts a socket and its peer, if it has one, into the file. It reports whether there was room.
func (c *Case) keep(socket, peer uint64) bool {
	room := c.targets.sockets[socket] || len(c.targets.sockets) < maxSockets(totalMemory(&c.options))
	if !room || !c.fullest().preserve(socket) {
		return false
	}
	if peer != 0 {
		c.fullest().preserve(peer)
	}
	c.targets.want(socket, peer)
	return true
}

func (i *Incident) spanOf(s *selectedScope) window {
	return window{i.corrected(s.from), i.corrected(s.until)}
}

// duringScopes returns the times of the selected scopes, as far as they lie within the period.
func (i *Incident) duringScopes() (windows []window) {
	if i.targets.scopes.more > 0 {
		return []window{i.period}
	}
	for _, s := range i.targets.scopes.first {
		span := i.spanOf(&s)
		if s.kind.outcome == dissect.Open {
			span.until = i.period.until
		}
		if span = (window{max(span.from, i.period.from), min(span.until, i.period.until)}); span.from <= span.until {
			windows = append(windows, span)
		}
	}
	return windows
}

// finishedScopes counts the selected scopes that were answered and finished within the period, so that a file can be
// checked for them.
func (i *Incident) finishedScopes() map[scopeKind]int {
	counts := map[scopeKind]int{}
	for _, s := range i.targets.scopes.first {
		finished := s.kind.outcome == dissect.Closed || s.kind.outcome == dissect.Refused || s.kind.outcome == dissect.Unserved
		if span := i.spanOf(&s); finished && span.from >= i.period.from && span.until <= i.period.until {
			counts[s.kind]++
		}
	}
	return counts
}
