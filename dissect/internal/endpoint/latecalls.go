package endpoint

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// maxLateCalls bounds the calls that wait on one scope whose opening was not captured.
const maxLateCalls = 256

// crossingTime is how long after a finish the client may still send on the scope.
const crossingTime = int64(2 * time.Second)

var lateCallCost = 2 * budget.SizeOf[work]() // with its place in the list

// lateCalls has the unanswered calls on a scope whose opening was not captured, oldest first. On an accept scope,
// nothing says which channel answers which, so a reply ends every call that has its number. Nil is empty.
type lateCalls struct {
	pool    *Pool
	waiting []*work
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
		t.lateCalls.answer(&inner, outer.Size-int64(len(outer.Payload)-len(relayed))-codec.HeaderSize, outer.At, t.End)
	case t.End.Side == model.Connector && outer.At.Time < min(t.End.Asked.Time, t.Socket.tracker.ForgottenFinish)+crossingTime:
		// It may be no tunnel of unknown age, but a call that has crossed its scope's finish.
	case inner.Type == codec.Request && inner.Channel == 0 && len(inner.Payload) > 0 && !outer.Doubtful && !inner.HeaderIsText():
		t.lateCalls.ask(&work{Work: t.newCall(outer, &inner)})
	}
}

// overhear takes a frame that is on none of a scope's late channels, and may yet be the reply to one of their calls.
func (m lateScopes) overhear(f *Frame) {
	if l := m[f.Scope]; l != nil && f.Type == codec.ChannelResponse && f.Sender == codec.Client {
		if inner, err := codec.DecodeFrame(f.Payload); err == nil {
			l.calls.answer(&inner, f.Size-codec.HeaderSize, f.At, nil)
		}
	}
}

// ask keeps the oldest calls if there are too many, since those are the first to be overdue.
func (c *lateCalls) ask(w *work) {
	if len(c.waiting) == maxLateCalls || c.pool.scopes.Full() {
		w.End.AnsweredBy = nil
		return
	}
	c.waiting = append(c.waiting, w)
	c.pool.memory.Add(lateCallCost)
	c.pool.tellAsked(w, nil)
}

// answer takes a frame in reply, of a size, on a channel that may be nil. The first one gives a call its result, unless
// it may be another call's.
func (c *lateCalls) answer(f *codec.Frame, size int64, at reassembly.Position, channel *model.TunnelEnd) {
	answered := c.take(func(w *work) bool { return w.Number == f.Scope })
	var ends []*model.TunnelEnd
	for _, w := range answered {
		reply, listed := w.read(f.Payload, size-codec.HeaderSize, true, false)
		switch w.Result = model.Unknown; {
		case len(answered) > 1 || w.mayHaveMissed():
		case f.Type == codec.Finish:
			w.Result = afterBareFinish(w.Row, true)
		case f.Type == codec.Response && (listed || reply.Class() == codec.Success):
			w.Standing = model.StandingAfter(reply)
		}
		ends = append(ends, w.End)
		c.pool.tellAnswered(w, at)
		c.pool.tellEnded(w, at)
	}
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
	for _, w := range c.take(func(w *work) bool { return w.End.AnsweredBy == nil || w.End.AnsweredBy == channel }) {
		if w.Result = model.Unknown; w.End.AnsweredBy == channel && !w.mayHaveMissed() {
			w.Result = model.Cut
		}
		c.pool.tellEnded(w, channel.CauseAt)
	}
}

func (t *Tunnel) endLateCalls() {
	c := t.lateCalls
	if c == nil {
		return
	}
	for _, w := range c.take(func(w *work) bool { return w.End == t.End }) {
		if w.mayHaveMissed() {
			w.Result = model.Unknown
			c.pool.tellEnded(w, reassembly.Position{})
		} else {
			c.pool.endUnanswered(w, t.End.Outcome, false)
		}
	}
	delete(c.answerers, t.End)
}

// mayHaveMissed reports whether a late call's socket has lost frames since the request.
func (w *work) mayHaveMissed() bool {
	return w.Conn.LostSince(codec.Client, w.Asked.Time+1) || w.Conn.LostSince(codec.Server, w.Asked.Time+1)
}

// take removes the calls that fit, for the caller to end.
func (c *lateCalls) take(fits func(*work) bool) (taken []*work) {
	if c == nil {
		return nil
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(w *work) bool {
		if fits(w) {
			taken = append(taken, w)
		}
		return fits(w)
	})
	c.pool.memory.Add(-lateCallCost * len(taken))
	return taken
}
