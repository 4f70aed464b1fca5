package dissect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"dvsniff/codec"
	w "dvsniff/internal/testkit/wiretest"
)

// conversation is a random script of concurrent scopes. Numbers come from small pools and payloads repeat, because
// reuse and twins are what make a loss look like a fault.
type conversation struct {
	w.Capture
	rng                 *rand.Rand
	connector, acceptor *w.Socket // acceptor is nil when only one socket is captured
	faulty              bool
	want                []string // the violations, as result.brief gives them
	ids                 uint32
}

// An actor is the steps of one scope number, which are interleaved with those of the others.
type actor []func()

func newConversation(rng *rand.Rand, faulty, twoSockets bool) *conversation {
	c := &conversation{rng: rng, faulty: faulty}
	c.ACKEvery = rng.IntN(3)
	if twoSockets {
		c.acceptor = c.socket(w.Acceptor).Accept("farm")
	}
	c.connector = c.socket(w.Connector)
	var actors []actor
	for _, scope := range [][]uint32{{1}, {1, 2, 3}, {0, 7, 1 << 31}}[rng.IntN(3)] {
		var steps actor
		for range 1 + rng.IntN(3) {
			steps = append(steps, c.use(scope)...)
		}
		actors = append(actors, steps)
	}
	for len(actors) > 0 {
		i := rng.IntN(len(actors))
		actors[i][0]()
		actors[i] = actors[i][1:]
		if len(actors[i]) == 0 {
			actors = slices.Delete(actors, i, i+1)
		}
	}
	for _, s := range []*w.Socket{c.connector, c.acceptor} {
		if s != nil && (faulty || rng.IntN(2) == 0) {
			s.Close(w.Dialer)
		}
	}
	slices.Sort(c.want)
	return c
}

func (c *conversation) socket(daemon string) *w.Socket {
	var s *w.Socket
	if c.rng.IntN(5) == 0 {
		s = c.Dial(w.Provider, daemon)
		s.Client = w.Listener
	} else {
		s = c.Dial(daemon, w.Provider)
	}
	if c.rng.IntN(6) == 0 {
		s.Fragment = 4 << c.rng.IntN(8)
	}
	return s.Upgrade(c.rng.IntN(8) == 0).Authenticate()
}

// use returns one use of a scope number, from its request to its finish.
func (c *conversation) use(scope uint32) actor {
	s := c.connector
	switch c.rng.IntN(8) {
	case 0:
		return slices.Concat(actor{
			func() { s.Connect(scope, "nobody") },
			func() { s.FromServer(w.Response(scope, "\x01"+`{"kind":"missing"}`)) },
		}, c.maybe("response-after-error %d server", scope, func() { s.FromServer(w.Response(scope, "\x00")) }), c.finish(scope))
	case 1:
		return append(actor{func() { s.Connect(scope, "nobody") }}, c.finish(scope)...)
	case 2:
		// An endpoint with no row, on which whatever a connect forbids is legal.
		steps := actor{func() { s.FromClient(w.Request(scope, "\x1e")) }}
		for range c.rng.IntN(6) {
			frame := []string{
				w.Response(scope, "\x00"), w.Response(scope, ""), w.Response(scope, "\x01oops"), w.Response(scope, "\x02x"), w.Response(scope, "\x03"),
				w.Frame(codec.ChannelRequest, scope, 1, ""),
			}[c.rng.IntN(6)]
			steps = append(steps, func() { s.FromServer(frame) }, func() { s.Up(scope, "x") })
		}
		return append(steps, c.finish(scope)...)
	}
	return c.tunnel(scope)
}

func (c *conversation) finish(scope uint32) actor {
	s := c.connector
	steps := actor{func() { s.FromServer(w.Finish(scope)) }}
	if c.rng.IntN(4) == 0 {
		steps = append(steps, func() { s.Crossing(func() { s.HangUp(scope) }) })
	}
	return append(steps, c.maybe("frame-after-finish %d server", scope, func() { s.FromServer(w.Finish(scope)) })...)
}

