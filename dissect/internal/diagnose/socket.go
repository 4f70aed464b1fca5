package diagnose

import (
	"net/netip"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	// idleTime is the silence after which a socket's end counts as an idle timeout.
	idleTime = int64(30 * time.Second)
	// closingTime is how long a close may take from its first message to the FIN.
	closingTime = int64(time.Second)
	// maxCalled bounds the daemons that are remembered for a socket. One that calls more counts as calling all.
	maxCalled = 16

	maxInputs = 4

	providerPort = 14979
)

// Protocol is how much is known of what a socket speaks.
type Protocol uint8

// The protocols.
const (
	Unrecognised Protocol = iota
	Foreign               // known to be no Diverge
	Unread                // Diverge, in which the roles are not known
	ToProvider
	ToOther // a daemon or a container proxy is the server
)

// Socket is one TCP connection. Its user fills in the exported fields as it learns them.
type Socket struct {
	Subject   any
	Endpoints [2]netip.AddrPort
	Dialer    reassembly.Side
	Server    reassembly.Side // once the Protocol is ToProvider or ToOther
	Protocol  Protocol
	// Credential is a digest of the auth frame, or 0.
	Credential uint64

	role     Party // what its client last did in a tunnel: Connector, AcceptorParty or nothing
	connects int
	acceptor *Acceptor // its latest accept scope
	called   []*Daemon
	provider netip.AddrPort // the provider's address on the sockets that its connects have led to

	heard    reassembly.Position
	inputs   []int     // the latest others that have it
	lostAt   [2]uint64 // by side, Engine.losses after its latest loss
	lostWhen int64
	lastFrom [2]int64 // by side, the time of its latest data
	fate     *entry   // the problem that ended it
	silence  silence
	overdue  *overdue
	health   *[2]sideHealth
}

// silence is the latest long stretch without data.
type silence struct {
	from    reassembly.Position
	until   int64
	breaker reassembly.Side
	losses  uint64
}

// overdue has the instances that rest on a socket's waits. Those before proven are known to have lasted.
type overdue struct {
	instances []*instance
	proven    int
}

// Listener returns the address that was dialled.
func (s *Socket) Listener() netip.AddrPort { return s.Endpoints[s.Dialer.Peer()] }

func (s *Socket) client() reassembly.Side { return s.Server.Peer() }

// providerAddress tells providers apart. One that dials has a new port each time.
func (s *Socket) providerAddress() netip.AddrPort {
	if s.Server == s.Dialer {
		return netip.AddrPortFrom(s.Endpoints[s.Server].Addr(), 0)
	}
	return s.Endpoints[s.Server]
}

// Identity returns the name under which the socket's client accepts, or "".
func (s *Socket) Identity() string {
	if s.acceptor == nil {
		return ""
	}
	return s.acceptor.daemon.Name()
}

// party names one end by what it does.
func (s *Socket) party(side reassembly.Side) Party {
	switch {
	case s.Protocol == ToOther && side == s.Server:
		return Server
	case s.Protocol == ToOther:
		return Client
	case s.Protocol != ToProvider && side == s.Dialer:
		return Dialer
	case s.Protocol != ToProvider:
		return listenerParty(s.Listener())
	case side == s.Server:
		return Provider
	case s.role == Connector && s.connects > 0:
		return Connector
	case s.acceptor != nil:
		return AcceptorParty
	case s.role == Connector:
		return Connector
	}
	return Client
}

// listenerParty names a listener of which nothing could be read. Daemons listen one port above providers.
func listenerParty(address netip.AddrPort) Party {
	if address.Port() == providerPort+1 {
		return Listener
	}
	return Provider
}

func (s *Socket) call(d *Daemon) {
	if len(s.called) < maxCalled && !slices.Contains(s.called, d) {
		s.called = append(s.called, d)
	}
}

// mayCall reports whether the socket may have a tunnel to a daemon. Nil stands for one whose name is not known.
func (s *Socket) mayCall(d *Daemon) bool {
	if s.Protocol != ToProvider {
		return true
	}
	return len(s.called) == maxCalled || len(s.called) > 0 && d == nil || slices.Contains(s.called, d) || slices.Contains(s.called, nil)
}

// coupled reports whether a tunnel may join two sockets, so that the provider can hold up one for the other.
func coupled(a, b *Socket) bool {
	if a.Protocol != ToProvider && b.Protocol != ToProvider {
		return a.Listener() == b.Listener()
	}
	return a.acceptor != nil && b.mayCall(a.acceptor.daemon) || b.acceptor != nil && a.mayCall(b.acceptor.daemon)
}

// Opened starts a socket at its first packet.
func (e *Engine) Opened(s *Socket, at reassembly.Position) {
	s.heard = at
	e.Reached(at)
}

// SeenIn notes that another input has the socket too.
func (s *Socket) SeenIn(input int) {
	if !slices.Contains(s.inputs, input) {
		s.inputs = append(s.inputs[max(0, len(s.inputs)-maxInputs+1):], input)
	}
}

// Hearing comes before a socket's data or its end.
func (e *Engine) Hearing(s *Socket, at reassembly.Position) {
	if at.Input != s.heard.Input {
		e.changeInput(s, at)
	}
}

