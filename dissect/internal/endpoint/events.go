package endpoint

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// This file has every write to the model that its readers are told of.

// Readers are who reads the model. Each event goes to them in order.
type Readers struct {
	Tunnels []model.TunnelEvents
	Frames  []model.FrameEvents
	Work    []model.WorkEvents
	Settled []model.SettledEvents
	// Digests is the hint that comes back from them: which relayed frames are worth hashing.
	Digests DigestHint
	// EndCost and PairCost are the bytes that they keep for a tunnel end, and for a pair of ends.
	EndCost, PairCost int
}

// DigestHint says whether an end's next frames will be compared with another socket's.
type DigestHint interface {
	WantsDigests(e *model.TunnelEnd) bool
}

func (k *Socket) openAcceptScope(number uint32, at reassembly.Position) *model.AcceptScope {
	s := &model.AcceptScope{Conn: &k.Conn, Scope: number, Shown: model.ByRelayedFrames, Opened: at, WatchedFrom: at.Time}
	if before := k.latestAccept; before != nil && before.Scope == number && scope.Seen(before.Ended) || k.revived != nil && *k.revived == number {
		s.Shown = model.ByFramesAfterAFinish
	}
	k.latestAccept = s
	for _, r := range k.pool.Tunnels {
		r.AcceptScopeOpened(s)
	}
	return s
}

func (k *Socket) nameAcceptScope(s *model.AcceptScope, identity string, at reassembly.Position) {
	s.Name, s.Opened, s.Shown = model.NameOf(identity), at, model.ByItsAnswer
	for _, r := range k.pool.Tunnels {
		r.AcceptScopeNamed(s)
	}
}

func (k *Socket) endAcceptScope(s *model.AcceptScope) {
	for _, r := range k.pool.Tunnels {
		r.AcceptScopeEnded(s)
	}
}

// readersOf returns none for a connection in a run, which is no connect and has no other end. Only its calls are told.
func (r *Readers) readersOf(e *model.TunnelEnd) []model.TunnelEvents {
	if e.Side == model.Runner {
		return nil
	}
	return r.Tunnels
}

// open completes an end, and makes it the tunnel's.
func (t *Tunnel) open(e *model.TunnelEnd) {
	k := t.Socket
	e.Slot, e.Writer, e.Conn, e.Opening = k.pool.endSlots.Take(), t, &k.Conn, k.Losses.Mark()
	t.End = e
	for _, r := range k.pool.readersOf(e) {
		r.EndOpened(e)
	}
}

// answer records a connect's first answer, or the taking of an announced connection.
func (t *Tunnel) answer(answer model.Answer, at reassembly.Position) {
	e := t.End
	if e.Answer != model.Unanswered {
		return
	}
	e.Answer, e.Answered = answer, at
	for _, r := range t.pool.readersOf(t.End) {
		r.EndAnswered(e)
	}
}

func (t *Tunnel) tellStreaming(at reassembly.Position) {
	for _, r := range t.pool.readersOf(t.End) {
		r.EndStreaming(t.End, at)
	}
}

// beginEnding records something on the tunnel's own socket that ends it.
func (t *Tunnel) beginEnding(cause model.Cause, at reassembly.Position) {
	if cause == model.NoCause {
		return
	}
	e := t.End
	first := e.Cause == model.NoCause
	if first {
		e.Cause, e.CauseAt = cause, at
	}
	for _, r := range t.pool.readersOf(t.End) {
		r.EndEnding(e, cause, at)
	}
	e.HungUp = e.HungUp || cause == model.ConnectorHungUp || cause.ByAcceptor()
	if first && (cause == model.ConnectorHungUp || cause == model.HalfFinished) {
		t.abandonCalls()
	}
}

// closeEnd holds the tunnel meanwhile, since the first reader may settle it before the others have been told.
func (t *Tunnel) closeEnd() {
	e := t.End
	e.Over = true
	t.holds++
	for _, r := range t.pool.readersOf(t.End) {
		r.EndClosed(e)
	}
	if e.Side == model.Runner {
		t.Settle() // No reader will.
	}
	t.Settle()
}

// tellRelayed gives the inner frame that an outer one relays to the readers, and returns its size.
func (p *Pool) tellRelayed(e *model.TunnelEnd, outer *Frame, relayed []byte, sender codec.Role, how handling) int64 {
	f := p.describeRelayed(outer, relayed, sender, how)
	if e.Side != model.Runner {
		for _, r := range p.Frames {
			r.Relayed(e, f)
		}
	}
	return f.Size
}

// tellStrayed is tellRelayed for a channel response on no known tunnel.
func (p *Pool) tellStrayed(outer *Frame, sender codec.Role) {
	f := p.describeRelayed(outer, outer.Payload, sender, droppable)
	for _, r := range p.Frames {
		r.Strayed(outer.Sender, f)
	}
}

func (p *Pool) describeRelayed(outer *Frame, relayed []byte, sender codec.Role, how handling) *model.Frame {
	f := &p.relayed
	f.At, f.Size, f.Digest = outer.At, outer.Size-codec.HeaderSize-int64(len(outer.Payload)-len(relayed)), outer.Digest
	f.Sender, f.Sight = sender, model.Due
	if len(relayed) >= codec.HeaderSize {
		f.Header = [codec.HeaderSize]byte(relayed)
	} else {
		clear(f.Header[copy(f.Header[:], relayed):])
	}
	switch {
	case outer.Unsized:
		f.Sight = model.Unsized
	case how != forwarded || outer.Doubtful:
		f.Sight = model.Optional
	}
	return f
}

// lose records that inner frames from one party may have gone by unseen.
func (t *Tunnel) lose(sender codec.Role) {
	t.scopes().tracker.Losses.Add(sender)
	if t.End.Side != model.Runner {
		for _, r := range t.pool.Frames {
			r.FramesLost(t.End, sender)
		}
	}
}

// TunnelOf returns the tunnel that an end stands for, settled or not.
func TunnelOf(e *model.TunnelEnd) *Tunnel { return e.Writer.(*Tunnel) }
