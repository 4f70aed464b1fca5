package endpoint

import (
	"cmp"
	"errors"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/violation"
	"dvsniff/reassembly"
)

// handling says how much is expected of a relayed frame.
type handling uint8

const (
	forwarded      handling = iota
	droppable               // the provider need not forward it
	premature               // nor has it a place in the tunnel's scopes
	maybePremature          // the frame that would make it an ordinary one may have been lost
)

// tunnelStage is how far a Tunnel has got.
type tunnelStage uint8

const (
	tunnelUnsettled tunnelStage = iota
	tunnelDropped               // the same, and it has left its accept scope's list
	tunnelSettled
)

// Tunnel is one socket's view of the connection inside a connect scope. The connector is its client and the acceptor
// its server, and the same tracker and grammars run in it as on a socket.
type Tunnel struct {
	Socket   *Socket
	Exchange *Exchange // nil while the server has sent nothing on a scope that was joined late
	Accepted *Accepted // on the acceptor's socket, if it was announced
	Trail    *Trail
	End      *model.TunnelEnd
	Traffic  [2]scope.Traffic // by inner sender
	// CallsOmitted counts the calls that have dropped out of Calls.
	CallsOmitted uint64
	// LateChannels is by inner sender. On the acceptor's socket it has the tunnel's own one, and on the connector's
	// those that it is paired with.
	LateChannels [2]LateChannel

	pool      *Pool
	inner     *conversation // nil until it is needed, which for a refused connect is never
	synced    timeline.Mark // the socket's losses, as far as they have been passed on to the tracker
	calls     fifo.Queue[Call]
	lateCalls *lateCalls // nil unless it was joined late
	stage     tunnelStage
	holds     uint8 // one until the end is settled, and one while its close is being told
	// What is in the ledger: places in the list of calls, and bytes.
	callRoom int32
	cost     int
}

// Call is what is kept of a scope in a tunnel.
type Call struct {
	scope.Summary
	model.Standing
	Finished bool
}

func (t *Tunnel) init(k *Socket, x *Exchange, trail *Trail, since timeline.Mark) {
	t.Socket, t.Trail, t.synced = k, trail, since
	t.pool, t.holds = k.pool, 1
	k.holds++
	t.belongTo(x)
}

// scopes returns the conversation inside.
func (t *Tunnel) scopes() *conversation {
	if t.inner == nil {
		t.beginConversation()
	}
	return t.inner
}

func (t *Tunnel) beginConversation() {
	t.inner = &conversation{pool: t.pool, place: inTunnel}
	t.inner.tracker.Init(t, &t.pool.scopes)
}

func (t *Tunnel) belongTo(x *Exchange) {
	if t.Exchange == nil && x != nil {
		t.Exchange = x
		x.holds++
	}
}

// Settle implements model.Writer.
func (t *Tunnel) Settle() {
	t.holds--
	if t.holds == 0 {
		for _, r := range t.pool.Settled {
			r.EndSettled(t.End)
		}
		t.pool.endSlots.Free(t.End.Slot)
		t.release()
	}
}

// release lets the tunnel's scope and socket be reported.
func (t *Tunnel) release() {
	if t.stage == tunnelDropped {
		t.Socket.observer.AcceptedDropped(t.Accepted)
		t.Accepted.forget()
	}
	t.charge(-t.cost)
	t.stage = tunnelSettled
	if t.Exchange != nil {
		t.Exchange.release()
	}
	t.Socket.release()
}

// inheritLosses passes on the socket's losses. Doing so on use keeps a gap from costing time for every open tunnel.
func (t *Tunnel) inheritLosses() {
	if t.Socket.Losses.AnySince(t.synced) {
		t.passOnLosses()
	}
}

func (t *Tunnel) passOnLosses() {
	losses := t.Socket.Losses
	entering := codec.Server
	if t.End.Side == model.Connector {
		entering = codec.Client
	}
	if losses.Since(t.synced, codec.Client) {
		t.scopes().tracker.Losses.Add(entering)
	}
	if losses.Since(t.synced, codec.Server) {
		t.scopes().tracker.Losses.Add(entering.Peer())
	}
	t.synced = losses.Mark()
}