func (e *Engine) changeInput(s *Socket, at reassembly.Position) {
	e.Reached(at)
	s.SeenIn(s.heard.Input)
	if old := &e.inputs[s.heard.Input]; old.last <= e.inputs[at.Input].first {
		old.successor = at.Input + 1
	}
	if e.clock(at.Input) != e.clock(s.heard.Input) {
		// Nothing can be measured from one clock to another.
		e.Lost(s, reassembly.First)
		e.Lost(s, reassembly.Second)
		s.heard = at
	}
}

// Heard notes that a socket carried data, after the frames in that data have been told.
func (e *Engine) Heard(s *Socket, from reassembly.Side, at reassembly.Position) {
	if at.Time-s.heard.Time >= idleTime {
		s.silence = silence{from: s.heard, until: at.Time, breaker: from, losses: max(s.lostAt[0], s.lostAt[1])}
	}
	e.Reached(at)
	s.heard, s.lastFrom[from] = at, at.Time
	if s.overdue != nil {
		e.proveOverdue(s, at.Time)
	}
}

// proveOverdue confirms the waits that had passed the stall time when the socket was last known to be whole.
func (e *Engine) proveOverdue(s *Socket, until int64) {
	o := s.overdue
	for ; o.proven < len(o.instances) && o.instances[o.proven].at.Time+e.stall <= until; o.proven++ {
		e.count(o.instances[o.proven])
	}
}

// Lost notes that frames from one side may have gone by unseen.
func (e *Engine) Lost(s *Socket, from reassembly.Side) {
	e.losses++
	s.lostAt[from], s.lostWhen = e.losses, max(e.now, s.heard.Time)
	for _, d := range s.called {
		d.doubtRun()
	}
	if s.overdue == nil {
		return
	}
	o, kept, proven := s.overdue, 0, 0
	for i, in := range o.instances {
		switch w := in.wait; {
		case w == nil:
		case !w.Hidden() && i < o.proven:
			proven++
			fallthrough
		case !w.Hidden():
			o.instances[kept] = in
			kept++
		case i < o.proven:
			e.conclude(in, s.heard.Time)
			w.giveUp()
		default:
			e.withdraw(in)
			w.giveUp()
		}
	}
	clear(o.instances[kept:])
	o.instances, o.proven = o.instances[:kept], proven
}

// Dropped notes that the capture is missing packets of a socket. If that is telling, it may be missing others too.
func (e *Engine) Dropped(s *Socket, at reassembly.Position, telling bool) {
	if telling {
		e.lastLoss = at.Time
	}
	if at.Time-s.heard.Time >= idleTime {
		s.heard.Time = at.Time // The silence may be no more than the missing packets.
	}
}

func (s *Socket) addOverdue(in *instance) {
	if s.overdue == nil {
		s.overdue = &overdue{}
	}
	o := s.overdue
	if len(o.instances) == cap(o.instances) {
		over := func(in *instance) bool { return in.wait == nil }
		proven := slices.DeleteFunc(slices.Clone(o.instances[:o.proven]), over)
		rest := slices.DeleteFunc(o.instances[o.proven:], over)
		o.instances, o.proven = slices.Grow(append(proven, rest...), len(proven)+len(rest)), len(proven)
	}
	o.instances = append(o.instances, in)
}

// Ending is how a socket ended.
type Ending struct {
	Cause reassembly.Cause
	By    reassembly.Side
	At    reassembly.Position
	// LastFrame is the time of its last Diverge frame that could be read.
	LastFrame int64
	Scopes    Scopes
}

// Scopes says whether a socket had any open.
type Scopes uint8

// The states of Scopes.
const (
	NoScopes Scopes = iota
	ScopesOpen
	ScopesUnread // they cannot be seen, and a daemon nearly always has one
)

// Closed ends a socket. Call it before ending the socket's scopes.
func (e *Engine) Closed(s *Socket, end Ending) {
	if end.Cause == reassembly.CaptureEnded {
		return
	}
	troubled := e.endTroubles(s, end)
	if end.Cause != reassembly.Closed && end.Cause != reassembly.Reset {
		return
	}
	if from, until, ok := s.idleBefore(end); ok && end.Scopes != NoScopes && !troubled && e.Watches(s) {
		in := &instance{verdict: verdict{kind: IdleCut}, at: end.At, since: from.Time, socket: s, ended: until}
		in.facts = Facts{Party: s.party(end.By), Reset: end.Cause == reassembly.Reset, Address: s.Endpoints[end.By], Up: end.Scopes == ScopesOpen}
		e.count(in)
		s.fate = in.entry
	}
	if s.overdue != nil {
		e.proveOverdue(s, end.At.Time)
	}
}

// idleBefore returns the silence that a socket's end followed. A closing message, or a frame that is answered with a
// reset, may have come in between.
func (s *Socket) idleBefore(end Ending) (from reassembly.Position, until int64, ok bool) {
	if end.At.Time-s.heard.Time >= idleTime {
		return s.heard, end.At.Time, true
	}
	q := &s.silence
	if q.until == 0 || end.At.Time-q.until > closingTime || q.losses != max(s.lostAt[0], s.lostAt[1]) {
		return from, 0, false
	}
	bounced := end.Cause == reassembly.Reset && end.By != q.breaker
	return q.from, q.until, end.LastFrame < q.until || bounced
}

// Silence returns how long no data had passed before a socket's end.
func (s *Socket) Silence(end Ending) time.Duration {
	if from, until, ok := s.idleBefore(end); ok {
		return time.Duration(until - from.Time)
	}
	return time.Duration(max(0, end.At.Time-s.heard.Time))
}
