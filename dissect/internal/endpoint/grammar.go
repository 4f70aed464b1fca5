// Package endpoint gives frames their meaning. Each endpoint's grammar is one file and one row of a table, which serves
// sockets and tunnels alike. Frames go in, and what they did and what they broke come out as values.
package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/violation"
)

// grammar follows one scope of one endpoint. The tracker has already applied the rules that hold for all.
type grammar interface {
	serverFrame(s *tracked, f *Frame, r *Result)
	clientFrame(s *tracked, f *Frame, r *Result)
	// ended may refine the tracker's outcome.
	ended(s *tracked, outcome scope.Outcome) scope.Outcome
}

// place is where scopes are opened.
type place uint8

const (
	onSocket place = iota
	inTunnel
)

// recogniser returns the grammar for a scope if the frame shows the scope to be of its endpoint, and otherwise nil.
type recogniser func(s *tracked, f *Frame) grammar

// endpoint is a row of the table of grammars. A scope is a plain call until a row recognises it, by its request or,
// since tags differ between builds and the request may be lost, by a later frame from the server.
type endpoint struct {
	byRequest, byAnswer recogniser
}

// endpoints is in order of precedence.
var endpoints = [...][]endpoint{
	onSocket: {
		{byAnswer: runByAnswer},
		{byAnswer: acceptByAnswer},
		{byRequest: connectByRequest, byAnswer: connectByAnswer},
	},
	inTunnel: {},
}

// Frame is a frame, outer or inner, with what the layers below know of its content.
type Frame struct {
	scope.Frame
	Digest   uint64 // of the inner frame that it may relay, or 0
	Unsized  bool   // Size is only a lower bound
	Greeting bool   // it is an auth frame that may stand where it does
	// Connect is the request that it holds, if that has been decoded already.
	Connect *codec.ConnectRequest
}

// Result is what a frame did. Each layer fills in its part of one that starts empty, which is quicker than returning it.
type Result struct {
	Step
	Exchange   *Exchange // the socket's scope that it belongs to, if any
	Tunnel     *Tunnel   // the tunnel that it belongs to, if any
	Violations []Violation
	Novelty    Novelty
	// LateChannel is the one that it is on, if any.
	LateChannel LateChannel

	// misfit says that the frame makes sense only as the start of another scope with the same number.
	misfit bool
}

// Novelty is something that only a later build sends.
type Novelty uint8

// The novelties.
const (
	NoNovelty Novelty = iota
	CreditFrame
	ConnectWithoutMode
)

// Violation is a broken rule, and where it was broken.
type Violation struct {
	violation.Violation
	Exchange *Exchange // nil if the frame has no scope
	// Tunnel is set for a violation by a relayed frame. The Violation's Sender, Type and Scope are then the inner ones.
	Tunnel *Tunnel
	// Context is the scope's frames up to the violation.
	Context Context
}

func (r *Result) add(b *violation.Violation, x *Exchange) {
	if b != nil {
		r.Violations = append(r.Violations, Violation{Violation: *b, Exchange: x})
	}
}

// slot is what is kept with each scope.
type slot struct {
	grammar  grammar
	exchange *Exchange // nil in a tunnel
	work     work
}

type tracked = scope.Scope[slot]

// conversation is the scopes of a socket or of a tunnel.
type conversation struct {
	tracker scope.Tracker[slot]
	late    lateScopes // a tunnel has none
	revived *uint32    // the latest scope that went on after its finish
	pool    *Pool
	place   place
}

// take gives a well-formed frame to its scope's grammar. It returns that scope, or nil.
func (c *conversation) take(f *Frame, r *Result) *tracked {
	switch {
	case f.Scope > codec.MaxSmallNumber && c.passesOver(f):
		return nil
	case f.Type == codec.Request:
		return c.request(f, r)
	case f.Sender == codec.Server:
		return c.serverFrame(f, r)
	}
	s := c.tracker.ClientFrame(&f.Frame)
	if s != nil {
		s.Data.grammar.clientFrame(s, f, r)
	}
	return s
}

func (c *conversation) request(f *Frame, r *Result) *tracked {
	s, b := c.tracker.Request(&f.Frame)
	if b != nil {
		r.add(b, s.Data.exchange)
		return s
	}
	c.recognise(s, f, func(e endpoint) recogniser { return e.byRequest })
	r.Meaning, r.Tag = Asked, s.Tag
	return s
}

func (c *conversation) recognise(s *tracked, f *Frame, by func(endpoint) recogniser) {
	for _, e := range endpoints[c.place] {
		if recognise := by(e); recognise != nil {
			if g := recognise(s, f); g != nil {
				s.Data.grammar = g
				return
			}
		}
	}
}

func (c *conversation) serverFrame(f *Frame, r *Result) *tracked {
	placement, s, b := c.tracker.Place(&f.Frame)
	if b != nil && s == nil {
		r.add(b, nil)
	} else if b != nil {
		r.add(b, s.Data.exchange)
	}
	switch placement {
	case scope.Nowhere:
		return s
	case scope.OnNewScope:
		if s != nil {
			c.revived = new(f.Scope)
		} else if c.revived != nil && *c.revived == f.Scope {
			c.revived = nil
		}
		s = c.tracker.Start(&f.Frame)
	}
	misplaced := r.Violations
	r.Violations = nil
	c.apply(s, f, r)
	if r.misfit {
		s, misplaced = c.tracker.Start(&f.Frame), r.Violations
		meaning := r.Meaning
		*r = Result{}
		c.apply(s, f, r)
		r.Meaning = meaning
	}
	c.followWork(s, f, r)
	if misplaced != nil {
		r.Violations = append(misplaced, r.Violations...)
	}
	c.tracker.ServerFrame(s, &f.Frame)
	return s
}

func (c *conversation) apply(s *tracked, f *Frame, r *Result) {
	if _, plain := s.Data.grammar.(call); len(endpoints[c.place]) > 0 && plain {
		c.recognise(s, f, func(e endpoint) recogniser { return e.byAnswer })
	}
	s.Data.grammar.serverFrame(s, f, r)
}