// maybe returns a fault now and then, if the conversation is to have any.
func (c *conversation) maybe(finding string, scope uint32, commit func()) actor {
	if !c.faulty || c.rng.IntN(12) > 0 {
		return nil
	}
	c.want = append(c.want, fmt.Sprintf(finding, scope))
	return actor{commit}
}

func (c *conversation) tunnel(scope uint32) actor {
	s := c.connector
	var half *w.Half
	far := func(f func()) func() {
		return func() {
			if c.acceptor != nil {
				f()
			}
		}
	}
	announce := far(func() {
		c.ids++
		half = c.acceptor.Announce(c.ids, s)
	})
	steps := actor{func() { s.Connect(scope, "farm") }, announce, far(func() { half.Take() }), func() { s.Connected(scope) }}
	if c.faulty {
		// Connects that overlap pair ambiguously, and then a fault of the provider is no finding.
		opening := steps
		steps = actor{func() { opening.run() }}
	}
	pass := func(frames []string, enter, leave func(string)) {
		for _, send := range []func(string){enter, leave} {
			for _, f := range frames {
				steps = append(steps, func() { send(f) })
			}
		}
	}
	up := func(frames ...string) {
		pass(frames, func(f string) { s.Up(scope, f) }, func(f string) { far(func() { half.Deliver(f) })() })
	}
	down := func(frames ...string) {
		pass(frames, func(f string) { far(func() { half.Answer(f) })() }, func(f string) { s.Down(scope, f) })
	}
	for range c.rng.IntN(5) {
		call := uint32(1 + c.rng.IntN(2))
		up(w.Request(call, "\x05{}"))
		var answers []string
		for range c.rng.IntN(4) {
			answers = append(answers, w.Response(call, c.payload(scope)))
		}
		down(answers...)
		if c.acceptor != nil && c.maybe("relay-mismatch %d server", scope, nil) != nil {
			steps = append(steps, func() { half.Answer(w.Response(call, "sent")) }, func() { s.Down(scope, w.Response(call, "seen")) })
		}
		down(w.Finish(call))
		if c.maybe(fmt.Sprintf("frame-after-finish %%d/%d acceptor", call), scope, nil) != nil {
			if down(w.Response(call, "late")); c.acceptor != nil {
				c.want[len(c.want)-1] = fmt.Sprintf("frame-after-finish %d/%d acceptor", w.AcceptScope, call)
			}
		}
		if c.maybe("inner-auth %d connector", scope, nil) != nil {
			up(w.Auth(w.Secret))
		}
		steps = append(steps, c.maybe("connected-twice %d server", scope, func() { s.FromServer(w.Response(scope, "\x00")) })...)
		steps = append(steps, c.maybe("response-empty %d server", scope, func() { s.FromServer(w.Response(scope, "")) })...)
	}
	steps = append(steps, func() { s.HangUp(scope) }, far(func() { half.Over() }), far(func() { half.HangUp() }), far(func() { half.Over() }))
	return append(steps, c.finish(scope)...)
}

func (a actor) run() {
	for _, step := range a {
		step()
	}
}

func (c *conversation) payload(scope uint32) string {
	switch c.rng.IntN(10) {
	case 0:
		noise := make([]byte, c.rng.IntN(5000))
		for i := range noise {
			noise[i] = byte(c.rng.Uint32())
		}
		return string(noise)
	case 1:
		return strings.Repeat("\x00", c.rng.IntN(4000))
	case 2:
		// A file in transit that holds WebSocket frames, faulty ones at that.
		lookAlike := func(frame string) string { return "\x82" + string(rune(len(frame))) + frame }
		return strings.Repeat(lookAlike(w.Response(scope, "\x00"))+lookAlike(w.Finish(scope)), c.rng.IntN(200))
	case 3, 4:
		return fmt.Sprintf("\x00{\"token\":\"%s-%d\"}", w.Secret, c.rng.Uint32())
	}
	return "\x00{}"
}