// carry takes the inner frame that an outer one relays, and reports whether it is well formed. The downgrade says why
// the outer scope may not be a tunnel after all.
func (t *Tunnel) carry(outer *Frame, relayed []byte, sender codec.Role, downgrade violation.Downgrade, how handling, r *Result) (wellFormed bool) {
	t.inheritLosses()
	size := t.pool.tellRelayed(t.End, outer, relayed, sender, how)
	t.Traffic[sender].Add(size)

	scopes, f := t.scopes(), &t.pool.inner
	err := f.DecodeInner(relayed, sender)
	f.At, f.Size, f.Serial, f.Sender, f.Doubtful = outer.At, size, outer.Serial, sender, outer.Doubtful
	if t.lateCalls != nil && err == nil && sender == codec.Server {
		t.lateCalls.answer(&f.Frame.Frame, size, outer.At, nil)
	}
	meaning := Relayed
	switch {
	case err != nil:
		r.add(malformed(f, err, downgrade), nil)
		if errors.Is(err, codec.ErrShort) {
			meaning = RelayedJunk
		}
	case f.Type == codec.Credit:
		if !f.Doubtful {
			r.Novelty = CreditFrame
		}
	case how == premature:
	case how == maybePremature:
		scopes.tracker.Losses.Add(sender)
	default:
		s := scopes.take(f, r)
		if f.Type == codec.Request {
			r.Tag = scope.TagOf(f.Payload)
			if r.Meaning == Asked && !f.Doubtful {
				s.Data.work.Work = t.newCall(outer, &f.Frame.Frame)
				t.pool.tellAsked(&s.Data.work, nil)
			}
		} else if s != nil && r.Violations == nil {
			r.Tag = s.Tag
		}
	}
	r.Meaning, r.InnerType, r.InnerScope, r.Tunnel = meaning, f.Type, f.Scope, t
	r.InnerWithheld = scopes.withholds(f)
	for i := range r.Violations {
		r.Violations[i].Tunnel = t
	}
	f.Payload = nil
	return err == nil && f.Type != codec.Credit
}

func malformed(f *Frame, err error, downgrade violation.Downgrade) *violation.Violation {
	b := f.Violation(violation.InnerWrongSender)
	switch {
	case errors.Is(err, codec.ErrShort):
		b.Kind = violation.InnerShort
	case errors.Is(err, codec.ErrInnerAuth):
		b.Kind = violation.InnerAuth
	case f.Type > codec.Credit:
		b.Kind = violation.InnerUnknownType
	}
	b.Bytes, b.Downgrade = f.Size, downgrade
	return b
}

// ScopeOpened implements scope.Owner.
func (t *Tunnel) ScopeOpened(s *tracked) { s.Data.grammar = call{} }

// ScopeEnded implements scope.Owner.
func (t *Tunnel) ScopeEnded(s *tracked, outcome scope.Outcome) {
	k := t.Socket
	s.Data.work.GivenUp = outcome == scope.Unknown
	t.inner.endWork(s, outcome)
	k.pool.spareCalls.Provide(&t.calls)
	t.calls.Push(Call{s.Summary, s.Data.work.standing(), s.Data.grammar.ended(s, outcome) == scope.Closed})
	limit := k.listLimit(t.calls.Len(), &s.Last)
	for t.calls.Len() > limit {
		t.CallsOmitted++
		k.observer.CallDropped(t, &t.calls.All()[0])
		t.calls.Pop()
	}
	if limit < k.pool.MaxCalls {
		t.calls.Shrink()
	}
	t.countCalls()
}

// TooManyScopes implements scope.Owner.
func (t *Tunnel) TooManyScopes(at reassembly.Position) { t.Socket.TooManyScopes(at) }

func (t *Tunnel) close(outcome scope.Outcome, finish reassembly.Position) {
	t.inheritLosses()
	t.End.Outcome, t.End.Finished = outcome, finish
	t.endLateCalls()
	if t.inner != nil {
		t.inner.tracker.Close(scope.Cut)
	}
	t.closeEnd()
}

// Calls lists the latest calls, those in flight included, in the order of their requests. The list is lent until the next frame.
func (t *Tunnel) Calls() []Call {
	if t.inner == nil {
		return nil
	}
	calls := slices.Clip(t.calls.All())
	for s := range t.inner.tracker.Open() {
		calls = append(calls, Call{Summary: s.Summary, Standing: s.Data.work.standing()})
	}
	byRequest := func(a, b Call) int { return cmp.Compare(a.Serial, b.Serial) }
	if slices.IsSortedFunc(calls, byRequest) {
		return calls
	}
	return slices.SortedFunc(slices.Values(calls), byRequest)
}
