package diagnose

import (
	"cmp"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
)

// WorkAsked starts the wait for the reply to a call or a request.
func (e *Engine) WorkAsked(w *model.Work) {
	d := debt{awaited: forResponse, from: w.Asked, number: w.Number, tag: w.Tag}
	switch x := e.endOf(w.End); {
	case w.End == nil:
		d.on = e.host.Socket(w.Conn)
	case inRun(w):
		d.awaited, d.on, d.runner = forRunner, e.host.Socket(w.Conn), e.runner(w)
	case x == nil || !x.open() || x.left != 0:
		return
	case x.Side == model.Connector:
		d.awaited, d.on, d.end, x.socket.role = forReply, x.socket, x, Connector
		// It may have crossed a finish that was lost, unless the only loss is a late start.
		if crossed := w.Asked.Time - model.Patience; x.Announced() || x.carried != x.Asked {
			d.wholeFrom = max(x.carried.Time, crossed)
		} else if e.timeline.LostBetween(&x.Conn.Socket, crossed, w.Asked.Time) {
			d.wholeFrom = crossed
		}
	default:
		d.awaited, d.on, d.end, x.socket.role = forHandler, x.socket, x, Acceptor
	}
	e.startWait(e.work.At(w.Slot), d, w)
}

// WorkAnswered ends that wait, and times it.
func (e *Engine) WorkAnswered(w *model.Work) {
	field := e.work.At(w.Slot)
	if *field == nil {
		return
	}
	on, x := (*field).on, (*field).end
	e.stopWaiting(field, w.Answered.Time)
	if x != nil && x.Side == model.Acceptor {
		e.noteHeld(x.acceptor, w.Kind, w.Asked.Time, w.Answered.Time)
	}
	if x == nil || x.Side == model.Connector || !e.sawConnector {
		e.timeAnswer(w, x, on)
	}
}

// WorkEnded ends the wait of work that had no reply.
func (e *Engine) WorkEnded(w *model.Work) {
	field := e.work.At(w.Slot)
	if *field == nil {
		return
	}
	s, x, last := (*field).on, (*field).end, w.Ended
	if w.GivenUp {
		s.unfollowed = e.now()
	}
	if x != nil {
		last = cmp.Or(last, x.Finished)
		if x.Side == model.Acceptor && w.Result == model.Abandoned {
			e.noteHeld(x.acceptor, w.Kind, w.Asked.Time, last.Time)
		}
	}
	e.stopWaiting(field, e.endTime(s, last))
}

// describeWork is for work that has just ended or been answered. The end may be nil.
func (e *Engine) describeWork(w *model.Work, x *end) *Detail {
	if inRun(w) {
		return e.describeInRun(w)
	}
	if x == nil {
		return &Detail{Scope: w.Number, Tag: w.Tag, Near: e.host.RequestTrail(w)}
	}
	d := e.describeEnd(x)
	if w.Kind == model.Call {
		d.InnerScope, d.Tag = new(w.Number), w.Tag
	}
	return d
}

// addReply ends an example with the response that gave some work its result. The trail lacks a frame that is still
// being read.
func (d *Detail) addReply(w *model.Work) {
	step := endpoint.Step{At: w.Ended, Sender: codec.Server, Type: codec.Response, Tag: w.Tag, Reply: w.Reply}
	switch {
	case w.Kind == model.Connect:
		step.Meaning = endpoint.ToldError
	case w.End != nil:
		step.Meaning, step.InnerType, step.InnerScope = endpoint.Relayed, codec.Response, w.Number
	}
	told := func(s endpoint.Step) bool {
		return s.At.Time > step.At.Time || s.At == step.At && s.Meaning == step.Meaning
	}
	if w.Reply != 0 && (w.End == nil || w.End.Side == model.Connector) && d.Near.Socket != nil && !slices.ContainsFunc(d.Near.Steps, told) {
		d.Near.Steps = append(d.Near.Steps, step)
	}
}

// timeConnect takes a connect's answer as that of any other work.
func (e *Engine) timeConnect(x *end) {
	if scope.Seen(x.Answered) && x.Answer != model.Missing { // That takes no acceptor, and is always quick.
		e.timeAnswer(&model.Work{Kind: model.Connect, Conn: x.Conn, Number: x.Scope, Asked: x.Asked, Answered: x.Answered}, x, x.socket)
	}
}
