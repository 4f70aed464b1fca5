package dissect

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/reassembly"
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

// problemIDs returns the IDs under which a report lists the problems that a scope counts towards.
func (d *Dissector) problemIDs(ids ...int) (listed []int) {
	for _, id := range ids {
		if id, kinds := d.diagnosis.Listed(id); id != 0 && !d.ignores(kinds) && !slices.Contains(listed, id) {
			listed = append(listed, id)
		}
	}
	return listed
}

// Gauges returns what stands open now.
func (d *Dissector) Gauges() Gauges {
	g := Gauges{AcceptorsUp: d.diagnosis.Unnamed()}
	for _, s := range d.diagnosis.Daemons() {
		g.Daemons = append(g.Daemons, DaemonGauges{s.Name, acceptorState(&s), s.Pending, s.OldestWait})
		g.PendingConnects += s.Pending
		g.OldestWait = max(g.OldestWait, s.OldestWait)
		if s.Up {
			g.AcceptorsUp++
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
				until = d.diagnosis.Now()
			}
			a.Outages = append(a.Outages, Outage{Time(o.From.Time), elapsed(o.From.Time, until), o.Until == 0})
		}
		all = append(all, a)
	}
	return all
}

func (d *Dissector) problem(p *diagnose.Problem) *Problem {
	r := &Problem{
		ID: p.ID, Kind: ProblemKind(p.Kind), OwedBy: Party(p.Party), Daemon: p.Daemon, Count: p.Count, Ongoing: p.Ongoing,
		Since: Time(p.Since), Until: Time(p.Until), Worst: MillisOf(p.Worst), CausedBy: p.CausedBy, Examples: []Example{},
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
	return r
}

func socketFilter(s *diagnose.Socket) string {
	if s == nil {
		return ""
	}
	if c, ok := s.Subject.(*conn); ok {
		return c.filter()
	}
	family := "ip"
	if s.Listener().Addr().Is6() {
		family = "ipv6"
	}
	return fmt.Sprintf("%s.addr == %s && tcp.port == %d", family, s.Listener().Addr(), s.Listener().Port())
}

// waitDetail is what an example says of the scope that waited.
type waitDetail struct {
	scope, innerScope *uint32
	endpoint          string
	context           []Step
	to                Party // who the missing frame is for
}

func (d *Dissector) example(p *diagnose.Problem, x *diagnose.Example) Example {
	r := Example{
		Dialer: x.Socket.Endpoints[x.Socket.Dialer].String(), Listener: x.Socket.Listener().String(),
		Time: d.time(x.At), Waited: MillisOf(x.Waited), InputIndex: x.At.Input, InputPacket: x.At.Packet,
	}
	r.Input, r.Packet = d.locate(x.At)
	switch subject := x.Socket.Subject.(type) {
	case diagnose.Dial:
		r.Socket = subject.ID
	case *conn:
		r.Socket = subject.tcp.ID
		if subject.diverge() {
			r.Connection = subject.tcp.ID
		}
		for _, l := range subject.path {
			r.Legs = append(r.Legs, l.tcp.ID)
		}
	}
	if x.Peer != nil && x.Peer != x.Socket {
		r.PeerConnection = x.Peer.Subject.(*conn).tcp.ID
	}
	detail, described := x.Detail.(*waitDetail)
	if described {
		r.Scope, r.InnerScope, r.Context = detail.scope, detail.innerScope, detail.context
	}
	if missing, ok := awaited[p.Kind]; ok {
		switch {
		case missing.From == "":
			missing.From, missing.To = Party(p.Party), Party(p.Facts.Party)
		case described && (p.Kind == diagnose.RelayStalled || p.Party == diagnose.FarSide):
			missing.From, missing.To = Provider, detail.to
		}
		r.Missing = &missing
	}
	return r
}

var likenesses = [...]endpoint.Step{
	diagnose.WasAnnounced: {Meaning: endpoint.Announced, Sender: codec.Server},
	diagnose.WasTaken:     {Meaning: endpoint.Took, Sender: codec.Client},
	diagnose.WasDeclined:  {Meaning: endpoint.Declined, Sender: codec.Client},
}

// problemHost is the Dissector as the engine's Host.
type problemHost struct{ *Dissector }

func (d problemHost) Describe(w *diagnose.Wait, like diagnose.Likeness) any {
	if x, ok := w.Subject.(*endpoint.Exchange); ok {
		return &waitDetail{
			scope: new(x.Summary().Number), endpoint: codec.Endpoint(codec.ProviderProtocol, x.Socket.Layout, w.Tag),
			context: d.steps(x.Socket, x.Trail.Context()),
		}
	}
	end := w.End
	if end.Socket() != w.Socket {
		end = end.Peer()
	}
	t := end.Subject.(*endpoint.Tunnel)
	detail := &waitDetail{scope: new(t.End.Scope), context: d.steps(t.Socket, t.Trail.Context()), to: Connector}
	if peer := end.Peer(); peer != nil {
		far := peer.Subject.(*endpoint.Tunnel)
		detail.context = mergeSteps(t.Trail.Context(), far.Trail.Context(), detail.context, d.steps(far.Socket, far.Trail.Context()))
	} else if like.Socket != nil {
		step := likenesses[like.Stage]
		step.At = like.At
		far := d.step(&like.Socket.Subject.(*conn).scopes, endpoint.Acceptor, &step)
		far.What += sayOrItsTwin
		detail.context = append(detail.context, far)
	}
	if w.Kind == diagnose.ForReply || w.Kind == diagnose.ForHandler {
		detail.innerScope, detail.endpoint = new(w.Number), codec.Endpoint(codec.DaemonProtocol, t.Socket.Layout, w.Tag)
	}
	if _, stuck := d.Undelivered(w.End); stuck && w.End.Connector() {
		detail.to = Acceptor
	}
	return detail
}

// promptEndpoints answer without waiting for a container, a registry or a large file.
var promptEndpoints = []string{
	"version", "info", "capacity", codec.EndpointAccept, "volumes::list", "volumes::stat", "volumes::create_capacity", "volumes::edit_capacity",
}

func (problemHost) Prompt(w *diagnose.Wait) bool {
	x := w.Subject.(*endpoint.Exchange)
	prompt := func(layout codec.Layout) bool {
		return slices.Contains(promptEndpoints, codec.Endpoint(codec.ProviderProtocol, layout, w.Tag))
	}
	if layout := x.Socket.Layout; layout != codec.UnknownLayout {
		return prompt(layout)
	}
	// Where the layouts differ, a tag with no body is one of those that take none.
	bare := x.Summary().Traffic[codec.Client].Bytes == codec.HeaderSize+1
	return w.Socket.Protocol == diagnose.ToProvider && bare && (prompt(codec.L18) || prompt(codec.L23))
}

func (d problemHost) Undelivered(end *diagnose.End) (reassembly.Position, bool) {
	return d.auditor.Undelivered(end.Subject.(*endpoint.Tunnel).End)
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
		Daemon: c.Daemon, State: AcceptorDown, Connection: c.Socket.Subject.(*conn).tcp.ID, Scope: c.Scope,
		Time: d.time(c.At), Down: MillisOf(c.Away), Message: wordChange(&c),
	}
	r.Input, r.Packet = d.locate(c.At)
	if c.Up {
		r.State = AcceptorUp
	}
	d.events.Acceptor(r)
}
