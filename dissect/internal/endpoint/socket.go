package endpoint

import (
	"iter"
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/violation"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// Limit names something that was too large to follow.
type Limit uint8

// The limits.
const (
	TooManyScopes Limit = iota
	TooManyAccepted
	TooManyRelayed
	ListShortened
	RequestTooLarge
	ErrorTooLarge
	ErrorTooDeep
)

// Observer learns what happens on a Socket other than at a frame's own hands.
type Observer interface {
	// ScopeEnded comes as soon as a scope is over on its socket. A violation that the end itself shows comes with it.
	ScopeEnded(x *Exchange, v *Violation)
	// ScopeSettled comes once nothing more will be learned about it.
	ScopeSettled(x *Exchange)
	// SocketSettled comes after Close, and after the last ScopeSettled.
	SocketSettled()
	// CallDropped and AcceptedDropped give what no longer fits in a capped list.
	CallDropped(t *Tunnel, call *Call)
	AcceptedDropped(x *Accepted)
	LimitReached(limit Limit, at reassembly.Position)
}

// Pool is what the sockets of one capture share.
type Pool struct {
	Readers
	MaxCalls   int // listed per tunnel, and accepted connections per accept scope
	MaxMessage int
	// ErrorBodies keeps the bodies of refusals, which may echo credentials.
	ErrorBodies bool
	// Connects counts the connect scopes so far, and OpenConnects those that have not ended.
	Connects     uint64
	OpenConnects int

	memory     *budget.Ledger
	scopes     scope.Pool[slot]
	modes      modeDigests
	layouts    map[netip.AddrPort]codec.Layout // by provider
	spareCalls fifo.Spares[Call]
	inner      Frame       // the relayed frame being checked
	relayed    model.Frame // the same, as the readers get it

	endSlots, workSlots model.Slots
	requests            model.Table[*Exchange] // by the slot of their Work
}

// LimitScopes bounds the open scopes, calls and accepted connections of all sockets together, by number and by size.
func (p *Pool) LimitScopes(limit int, memory *budget.Ledger) {
	p.memory, p.scopes = memory, scope.NewPool[slot](limit, memory)
}

// Socket follows the scopes of one connection.
type Socket struct {
	model.Conn
	Naming
	conversation

	observer     Observer
	latestAccept *model.AcceptScope
	unsettled    linked.List[Exchange]
	holds        int // the open socket itself, each unsettled exchange, and each tunnel end without one
}

// Init prepares the zero Socket.
func (k *Socket) Init(pool *Pool, observer Observer) {
	k.pool, k.observer, k.holds, k.Losses = pool, observer, 1, &k.tracker.Losses
	k.tracker.Init(k, &pool.scopes)
	k.tracker.Retained = exchangeCost + connectCost + pool.EndCost
}

// Unread describes a frame by its header alone.
func (k *Socket) Unread(f *Frame) Step {
	s := Step{At: f.At, Sender: f.Sender, Type: f.Type, Withheld: k.withholds(f)}
	if f.Size < codec.HeaderSize {
		s.Meaning = TooShort
	}
	return s
}

// TakeUnplaced judges a frame as far as is possible without knowing its sender's role.
func (k *Socket) TakeUnplaced(f *Frame, r *Result) {
	r.Step = k.Unread(f)
	switch {
	case f.Size < codec.HeaderSize:
		b := f.Violation(violation.ShortFrame)
		b.Bytes = f.Size
		r.add(b, nil)
	case f.Type == codec.Credit && !f.Doubtful:
		r.Novelty = CreditFrame
	case f.Type > codec.Credit:
		r.add(f.Violation(violation.UnknownType), nil)
	case f.Type == codec.Auth && !f.Greeting:
		r.add(f.Violation(violation.LateAuth), nil)
	}
}

// Take follows a frame whose sender's role is known.
func (k *Socket) Take(f *Frame, r *Result) {
	k.NoteFrame(f.Sender, f.At.Time)
	if s := k.steadyConnect(f); s != nil {
		x := s.Data.exchange
		x.Connect.carry(f, f.Payload[1:], codec.Server, violation.NoDowngrade, forwarded, r)
		k.tracker.ServerFrame(s, &f.Frame)
		r.At, r.Sender, r.Type, r.Exchange = f.At, f.Sender, f.Type, x
		k.record(r, f)
		return
	}
	if f.Size < codec.HeaderSize || f.Type == codec.Auth || f.Type >= codec.Credit || !f.Type.AllowedFrom(f.Sender) {
		k.TakeUnplaced(f, r)
		if f.Type < codec.Credit && !f.Type.AllowedFrom(f.Sender) {
			r.add(f.Violation(violation.WrongSender), nil)
		}
		return
	}
	if f.Type == codec.Request {
		k.late.close(f.Scope, scope.Unknown, reassembly.Position{})
	}
	s := k.take(f, r)
	r.At, r.Sender, r.Type = f.At, f.Sender, f.Type
	if s != nil {
		r.Exchange = s.Data.exchange
		if r.Reply != 0 && r.Tunnel == nil {
			r.Tag = s.Tag
		}
	} else if f.Sender == codec.Client && f.Type == codec.ChannelResponse {
		k.Strays++
	}
	switch {
	case r.Meaning == Asked:
		k.learnFromRequest(s, f, r)
		if r.Exchange.Connect == nil {
			k.askRequest(s, f)
			k.readSubject(r.Exchange, f)
		}
	case r.Meaning == Plain && k.Losses.AnySince(timeline.Mark{}) && k.mayJoinLate(f):
		r.LateChannel = k.takeLate(f)
	}
	r.Withheld = k.withholds(f)
	if (f.Type == codec.Finish || f.Type == codec.ChannelFinish) && f.Size > codec.HeaderSize && !k.rejected(r) {
		b := f.Violation(violation.BytesAfterFinish)
		b.Bytes = f.Size - codec.HeaderSize
		r.add(b, r.Exchange)
	}
	k.record(r, f)
}

// steadyConnect returns the scope of the commonest frame: one that the provider relays on a connect whose state is sure,
// and stays as it is. No rule of the socket's can apply to that. For any other frame it returns nil.
func (k *Socket) steadyConnect(f *Frame) *tracked {
	if f.Type != codec.Response || f.Sender != codec.Server || len(f.Payload) == 0 || codec.ResponseTag(f.Payload[0]) != codec.Relayed {
		return nil
	}
	s := k.tracker.Find(f.Scope)
	if s == nil || s.Phase == scope.Finished || s.Origin != scope.Requested {
		return nil
	}
	if c := s.Data.exchange.Connect; c == nil || c.state != streaming || c.downgrade(s) != violation.NoDowngrade {
		return nil
	}
	return s
}

// rejected reports whether the frame had no place on any scope.
func (k *Socket) rejected(r *Result) bool {
	return len(r.Violations) > 0 && r.Violations[0].Exchange == r.Exchange
}

// record gives each violation the frames that led to it, and then adds this frame to its trail.
func (k *Socket) record(r *Result, f *Frame) {
	if r.Violations != nil {
		r.addContexts(f)
	}
	switch {
	case r.Tunnel != nil:
		r.Tunnel.Trail.add(&r.Step)
	case r.Exchange != nil:
		r.Exchange.Trail.add(&r.Step)
	}
}

func (r *Result) addContexts(f *Frame) {
	for i := range r.Violations {
		v := &r.Violations[i]
		switch {
		case v.Tunnel != nil:
			v.Exchange, v.Context = v.Tunnel.Exchange, v.Tunnel.Trail.Context()
		case v.Exchange != nil:
			v.Context = v.Exchange.Trail.Context()
		}
		if v.Exchange != nil && v.Exchange.Connect != nil && r.Meaning == Plain {
			r.Meaning = responseMeaning(f)
		}
	}
}

// ScopeOpened implements scope.Owner.
func (k *Socket) ScopeOpened(s *tracked) {
	x := &Exchange{Socket: k, open: &s.State, holds: 1}
	k.unsettled.Push(&x.link, x)
	s.Data = slot{grammar: call{}, exchange: x}
	x.charge(exchangeCost)
	k.holds++
}

// ScopeEnded implements scope.Owner.
func (k *Socket) ScopeEnded(s *tracked, outcome scope.Outcome) {
	if outcome == scope.Closed && s.Responses == 0 {
		outcome = scope.Unserved
		if s.Origin != scope.Requested || k.Losses.Since(s.Opening, codec.Server) {
			outcome = scope.Unknown
		}
	}
	k.endWork(s, outcome)
	x := s.Data.exchange
	x.standing, x.work = s.Data.work.standing(), nil
	var v *Violation
	if x.Connect != nil {
		v = x.Connect.violationAtEnd(outcome)
	}
	x.Shown = k.shownBy(s, outcome)
	x.outcome = s.Data.grammar.ended(s, outcome)
	x.summary, x.open = s.Summary, nil
	k.late.close(s.Number, outcome, s.Finish)
	if x.AcceptScope != nil {
		k.endAcceptScope(x.AcceptScope)
	}
	k.observer.ScopeEnded(x, v)
	x.release()
}

// TooManyScopes implements scope.Owner.
func (k *Socket) TooManyScopes(at reassembly.Position) { k.observer.LimitReached(TooManyScopes, at) }

// LimitReached passes on a limit that the Auditor has reached on one of the socket's tunnels.
func (k *Socket) LimitReached(limit Limit, at reassembly.Position) {
	k.observer.LimitReached(limit, at)
}

// Abandon ends every scope as unknown, because what follows cannot be read.
func (k *Socket) Abandon() { k.endScopes(scope.Unknown) }

// Close ends every scope with the connection, once End has been set.
func (k *Socket) Close() {
	switch k.End.Cause {
	case reassembly.CaptureEnded:
		k.endScopes(scope.Open)
	case reassembly.Expired, reassembly.Evicted:
		k.endScopes(scope.Unknown)
	default:
		k.endScopes(scope.Cut)
	}
	k.release()
}

func (k *Socket) endScopes(outcome scope.Outcome) {
	k.tracker.Close(outcome)
	k.late.closeAll(outcome)
}

func (k *Socket) release() {
	k.holds--
	if k.holds == 0 {
		k.observer.SocketSettled()
	}
}

// Unsettled lists the exchanges that have not been reported, oldest first.
func (k *Socket) Unsettled() iter.Seq[*Exchange] { return k.unsettled.Oldest }

// Observer returns the one that Init was given.
func (k *Socket) Observer() Observer { return k.observer }

// AnyOpen reports whether a scope is open.
func (k *Socket) AnyOpen() bool {
	for range k.tracker.Open() {
		return true
	}
	return len(k.late) > 0
}

// HasScope reports whether a scope is open or lately finished.
func (k *Socket) HasScope(number uint32) bool { return k.tracker.Find(number) != nil }

// Untouched reports whether no frame has opened a scope, and nothing was lost.
func (k *Socket) Untouched() bool { return k.tracker.Empty() }

// AnswersFreshRequest reports whether a server's frame, or the frame that it relays, is the first answer to a request
// that came after the frame with the given serial.
func (k *Socket) AnswersFreshRequest(f codec.Frame, after uint64) bool {
	if k.tracker.AwaitsFirstAnswer(f.Scope, after) {
		return true
	}
	s := k.tracker.Find(f.Scope)
	inner, relays := f.Relayed()
	return relays && s != nil && s.Data.exchange.Connect != nil && s.Data.exchange.Connect.scopes().tracker.AwaitsFirstAnswer(inner.Scope, after)
}

// Needs says what Take will need of a frame, given its first bytes.
func (k *Socket) Needs(f *codec.Frame) stream.Need {
	opensJSON := func(at int) bool {
		return len(f.Payload) > at && (f.Payload[at] == '{' || f.Payload[at] == ' ' || f.Payload[at] >= '\t' && f.Payload[at] <= '\r')
	}
	switch {
	case f.Type == codec.ChannelResponse, f.Type == codec.Response && scope.TagOf(f.Payload) == scope.Tag{Byte: byte(codec.Relayed), Known: true}:
		if k.compares(k.tracker.Find(f.Scope)) {
			return stream.NeedsDigest
		}
	case f.Type == codec.Response:
		switch s := k.tracker.Find(f.Scope); {
		case s != nil && s.Data.exchange.Connect != nil:
			return stream.NeedsAll
		case s != nil && s.Responses > 0 && s.Phase != scope.Finished:
		case opensJSON(1) && codec.ResponseTag(f.Payload[0]) == codec.Refused:
			return stream.NeedsAll // Its kind may show the scope to be a connect or an accept.
		default:
			return stream.NeedsStart
		}
	case f.Type == codec.Request && opensJSON(1), f.Type == codec.ChannelRequest && opensJSON(0):
		return stream.NeedsAll
	case f.Type == codec.Request && k.ownRow(scope.TagOf(f.Payload)).Is(codec.NamesFirst):
		return stream.NeedsStart
	}
	return stream.NeedsNothing
}

// compares reports whether the frames that a scope relays may be compared with another socket's.
func (k *Socket) compares(s *tracked) bool {
	if s == nil {
		return true
	}
	x := s.Data.exchange
	if x.Connect != nil {
		return k.pool.Digests.WantsDigests(x.Connect.End)
	}
	return x.Accept != nil || x.clues.request == unread
}
