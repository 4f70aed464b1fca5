package endpoint

import (
	"bytes"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/violation"
	"dvsniff/reassembly"
)

// This file is the grammar that follows a row of the table of endpoints, and gives each call and request its result.

// workStage is how far a scope's work has got.
type workStage uint8

const (
	noWork    workStage = iota // its request was not seen, or it is a connect
	workOpen                   // its result may yet change
	workEnded                  // the readers have had that
)

// work is a model.Work as its scope keeps it.
type work struct {
	model.Work
	stage workStage
	// unlisted is a refusal or an error that no row lists. It may be an item of a stream, unless the finish follows.
	unlisted codec.Reply
	faulted  bool // a response has been unexpected
}

// askRequest starts the work of a scope that a request has just opened on the socket.
func (k *Socket) askRequest(s *tracked, f *Frame) {
	kind, protocol := model.Request, k.Protocol()
	switch {
	case s.Data.exchange.clues.request != read || protocol == codec.ProxyProtocol:
		return
	case protocol == codec.DaemonProtocol:
		kind = model.Call
	}
	w := &s.Data.work
	w.Work = model.Work{Conn: &k.Conn, Kind: kind, Row: codec.RowOf(protocol, k.Layout, s.Tag.Byte), Number: s.Number, Tag: s.Tag, Asked: s.First}
	if w.Row.Is(codec.NamesFirst) && bytes.HasPrefix(f.Payload[1:], []byte(`{"`)) {
		w.Row = nil // That endpoint takes no JSON, so the tag means something else here.
	}
	s.Data.exchange.work = w
	k.pool.tellAsked(w, s.Data.exchange)
}

// newCall describes a request that a tunnel has carried.
func (t *Tunnel) newCall(outer *Frame, inner *codec.Frame) model.Work {
	w := model.Work{Conn: t.End.Conn, End: t.End, Kind: model.Call, Number: inner.Scope, Tag: scope.TagOf(inner.Payload), Digest: outer.Digest, Asked: outer.At}
	if w.Tag.Known {
		w.Row = codec.RowOf(codec.DaemonProtocol, t.Socket.Layout, w.Tag.Byte)
	}
	return w
}

// standing is the work's result so far.
func (w *work) standing() model.Standing {
	if w.stage == noWork {
		return model.Standing{Result: model.Unknown}
	}
	return w.Standing
}

// read returns what a response means. Without a row, an answer in text to a bare request is some build's version or info.
func (w *work) read(payload []byte, size int64, first, bareRequest bool) (reply codec.Reply, listed bool) {
	tag := scope.TagOf(payload).Byte
	if w.Row == nil && w.Kind == model.Request && bareRequest && tag >= ' ' {
		return codec.UnnamedSuccess, true
	}
	return w.Row.Read(tag, size, first)
}

// followWork takes a server's frame on a scope, before the tracker has counted it.
func (c *conversation) followWork(s *tracked, f *Frame, r *Result) {
	w := &s.Data.work
	if w.stage == noWork {
		return
	}
	if f.Type == codec.Response {
		reply, listed := w.read(f.Payload, f.Size-codec.HeaderSize, s.Responses == 0, s.Traffic[codec.Client].Bytes == codec.HeaderSize+1)
		if x := s.Data.exchange; x != nil && x.Accept != nil && r.Meaning == ToldError && x.Refusal.Kind == codec.KindHeld {
			reply, listed = codec.Held, true
		} else if x != nil {
			x.checkResponse(s, f, listed, r)
		}
		r.Reply = reply
		if w.unlisted = 0; !listed && reply.Class() != codec.Success {
			w.unlisted = reply
		} else if w.stage == workOpen {
			w.Standing = model.StandingAfter(reply)
		}
	}
	if w.stage != workOpen {
		return
	}
	if !scope.Seen(w.Answered) {
		c.pool.tellAnswered(w, f.At)
	}
	if w.Result == model.Refused || w.Result == model.Error {
		c.pool.tellEnded(w, f.At)
	}
}

