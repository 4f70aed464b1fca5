// Package results counts each connect, call and request once, as its caller saw it. What an acceptor's socket shows
// counts only where the capture lacks the connector's.
package results

import (
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/internal/budget"
)

const (
	// pairingTime is how long an acceptor's work waits for its tunnel to be found on the connector's socket.
	pairingTime = time.Second + clock.Settle
	// maxHeld bounds the work that waits so on one tunnel. That many frames would have paired it.
	maxHeld = 256
)

var workCost = 2 * budget.SizeOf[model.Work]() // The list doubles as it grows.

// Counts has the work so far, by kind and result.
type Counts [model.NumWorkKinds][model.NumResults]uint64

// Callers says whether the capture has the connector's view of an acceptor's work.
type Callers interface {
	// SeenAtConnector takes the digest of a call's request, or 0 for the connect itself.
	SeenAtConnector(accepted *model.TunnelEnd, digest uint64) bool
}

// Counter reads the model. It has to learn of a settled end before the readers that its function asks.
type Counter struct {
	model.NoTunnelEvents

	timeline *timeline.Timeline
	callers  Callers
	memory   *budget.Ledger
	tell     func(*model.Work)

	final      Counts
	unanswered uint64                   // connects
	open       model.Table[*model.Work] // nil for work that its connector's socket shows
	held       model.Table[*heldWork]
	waiting    linked.List[heldWork]
	early      earlyWork
	failures   failures
	connect    model.Work
}

// heldWork is the ended work of one tunnel end that waits for the other socket.
type heldWork struct {
	work  []model.Work
	since time.Duration
	link  linked.Link[heldWork]
}

// New returns a Counter that lends each piece of work to a function, once its result is final.
func New(t *timeline.Timeline, callers Callers, memory *budget.Ledger, tell func(*model.Work)) *Counter {
	return &Counter{timeline: t, callers: callers, memory: memory, tell: tell, failures: failures{}}
}

// Counts includes the open work, as it stands.
func (c *Counter) Counts() Counts {
	counts := c.final
	counts[model.Connect][model.Pending] += c.unanswered
	for _, w := range c.open {
		if w != nil && !c.countsElsewhere(w) {
			counts[w.Kind][w.Result]++
		}
	}
	return counts
}

func (c *Counter) countsElsewhere(w *model.Work) bool {
	return w.End != nil && w.End.Side == model.Acceptor && c.callers.SeenAtConnector(w.End, w.Digest)
}

// WorkAsked starts to follow a call or a request.
func (c *Counter) WorkAsked(w *model.Work) {
	if !c.countsElsewhere(w) {
		*c.open.At(w.Slot) = w
	}
}

// WorkAnswered changes nothing, since the result may yet change.
func (*Counter) WorkAnswered(*model.Work) {}

// WorkEnded counts it.
func (c *Counter) WorkEnded(w *model.Work) {
	if place := c.open.At(w.Slot); *place != nil {
		*place = nil
		c.end(w)
	}
}

// EndOpened starts to follow a connect.
func (c *Counter) EndOpened(e *model.TunnelEnd) {
	if e.Side == model.Connector && e.Announced() {
		c.unanswered++
	}
}

// EndAnswered counts it.
func (c *Counter) EndAnswered(e *model.TunnelEnd) { c.endConnect(e) }

// EndClosed counts one that had no answer.
func (c *Counter) EndClosed(e *model.TunnelEnd) {
	if e.Answer == model.Unanswered {
		c.endConnect(e)
	}
}

func (c *Counter) endConnect(e *model.TunnelEnd) {
	if !e.Announced() {
		return
	}
	if e.Side == model.Connector {
		c.unanswered--
	} else if c.callers.SeenAtConnector(e, 0) {
		return
	}
	w := &c.connect
	*w = model.Work{Kind: model.Connect, Conn: e.Conn, End: e, Number: e.Scope, Asked: e.Asked}
	if w.Standing, w.Ended = e.Standing(); w.Reply != 0 || e.Outcome == scope.Unserved {
		w.Answered = w.Ended
	}
	c.end(w)
	w.Conn, w.End = nil, nil
}

func (c *Counter) end(w *model.Work) {
	if w.End != nil && w.End.Side == model.Connector && c.countedBefore(w) {
		return
	}
	// Who cut or denied it may show on the acceptor's socket only a moment later.
	if w.End == nil || w.End.Side != model.Acceptor && w.Result != model.Cut && w.Reply != codec.Denied {
		c.count(w)
		return
	}
	place := c.held.At(w.End.Slot)
	if *place == nil {
		*place = new(heldWork)
	}
	h := *place
	// On another clock, the connector's socket may come minutes later. The end is not settled before that.
	if !h.link.Listed() && (w.End.Side != model.Acceptor || !c.timeline.SeveralClocks()) {
		h.since = c.timeline.Now()
		if c.waiting.Push(&h.link, h); c.waiting.Len() == 1 {
			c.timeline.After(pairingTime, c)
		}
	}
	h.work = append(h.work, *w)
	if c.memory.Add(workCost); len(h.work) == maxHeld || c.memory.Full() {
		c.release(h)
	}
}

// countedBefore reports whether work in a tunnel has been counted on its other socket, where that could not be told then.
func (c *Counter) countedBefore(w *model.Work) bool {
	alike := w.End.Side == model.Connector && c.early.countedBefore(w, c.timeline)
	if w.Result != model.Cut && w.Reply != codec.Denied && w.Reply != codec.Missing || w.End.Side == model.Runner || c.timeline.IsLive() {
		return alike
	}
	accounted, compared := c.failures.add(w, c.timeline)
	return accounted || alike && !compared
}

// Fire implements clock.Timer.
func (c *Counter) Fire() {
	for h := c.waiting.First(); h != nil; h = c.waiting.First() {
		if !c.timeline.Passed(pairingTime, h.since) {
			c.timeline.At(max(h.since+pairingTime, c.timeline.Now()+clock.Settle), c)
			return
		}
		c.release(h)
	}
}

// EndSettled is the last moment for an end's work.
func (c *Counter) EndSettled(e *model.TunnelEnd) {
	if place := c.held.At(e.Slot); *place != nil {
		h := *place
		*place = nil
		c.release(h)
	}
}

func (c *Counter) release(h *heldWork) {
	h.link.Leave()
	for i := range h.work {
		if w := &h.work[i]; !c.countsElsewhere(w) && (w.End.Side == model.Connector || !c.countedBefore(w)) {
			if w.Result == model.Cut && w.End.Side == model.Connector && w.Conn.ClosedBefore(codec.Client, w.Ended) {
				w.Standing, w.Ended = model.Standing{Result: model.Abandoned}, w.Conn.End.At
			}
			c.count(w)
		}
	}
	c.memory.Add(-workCost * len(h.work))
	h.work = nil
}

func (c *Counter) count(w *model.Work) {
	if w.End != nil && w.End.Side == model.Acceptor {
		c.early.add(w, c.timeline)
	}
	c.final[w.Kind][w.Result]++
	c.tell(w)
}
