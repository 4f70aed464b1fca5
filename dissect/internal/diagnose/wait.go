package diagnose

import (
	"dvsniff/dissect/internal/linked"
	"dvsniff/reassembly"
)

// maxSpare bounds the waits that are kept for use again.
const maxSpare = 1024

// WaitKind is what a Wait is for.
type WaitKind uint8

// The kinds of Wait.
const (
	ForAnswer   WaitKind = iota // a connect, on the connector's socket
	ForDecision                 // an announcement, on the acceptor's
	ForReply                    // a call, on the connector's socket
	ForHandler                  // a call, on the acceptor's
	ForResponse                 // a request to the provider itself
	ForFinish                   // a connect whose far end has gone
	ForRelay                    // a frame that entered the provider
)

// Wait is one frame that is due. It belongs to the Engine, and is good until the call that ends it.
type Wait struct {
	Kind    WaitKind
	Tag     byte   // of a call or a request
	Number  uint32 // a call's inner scope
	At      reassembly.Position
	Socket  *Socket // where the frame is due
	End     *End    // nil for a request
	Subject any     // a request's scope

	losses   uint64
	link     linked.Link[Wait]
	hold     *hold
	instance *instance
	settled  bool // judged or given up, so that its end changes nothing more
}

// Hidden reports whether the wait's end may be in missing bytes.
func (w *Wait) Hidden() bool {
	s := w.Socket
	if w.Kind == ForAnswer || w.Kind == ForResponse || w.Kind == ForFinish {
		return s.lostAt[s.Server] > w.losses
	}
	return s.lostSince(w.losses)
}

func (s *Socket) lostSince(losses uint64) bool { return max(s.lostAt[0], s.lostAt[1]) > losses }

// wantedUntil cuts a call's wait short where its tunnel was left.
func (w *Wait) wantedUntil(time int64) int64 {
	if (w.Kind == ForReply || w.Kind == ForHandler) && w.End.left != 0 {
		return min(time, w.End.left)
	}
	return time
}

func (w *Wait) giveUp() {
	w.link.Leave()
	w.settled, w.instance = true, nil
	if w.Kind == ForAnswer {
		w.End.pending.Leave()
	}
}

func (e *Engine) begin(kind WaitKind, s *Socket, end *End, at reassembly.Position) *Wait {
	var w *Wait
	if last := len(e.spare) - 1; last >= 0 {
		w, e.spare = e.spare[last], e.spare[:last]
	} else {
		w = new(Wait)
	}
	w.Kind, w.At, w.Socket, w.End, w.losses = kind, at, s, end, e.losses
	e.young.Push(&w.link, w)
	return w
}

// Request starts the wait for the first frame in reply to a request.
func (e *Engine) Request(s *Socket, subject any, tag byte, at reassembly.Position) *Wait {
	w := e.begin(ForResponse, s, nil, at)
	w.Subject, w.Tag = subject, tag
	return w
}

// Done ends a wait at a time: its frame came, or can no longer come. It returns the problem that it counts towards,
// or 0.
func (e *Engine) Done(w *Wait, time int64) (problem int) {
	time = w.wantedUntil(time)
	if w.hold != nil {
		w.hold.wait, w.hold.ended = nil, time
	}
	lasted := time-w.At.Time >= e.stall
	if lasted && !w.settled {
		e.judge(w, time)
	}
	if in := w.instance; in != nil && lasted {
		e.count(in)
		e.conclude(in, time)
		problem = in.problemID()
	} else if in != nil {
		e.withdraw(in)
	}
	e.release(w)
	return problem
}

// Abandon ends a wait whose socket is still open, or is no longer followed. If the capture ended, what it counts
// towards stays ongoing. It returns that problem, or 0.
func (e *Engine) Abandon(w *Wait, captureEnded bool) (problem int) {
	if w.hold != nil {
		w.hold.wait, w.hold.ended = nil, e.now
	}
	if in := w.instance; in != nil {
		problem = in.problemID()
		in.wait = nil
		if !captureEnded {
			e.conclude(in, e.now)
		}
	}
	e.release(w)
	return problem
}

// Problem returns the problem that a wait counts towards so far, or 0.
func (w *Wait) Problem() int {
	if w == nil || w.instance == nil {
		return 0
	}
	return w.instance.problemID()
}

func (e *Engine) release(w *Wait) {
	w.link.Leave()
	*w = (Wait{})
	if len(e.spare) < maxSpare {
		e.spare = append(e.spare, w)
	}
}

func (e *Engine) forgetWaits() {
	for _, queue := range []*linked.List[Wait]{&e.young, &e.ageing} {
		for w := range queue.Oldest {
			w.giveUp()
		}
	}
}

func (e *Engine) reviewWaits(margin int64) {
	for w := e.young.First(); w != nil && e.now-w.At.Time >= e.stall/2; w = e.young.First() {
		w.link.Leave()
		e.ageing.Push(&w.link, w)
		if w.Kind == ForDecision || w.Kind == ForHandler {
			e.holds.add(w)
		}
	}
	for w := e.ageing.First(); w != nil && e.now-w.At.Time >= e.stall+margin; w = e.ageing.First() {
		e.judge(w, e.now)
	}
	e.holds.expire(e.now - 3*e.stall - margin)
}

// judge makes an instance of a wait that has lasted until a time, unless it is no problem.
func (e *Engine) judge(w *Wait, until int64) {
	w.link.Leave()
	if w.Hidden() || e.clock(w.At.Input) != e.clock(w.Socket.heard.Input) || w.wantedUntil(until)-w.At.Time < e.stall {
		w.giveUp()
		return
	}
	w.settled = true
	in := &instance{at: w.At, since: w.At.Time, socket: w.Socket, wait: w}
	if !e.blame(in, until) {
		return
	}
	w.instance = in
	w.Socket.addOverdue(in)
	e.prove(in)
	if in.state == pending {
		e.unproven.Push(&in.link, in)
	}
}

// prove counts an instance if the capture would have shown its wait's end by now.
func (e *Engine) prove(in *instance) {
	due := in.at.Time + e.stall
	if in.socket.heard.Time >= due || !e.lossy() && e.Horizon(in.socket) >= due {
		e.count(in)
	}
}
