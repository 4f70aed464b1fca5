package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// Meaning is what a frame did on its scope.
type Meaning uint8

// The meanings.
const (
	Plain Meaning = iota
	TooShort
	Asked
	AskedConnect
	ToldConnected
	ToldError
	Relayed
	RelayedJunk
	RelayedUnread
	FramesChannel
	HangUp
	Accepting
	Announced
	Took
	Declined
	ConnectionOver
	Stop
)

// Step is one frame in the few bytes that it takes to describe it later.
type Step struct {
	At         reassembly.Position
	InnerScope uint32
	Meaning    Meaning
	Sender     codec.Role
	Type       codec.Type
	InnerType  codec.Type
	Tag        scope.Tag   // of the request that the frame, or its inner frame, belongs to
	Reply      codec.Reply // what the frame, or its inner frame, answers
	// These two say that a header may be payload, so that its fields must not be shown.
	Withheld, InnerWithheld bool
}

// Client is what the client of a scope is to the provider.
type Client uint8

// The kinds of client.
const (
	AnyClient Client = iota
	Connector
	Acceptor
)

// Trail keeps the first and the latest frames of a scope, to show how it came to a finding.
type Trail struct {
	Client  Client
	count   uint64
	opening [3]Step
	latest  *[5]Step // most scopes never need it
}

func (t *Trail) add(s *Step) {
	if t.count < uint64(len(t.opening)) {
		t.opening[t.count] = *s
	} else {
		if t.latest == nil {
			t.latest = new([5]Step)
		}
		t.latest[t.count%uint64(len(t.latest))] = *s
	}
	t.count++
}

// First returns the first frame, if there has been one.
func (t *Trail) First() (Step, bool) { return t.opening[0], t.count > 0 }

// Context is a copy of a Trail.
type Context struct {
	Client Client
	Steps  []Step
	// Omitted counts the frames left out before Steps[Resume].
	Omitted uint64
	Resume  int
}

// Context copies the trail, which may be nil.
func (t *Trail) Context() Context {
	if t == nil {
		return Context{}
	}
	opening := min(t.count, uint64(len(t.opening)))
	resume := max(opening, t.count-min(t.count, uint64(len(t.latest))))
	c := Context{Client: t.Client, Omitted: resume - opening, Resume: int(opening)}
	c.Steps = append(c.Steps, t.opening[:opening]...)
	for i := resume; i < t.count; i++ {
		c.Steps = append(c.Steps, t.latest[i%uint64(len(t.latest))])
	}
	return c
}