// checkResponse holds a provider's response against its row, once for each scope.
func (x *Exchange) checkResponse(s *tracked, f *Frame, listed bool, r *Result) {
	w, k := &s.Data.work, x.Socket
	if !w.Row.Is(codec.Pinned) || w.faulted || k.layoutSource == fromItsProvider || f.Doubtful || s.Confidence != scope.Observed || k.Losses.AnySince(s.Opening) {
		return
	}
	x.Shown |= ShownPinnedResponse
	var kind violation.Kind
	switch single := w.Row.Shape == codec.One || w.Row.Shape == codec.HeldOpen; {
	case w.stage == workEnded:
		kind = violation.ResponseAfterLast
	case !listed:
		kind = violation.ResponseUnlisted
	case single && s.Responses > 0:
		kind = violation.SecondResponse
	default:
		return
	}
	b := f.Violation(kind)
	b.Tag, b.Bytes, b.Endpoint, b.After = scope.TagOf(f.Payload).Byte, f.Size-codec.HeaderSize, w.Row.Name, w.Answered
	if kind == violation.ResponseAfterLast {
		b.After = w.Ended
	}
	w.faulted = true
	r.add(b, x)
}

// endWork gives its result to the work of a scope that has ended.
func (c *conversation) endWork(s *tracked, outcome scope.Outcome) {
	w := &s.Data.work
	if w.stage != workOpen {
		return
	}
	lost := c.tracker.Losses.Since(s.Opening, codec.Server)
	switch finished := s.Phase == scope.Finished; {
	case finished && w.unlisted != 0:
		w.Standing = model.StandingAfter(w.unlisted)
	case w.Result == model.OK:
	case lost || w.unlisted != 0 || outcome == scope.Unknown:
		w.Result = model.Unknown
	case finished:
		w.Result = afterBareFinish(w.Row, s.Opened[codec.Client] > 0)
	case w.Row.Is(codec.MayBeEmpty) && w.Row.Shape == codec.HeldOpen:
		w.Result = model.Unknown // Silence is how it serves.
	default:
		c.pool.endUnanswered(w, outcome, c.tracker.Losses.Since(s.Opening, codec.Client))
		return
	}
	c.pool.tellEnded(w, s.Last)
}

// afterBareFinish takes a channel that the client has opened on a list for its cancel.
func afterBareFinish(row *codec.Row, clientOpened bool) model.Result {
	switch {
	case row.Is(codec.MayBeEmpty):
		return model.OK
	case clientOpened && row != nil && row.Shape == codec.Watch:
		return model.Abandoned
	}
	return model.Unserved
}

// endUnanswered ends work by how its tunnel or socket has ended. A hang-up may be among the client's lost frames.
func (p *Pool) endUnanswered(w *work, outcome scope.Outcome, clientLost bool) {
	if w.End != nil {
		outcome = w.End.Outcome
	}
	result, at := w.Conn.Unanswered(w.End, outcome)
	if w.Result = result; result == model.Cut && clientLost {
		w.Result = model.Unknown
	}
	p.tellEnded(w, at)
}

// abandonCalls ends the calls that have no answer when the connector's side hangs up.
func (t *Tunnel) abandonCalls() {
	t.inheritLosses()
	t.endLateCalls()
	if t.inner == nil {
		return
	}
	for s := range t.inner.tracker.Open() {
		if w := &s.Data.work; w.stage == workOpen && w.Result == model.Pending && w.unlisted == 0 {
			t.inner.endWork(s, scope.Cut)
		}
	}
}

func (p *Pool) tellAsked(w *work, x *Exchange) {
	w.Slot, w.stage = p.workSlots.Take(), workOpen
	*p.requests.At(w.Slot) = x
	for _, r := range p.Work {
		r.WorkAsked(&w.Work)
	}
}

func (p *Pool) tellAnswered(w *work, at reassembly.Position) {
	w.Answered = at
	for _, r := range p.Work {
		r.WorkAnswered(&w.Work)
	}
}

func (p *Pool) tellEnded(w *work, at reassembly.Position) {
	w.Ended, w.stage = at, workEnded
	for _, r := range p.Work {
		r.WorkEnded(&w.Work)
	}
	*p.requests.At(w.Slot) = nil
	p.workSlots.Free(w.Slot)
	w.Conn, w.End = nil, nil
}

// ExchangeOf returns the scope of work on a socket while that is lent, and nil for a call in a tunnel.
func (p *Pool) ExchangeOf(w *model.Work) *Exchange { return *p.requests.At(w.Slot) }
