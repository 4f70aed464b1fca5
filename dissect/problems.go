package dissect

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
)

// maxChain bounds the victims that a problem tells of.
const maxChain = 8

// Problems returns the problems so far: causes before their victims, and otherwise oldest first. It changes nothing,
// and after Close it gives the final list.
func (d *Dissector) Problems() []*Problem {
	problems := []*Problem{}
	for _, p := range d.diagnosis.Problems() {
		if !d.ignores(p.Kinds) {
			problems = append(problems, d.problem(&p))
		}
	}
	return problems
}

// ignores reports whether a problem is left out, given its kind and those of its causes.
func (d *Dissector) ignores(kinds []diagnose.Kind) bool {
	return slices.ContainsFunc(kinds, func(kind diagnose.Kind) bool { return slices.Contains(d.options.IgnoreProblems, ProblemKind(kind)) })
}

func (d *Dissector) ignoredProblems() (count uint64) {
	if len(d.options.IgnoreProblems) == 0 {
		return 0
	}
	for kinds := range d.diagnosis.ListedKinds {
		if d.ignores(kinds) {
			count++
		}
	}
	return count
}

func scopeKey(x *endpoint.Exchange) diagnose.ScopeKey {
	if x.Connect != nil {
		return diagnose.ScopeKey{Connect: x.Connect.End}
	}
	return diagnose.ScopeKey{Number: x.Summary().Number, Asked: x.Summary().First}
}

// problemIDs returns the IDs under which a report lists the problems that a scope counts towards.
func (c *conn) problemIDs(x *endpoint.Exchange) []int {
	if len(c.d.options.IgnoreProblems) == 0 {
		return c.diagnosis.Problems(scopeKey(x), nil)
	}
	return c.diagnosis.Problems(scopeKey(x), c.d.ignores)
}

// Gauges returns what stands open now.
func (d *Dissector) Gauges() Gauges {
	g := Gauges{AcceptorsUp: d.diagnosis.Unnamed(), AcceptorsDown: d.diagnosis.UnnamedDown()}
	for _, s := range d.diagnosis.Daemons() {
		g.Daemons = append(g.Daemons, DaemonGauges{s.Name, acceptorState(&s), s.Pending, s.OldestWait})
		g.PendingConnects += s.Pending
		g.OldestWait = max(g.OldestWait, s.OldestWait)
		if s.Up {
			g.AcceptorsUp++
		} else if s.Down {
			g.AcceptorsDown++
		}
	}
	return g
}

func acceptorState(s *diagnose.Status) AcceptorState {
	switch {
	case s.Up:
		return AcceptorUp
	case s.Down:
		return AcceptorDown
	}
	return AcceptorUnseen
}

// Availability returns each daemon's record so far, by name.
func (d *Dissector) Availability() []Availability {
	all := []Availability{}
	for _, s := range d.diagnosis.Daemons() {
		a := Availability{
			Daemon: s.Name, State: acceptorState(&s), Reconnects: s.Returns, Down: MillisOf(s.Away), Connects: s.Connects, Refused: s.Refused,
			Outages: []Outage{}, OutagesOmitted: s.OutageCount - uint64(len(s.Outages)),
		}
		for _, o := range s.Outages {
			until := o.Until
			if until == 0 {
				until = d.timeline.Present()
			}
			a.Outages = append(a.Outages, Outage{Time(o.From.Time), elapsed(o.From.Time, until), o.Until == 0})
		}
		all = append(all, a)
	}
	return all
}

func (d *Dissector) problem(p *diagnose.Problem) *Problem {
	r := &Problem{
		ID: p.ID, Kind: ProblemKind(p.Kind), OwedBy: Party(p.Party), Daemon: p.Daemon, Count: p.Count, Ongoing: p.Ongoing, State: problemStates[p.State],
		Since: Time(p.Since), Until: Time(p.Until), Worst: MillisOf(p.Worst), CausedBy: p.CausedBy, Examples: []Example{},
	}
	if f := &p.Facts; f.Total > 0 {
		r.Total, r.Endpoint = f.Total, f.Endpoint
		if f.Caller.IsValid() {
			r.Address = f.Caller.String()
		}
		if f.Listener.IsValid() {
			r.Listener = diagnose.ListenerName(f.Listener)
		}
	}
	r.Message, r.Next = d.wordProblem(p)
	if p.CausedBy != 0 {
		r.Message, r.Next = d.wordVictim(p), wordSeeCause(p.CausedBy)
	}
	for i := range p.Victims {
		if victim := &p.Victims[i]; len(r.Chain) < maxChain && !d.ignores(victim.Kinds) {
			r.Chain = append(r.Chain, d.wordVictim(victim))
		}
	}
	var filters []string
	for i := range p.Examples {
		x := &p.Examples[i]
		r.Examples = append(r.Examples, d.example(p, x))
		for _, s := range [...]*diagnose.Socket{x.Socket, x.Peer} {
			if f := socketFilter(s); f != "" && !slices.Contains(filters, f) {
				filters = append(filters, f)
			}
		}
	}
	r.Filter = strings.Join(filters, ") || (")
	if len(filters) > 1 {
		r.Filter = "(" + r.Filter + ")"
	}
	d.addHistory(r, p)
	return r
}

func socketFilter(s *diagnose.Socket) string {
	if s == nil {
		return ""
	}
	if s.Wire != nil {
		return s.Wire.Filter()
	}
	family := "ip"
	if s.Listener().Addr().Is6() {
		family = "ipv6"
	}
	return fmt.Sprintf("%s.addr == %s && tcp.port == %d", family, s.Listener().Addr(), s.Listener().Port())
}

