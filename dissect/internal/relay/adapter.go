package relay

import (
	"maps"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// This file is the package's face to the model. The other files keep an End of their own for each model.TunnelEnd.

// Observer takes an Auditor's results. What it is given is lent for the call.
type Observer interface {
	Difference(d *Difference)
	Irregularity(i *Irregularity)
	// Paired reports a certain pairing, once for each channel if the acceptor's end was joined late.
	Paired(connect, accepted *model.TunnelEnd)
	// Unpaired takes that back.
	Unpaired(connect, accepted *model.TunnelEnd)
	// Passed reports a frame that left the provider as it had entered, on a comparable clock.
	Passed(p *Passage)
	LimitReached(limit Limit, e *model.TunnelEnd, at reassembly.Position)
	// Settled comes once for each end, after EndClosed. It is the last moment to ask for the end's Report or Peer.
	Settled(e *model.TunnelEnd)
}

// Difference is something that left the provider otherwise than it entered.
type Difference struct {
	Kind                Mismatch
	Connector, Acceptor *model.TunnelEnd
	Sender              codec.Role // within the tunnel
	Entered, Left       *Frame     // one of them may be nil
	Overtaker           *Frame     // a later frame, as it left
	FirstLeft           reassembly.Position
	// Source is where a Crossed frame entered. It may have no Writer. SourceReport is what is known of it.
	Source       *model.TunnelEnd
	SourceReport Report
	// Among counts the tunnels that cannot be told apart, if the difference may be in any of them.
	Among int
	// Unproven says that the two ends may not be one tunnel after all.
	Unproven bool
	// EntryUnsure says that the capture of the entry's socket may end just before the frame entered.
	EntryUnsure bool
}

// Irregularity is an answer that was not due.
type Irregularity struct {
	Kind    IrregularityKind
	Connect *model.TunnelEnd
	At      reassembly.Position // the answer
	Accept  *model.AcceptScope
	Against reassembly.Position // the packet on the acceptor's socket that speaks against it, if there is one
}

// Passage is one frame's way through the provider.
type Passage struct {
	Connector, Acceptor *model.TunnelEnd
	Sender              codec.Role // within the tunnel
	Header              [codec.HeaderSize]byte
	Entered, Left       reassembly.Position
	// Blocked is for the Observer to set: the part of the way that was spent behind a full socket.
	Blocked time.Duration
}

// The model's types.
type (
	Side   = model.Side
	Answer = model.Answer
	Cause  = model.Cause
	Name   = model.Name
	Sight  = model.Sight
)

// The model's constants.
const (
	Connector                = model.Connector
	Acceptor                 = model.Acceptor
	Unanswered               = model.Unanswered
	Connected                = model.Connected
	Denied                   = model.Denied
	Missing                  = model.Missing
	OtherError               = model.OtherError
	Due                      = model.Due
	Optional                 = model.Optional
	Unsized                  = model.Unsized
	NoCause                  = model.NoCause
	ConnectorHungUp          = model.ConnectorHungUp
	AcceptorHungUp           = model.AcceptorHungUp
	AcceptorDeclined         = model.AcceptorDeclined
	AcceptorHungUpOrDeclined = model.AcceptorHungUpOrDeclined
	AcceptorStopped          = model.AcceptorStopped
	AcceptScopeFinished      = model.AcceptScopeFinished
	AcceptSocketEnded        = model.AcceptSocketEnded
	HalfFinished             = model.HalfFinished
)

// adapter finds the Auditor's own objects from the model's.
type adapter struct {
	ends        model.Table[*End] // until they are settled
	accepts     map[*model.AcceptScope]*AcceptScope
	acceptors   map[*model.Conn]*Socket
	socketsKept int // by the last purge of acceptors
}

// New returns an Auditor that reports to an Observer.
func New(t *timeline.Timeline, observer Observer, options Options) *Auditor {
	a := &Auditor{options: options, timeline: t, clock: &t.Clock, groups: map[uint64]*group{}, roster: roster{memory: options.Memory}}
	a.accepts, a.acceptors = map[*model.AcceptScope]*AcceptScope{}, map[*model.Conn]*Socket{}
	a.observer = &translator{a: a, to: observer}
	return a
}

// slack returns by how much the difference between two packets' times may be wrong, if they can be compared at all.
func (a *Auditor) slack(x, y reassembly.Position) (slack int64, related bool) {
	return a.timeline.Slack(timeline.Stamp{Position: x}, timeline.Stamp{Position: y})
}

// end returns nil once the end is settled.
func (a *Auditor) end(e *model.TunnelEnd) *End {
	if own := *a.ends.At(e.Slot); own != nil && own.model == e {
		return own
	}
	return nil
}

// inModel makes a stand-in if the End has let go of the model's.
func (e *End) inModel() *model.TunnelEnd {
	if e.model != nil {
		return e.model
	}
	m := &model.TunnelEnd{Conn: e.Socket.Conn, Scope: e.Scope, Side: e.side, Start: model.Start(e.start), ID: e.ID, Asks: e.daemon, Over: true}
	if e.accept != nil {
		m.Accept = e.accept.AcceptScope
	}
	return m
}

// AcceptScopeOpened implements model.TunnelEvents, like the methods down to FramesLost.
func (a *Auditor) AcceptScopeOpened(s *model.AcceptScope) {
	if len(a.acceptors) > 2*a.socketsKept {
		maps.DeleteFunc(a.acceptors, func(c *model.Conn, _ *Socket) bool { return c.End != nil })
		a.socketsKept = len(a.acceptors)
	}
	if a.acceptors[s.Conn] == nil {
		a.acceptors[s.Conn] = &Socket{Conn: s.Conn}
	}
	a.sawSide[Acceptor], a.accepts[s] = true, &AcceptScope{s, a.acceptors[s.Conn], a}
}

func (a *Auditor) AcceptScopeNamed(s *model.AcceptScope) { a.roster.add(a.accepts[s]) }

func (a *Auditor) AcceptScopeEnded(s *model.AcceptScope) {
	delete(a.accepts, s)
	if s.Conn.End != nil {
		delete(a.acceptors, s.Conn)
	}
}

func (a *Auditor) EndOpened(e *model.TunnelEnd) {
	var own *End
	r := Request{Scope: e.Scope, ID: e.ID, Daemon: e.Asks, Caller: e.Caller, Address: e.Address, Mode: e.Mode, At: e.Asked}
	switch {
	case e.Start == model.JoinedLate:
		own = a.JoinConnect(e, &Socket{Conn: e.Conn}, e.Scope, e.Asked)
	case e.Start == model.OneChannel:
		own = a.accepts[e.Accept].JoinChannel(e, e.Channel, e.Asked)
	case e.Side == Connector:
		own = a.Connect(e, &Socket{Conn: e.Conn}, r)
	default:
		own = a.accepts[e.Accept].Announce(e, r)
	}
	*a.ends.At(e.Slot) = own
}

func (a *Auditor) EndAnswered(e *model.TunnelEnd) { a.end(e).Answered(e.Answer, e.Answered) }

func (a *Auditor) EndEnding(e *model.TunnelEnd, cause model.Cause, at reassembly.Position) {
	a.end(e).Begin(cause, at)
}

func (a *Auditor) EndClosed(e *model.TunnelEnd) { a.end(e).Close(e.Outcome, e.Finished) }

func (a *Auditor) Relayed(e *model.TunnelEnd, f *model.Frame) {
	if own := (Frame{f.At, f.Size, f.Header}); e == nil {
		a.MayHaveLeft(f.Sender, own, f.Digest)
	} else {
		a.end(e).Log(f.Sender, own, f.Digest, f.Sight)
	}
}

func (a *Auditor) FramesLost(e *model.TunnelEnd, sender codec.Role) { a.end(e).Lose(sender) }

// Peer implements model.Pairings, like Undelivered.
func (a *Auditor) Peer(e *model.TunnelEnd, sender codec.Role) *model.TunnelEnd {
	own := a.end(e)
	if own == nil || own.Peer() == nil || !e.Carries(sender) {
		return nil
	}
	peer := own.Peer()
	if !peer.Carries(sender) {
		peer = own.pair.acceptors()[sender]
	}
	if !peer.Carries(sender) {
		return nil
	}
	return peer.model
}

func (a *Auditor) Undelivered(e *model.TunnelEnd) (entered reassembly.Position, ok bool) {
	own := a.end(e)
	if own == nil {
		return entered, false
	}
	f, ok := own.Undelivered()
	return f.At, ok
}

// Report says what is known of an end that is not settled. It changes nothing.
func (a *Auditor) Report(e *model.TunnelEnd) Report { return a.end(e).Report() }

// WantsDigests reports whether an open end's next frames will be compared.
func (a *Auditor) WantsDigests(e *model.TunnelEnd) bool {
	own := a.end(e)
	return own != nil && own.WantsDigests()
}

// PeerInSight reports whether the capture may have the socket where the frames that leave at an open end entered.
func (a *Auditor) PeerInSight(e *model.TunnelEnd) bool { return a.end(e).PeerInSight() }

// CheckEntry finds out whether the frame that has just left the provider at an end was also followed where it entered.
// The answer comes before Settled.
func (a *Auditor) CheckEntry(e *model.TunnelEnd, sender codec.Role, answer func(seenEntering bool)) {
	a.end(e).CheckEntry(sender, answer)
}

// translator puts results in the model's terms.
type translator struct {
	a       *Auditor
	to      Observer
	passage Passage
}

func (t *translator) Difference(d *endDifference) {
	m := &Difference{
		Kind: d.Kind, Connector: d.Connector.model, Acceptor: d.Acceptor.model, Sender: d.Sender, Entered: d.Entered, Left: d.Left,
		Overtaker: d.Overtaker, FirstLeft: d.FirstLeft, Among: d.Among, Unproven: d.Unproven, EntryUnsure: d.EntryUnsure,
	}
	if d.Source != nil {
		m.Source, m.SourceReport = d.Source.inModel(), d.Source.Report()
	}
	t.to.Difference(m)
}

func (t *translator) Irregularity(i *endIrregularity) {
	t.to.Irregularity(&Irregularity{i.Kind, i.Connect.model, i.At, i.Accept.AcceptScope, i.Against})
}

func (t *translator) Paired(connect, accepted *End) { t.to.Paired(connect.model, accepted.model) }
func (t *translator) Unpaired(connect *End) {
	t.to.Unpaired(connect.model, connect.pair.acceptor.model)
}

func (t *translator) Passed(p *endPassage) {
	t.passage = Passage{p.Connector.model, p.Acceptor.model, p.Sender, p.Header, p.Entered, p.Left, p.Blocked}
	t.to.Passed(&t.passage)
	p.Blocked = t.passage.Blocked
}

func (t *translator) LimitReached(limit Limit, e *End, at reassembly.Position) {
	t.to.LimitReached(limit, e.model, at)
}

func (t *translator) Settled(e *End) {
	slot := e.model.Slot
	t.to.Settled(e.model)
	*t.a.ends.At(slot) = nil
}
