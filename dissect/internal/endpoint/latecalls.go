package endpoint

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxLateCalls bounds the calls that wait on one scope whose opening was not captured.
const maxLateCalls = 256

// crossingTime is how long after a finish the client may still send on the scope.
const crossingTime = int64(2 * time.Second)

var lateCallCost = 2 * budget.SizeOf[model.Work]() // with its place in the list

// lateCalls has the unanswered calls on a scope whose opening was not captured, oldest first. On an accept scope,
// nothing says which channel answers which, so a reply ends every call that has its number. Nil is empty.
type lateCalls struct {
	pool    *Pool
	waiting []*model.Work
	// answerers has, by the channel of the requests, the one that alone answered the latest.
	answerers map[*model.TunnelEnd]*model.TunnelEnd
}

// followCall takes an inner frame of a tunnel that was joined late.
func (l *lateScope) followCall(t *Tunnel, outer *Frame, relayed []byte, sender codec.Role) {
	if t.lateCalls == nil && t.End.Side == model.Connector {
		t.lateCalls = &lateCalls{pool: t.pool}
	} else if t.lateCalls == nil {
		l.calls = cmp.Or(l.calls, &lateCalls{pool: t.pool})
		t.lateCalls = l.calls
	}
	switch inner, err := codec.DecodeFrame(relayed); {
	case err != nil:
	case sender == codec.Server:
		t.lateCalls.answer(inner.Scope, outer.At, t.End)
	case t.End.Side == model.Connector && outer.At.Time < min(t.End.Asked.Time, t.Socket.tracker.ForgottenFinish)+crossingTime:
		// It may be no tunnel of unknown age, but a call that has crossed its scope's finish.
	case inner.Type == codec.Request && inner.Channel == 0 && len(inner.Payload) > 0 && !outer.Doubtful && !inner.HeaderIsText():
		t.lateCalls.ask(&model.Work{Conn: t.End.Conn, End: t.End, Number: inner.Scope, Tag: scope.TagOf(inner.Payload), Asked: outer.At})
	}
}

// overhear takes a frame that is on none of a scope's late channels, and may yet be the reply to one of their calls.
func (m lateScopes) overhear(f *Frame) {
	if l := m[f.Scope]; l != nil && f.Type == codec.ChannelResponse && f.Sender == codec.Client {
		if inner, err := codec.DecodeFrame(f.Payload); err == nil {
			l.calls.answer(inner.Scope, f.At, nil)
		}
	}
}

// ask keeps the oldest calls if there are too many, since those are the first to be overdue.
func (c *lateCalls) ask(w *model.Work) {
	if len(c.waiting) == maxLateCalls || c.pool.scopes.Full() {
		w.End.AnsweredBy = nil
		return
	}
	c.waiting = append(c.waiting, w)
	c.pool.memory.Add(lateCallCost)
	c.pool.tellAsked(w, nil)
}

// answer takes a frame in reply, on a channel that may be nil.
func (c *lateCalls) answer(number uint32, at reassembly.Position, channel *model.TunnelEnd) {
	ends := c.end(func(w *model.Work) bool { return w.Number == number }, at)
	if len(ends) == 0 || ends[0].Start != model.OneChannel {
		return
	}
	if c.answerers == nil {
		c.answerers = map[*model.TunnelEnd]*model.TunnelEnd{}
	}
	for _, e := range ends {
		if e.AnsweredBy = nil; len(ends) > 1 || channel == nil {
			delete(c.answerers, e)
		} else if c.answerers[e] == channel {
			e.AnsweredBy = channel
		} else {
			c.answerers[e] = channel
		}
	}
}

// hangUp takes the acceptor's finish of a channel, which may have been the one to answer any call that has no other.
func (c *lateCalls) hangUp(channel *model.TunnelEnd) {
	c.end(func(w *model.Work) bool { return w.End.AnsweredBy == nil || w.End.AnsweredBy == channel }, reassembly.Position{})
}

func (t *Tunnel) endLateCalls() {
	if c := t.lateCalls; c != nil {
		c.end(func(w *model.Work) bool { return w.End == t.End }, reassembly.Position{})
		delete(c.answerers, t.End)
	}
}

// end ends the calls that fit, and returns their tunnel ends.
func (c *lateCalls) end(fits func(*model.Work) bool, answered reassembly.Position) (ends []*model.TunnelEnd) {
	if c == nil {
		return nil
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(w *model.Work) bool {
		if !fits(w) {
			return false
		}
		ends = append(ends, w.End)
		c.pool.memory.Add(-lateCallCost)
		c.pool.tellOver(w, answered)
		return true
	})
	return ends
}