func (d *Dissector) example(p *diagnose.Problem, x *diagnose.Example) Example {
	r := Example{
		Dialer: x.Socket.Endpoints[x.Socket.Dialer].String(), Listener: x.Socket.Listener().String(), Socket: x.Socket.ID, Attempts: x.Socket.Attempts,
		Time: d.time(x.At), Waited: MillisOf(x.Waited), InputIndex: x.At.Input, InputPacket: x.At.Packet,
	}
	r.Input, r.Packet = d.locate(x.At)
	if wire := x.Socket.Wire; wire != nil {
		if r.Legs = wire.Legs(); wire.Diverge() {
			r.Connection = x.Socket.ID
		}
	}
	if x.Peer != nil && x.Peer != x.Socket {
		r.PeerConnection = x.Peer.ID
	}
	if x.Detail != nil {
		r.Scope, r.InnerScope, r.Context = new(x.Detail.Scope), x.Detail.InnerScope, d.context(x.Detail)
	}
	if missing, ok := awaited[p.Kind]; ok {
		switch {
		case p.Facts.Answered && p.Kind == diagnose.ConnectUnanswered:
			missing.What = sayFramesChannel
		case p.Kind == diagnose.ListenerDown:
			missing.What = awaitedOfDials(p)
		case missing.From == "":
			missing.From, missing.To = Party(p.Party), Party(p.Facts.Party)
		case x.Detail != nil && (p.Kind == diagnose.RelayStalled || p.Party == diagnose.FarSide):
			missing.From, missing.To = Provider, Party(x.Detail.To)
		}
		r.Missing = &missing
	}
	return r
}

// context lists the frames that led to an example.
func (d *Dissector) context(detail *diagnose.Detail) []Step {
	near, far, like := &detail.Near, &detail.Far, &detail.Like
	steps := d.steps(near.Socket, near.Context)
	switch {
	case far.Socket != nil:
		return mergeSteps(near.Context, far.Context, steps, d.steps(far.Socket, far.Context))
	case like.Socket != nil:
		step := endpoint.Step{At: like.At, Meaning: like.Meaning, Sender: codec.Client}
		if like.Meaning == endpoint.Announced {
			step.Sender = codec.Server
		}
		steps = append(steps, d.step(like.Socket, endpoint.Acceptor, &step))
		steps[len(steps)-1].What += sayOrItsTwin
	}
	return steps
}

// problemHost is the Dissector as the engine's Host.
type problemHost struct{ *Dissector }

func (d problemHost) Socket(c *model.Conn) *diagnose.Socket {
	return &d.unreported[c.ID].diagnosis.Socket
}

func (d problemHost) TunnelSocket(e *model.TunnelEnd) *diagnose.Socket {
	c := connOf(endpoint.TunnelOf(e).Socket)
	c.setProtocol(diagnose.ToProvider)
	return &c.diagnosis.Socket
}

func (problemHost) Trail(e *model.TunnelEnd) diagnose.Trail {
	t := endpoint.TunnelOf(e)
	return diagnose.Trail{Socket: t.Socket, Context: t.Trail.Context()}
}

// AnswersAtOnce takes a request with no body, where the layout is not known, for whichever endpoint has none.
func (d problemHost) AnswersAtOnce(request *model.Work) bool {
	x := d.endpoints.ExchangeOf(request)
	if request.Row != nil || x.Socket.Layout != codec.UnknownLayout {
		return request.Row.Is(codec.AtOnce)
	}
	atOnce := func(layout codec.Layout) bool {
		return codec.RowOf(codec.ProviderProtocol, layout, request.Tag.Byte).Is(codec.AtOnce)
	}
	if connOf(x.Socket).diagnosis.Protocol != diagnose.ToProvider {
		return false
	}
	if x.Summary().Traffic[codec.Client].Bytes == codec.HeaderSize+1 {
		return atOnce(codec.L18) || atOnce(codec.L23)
	}
	return atOnce(codec.L18) && atOnce(codec.L23)
}

func (d problemHost) RequestTrail(request *model.Work) diagnose.Trail {
	x := d.endpoints.ExchangeOf(request)
	return diagnose.Trail{Socket: x.Socket, Context: x.Trail.Context()}
}

func (d problemHost) Unfinished(connect *model.TunnelEnd) {
	t := endpoint.TunnelOf(connect)
	if v := t.Exchange.Connect.FinishOverdue(); v != nil {
		d.emitOn(v.Exchange, connOf(t.Socket).violationFinding(v, connect.Answered, v.Scope, Provider, false))
	}
}

func (d problemHost) Began(p diagnose.Problem) { d.tell(d.events.ProblemBegan, &p) }
func (d problemHost) Ended(p diagnose.Problem) { d.tell(d.events.ProblemEnded, &p) }

func (d problemHost) tell(event func(*Problem), p *diagnose.Problem) {
	if event != nil && !d.ignores(p.Kinds) {
		event(d.problem(p))
	}
}

func (d problemHost) Changed(c diagnose.Change) {
	if d.events.Acceptor == nil {
		return
	}
	r := &AcceptorChange{
		Daemon: c.Daemon, State: AcceptorDown, Connection: c.Socket.ID, Scope: c.Scope,
		Time: d.time(c.At), Down: MillisOf(c.Away), Message: wordChange(&c),
	}
	r.Input, r.Packet = d.locate(c.At)
	if c.Up {
		r.State = AcceptorUp
	}
	d.events.Acceptor(r)
}
