package simulate

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"dvsniff/reassembly"
)

// Result is the captures of a run, and what really happened in it.
type Result struct {
	Files    []File
	Sockets  []*Socket
	Connects []*Connect
	Work     []*Work
	Planted  []Planted
	// OutageProvable says that the capture surely shows the outage, and who owes it.
	OutageProvable bool
	// Excused lists the problems that came about by chance, such as an identity that was still held, or that a
	// fault brought with it.
	Excused []Excuse
}

// Party is a role, named as a report names them.
type Party string

// The parties.
const (
	Provider  Party = "provider"
	FarSide   Party = "far-side" // the provider or the acceptor
	Connector Party = "connector"
	Acceptor  Party = "acceptor"
	Network   Party = "network"
)

// Socket is one WebSocket between a daemon and the provider, however many addresses it has.
type Socket struct {
	Identity string
	// LostBytes says that a running capture missed some of its data, or its FIN or reset.
	LostBytes bool
	// SentAfterFinish lists the accept scopes on which the provider went on sending after their finish.
	SentAfterFinish []uint32

	daemon          *daemon
	side            reassembly.Side // the daemon's
	port            uint16          // the dialer's
	client, server  *tcpEnd
	dialledAt       time.Duration
	lastRead        time.Duration // when the daemon last had a message
	lastScope       uint32
	tunnels         []*tunnel
	work            []*Work // that its daemon asked for
	scopeWork       map[uint32]*Work
	droppedByDaemon bool
	cutByProvider   bool    // its end gave the socket up before the daemon had
	damaged         bool    // a capture lacks one of its packets
	lostLast        [2]bool // by side: see LostItsLast
	captured        [2]int  // messages from each side since the capture began
}

// LostItsLast tells whether a capture lacks the last that one end said, which nothing in it may give away.
func (s *Socket) LostItsLast() bool { return s != nil && (s.lostLast[0] || s.lostLast[1]) }

// SocketAt returns the socket that has the address for its dialer at some point of capture, or nil.
func (r *Result) SocketAt(address string) *Socket {
	parsed, err := netip.ParseAddrPort(address)
	i := (int(parsed.Port()) - firstPort) / portsPerSocket
	if err != nil || parsed.Port() < firstPort || i >= len(r.Sockets) {
		return nil
	}
	return r.Sockets[i]
}

// Ender is a cause of a tunnel's end.
type Ender string

// The enders. BySocket is the end of the connector's socket.
const (
	ByConnector   Ender = "connector"
	ByAcceptor    Ender = "acceptor"
	ByAcceptScope Ender = "accept-scope"
	ByProvider    Ender = "provider"
	BySocket      Ender = "socket"
)

// Connect is one connect scope.
type Connect struct {
	Socket *Socket
	Scope  uint32
	Daemon string // that it asked for

	// Where it was announced. Acceptor is nil if it was not.
	Acceptor     *Socket
	AcceptScope  uint32
	ConnectionID uint32

	// Evident says that the capture has frames on both sockets that only this tunnel carried, so it can be paired.
	Evident bool

	// Sloppy is the daemon that sent one frame which breaks SloppyRule, if one did.
	Sloppy     Party
	SloppyRule string

	Connected bool
	Refusal   string // the error's kind
	// Unfinished says that no finish followed the error.
	Unfinished bool
	// EndedBy lists, in order, whatever moved to end it before the connector saw the finish. More than one is a race.
	// A party that only answered another's hang-up is not listed.
	EndedBy []Ender
}

func (t *tunnel) endedBy(e Ender) {
	t.endedAt = cmp.Or(t.endedAt, t.Socket.daemon.now)
	if !t.connector.sawFinish && !slices.Contains(t.EndedBy, e) {
		t.EndedBy = append(t.EndedBy, e)
	}
}

// Planted is a fault that happened.
type Planted struct {
	Fault   Fault
	Connect *Connect
	// Recipient is the connect on which the wrong frame left. It differs from Connect only for a crossed frame.
	Recipient *Connect
	// Suspects are the connects that a finding may name: this one, the one that a crossed frame left on, and any that
	// the capture cannot tell from them.
	Suspects []*Connect
	// Provable says that the capture surely proves it. One that is not may still be found.
	Provable bool
	// Tail says that it befell the last frames that the capture has of a socket, where a lost one could explain it. It
	// may then be only a warning.
	Tail bool
	// Distinct says that the tunnel's content is its own, so that the capture also shows which fault it was.
	Distinct bool
}

func (w *world) settleTruth() {
	for _, t := range w.tunnels {
		t.Evident = t.paired()
	}
	for _, plan := range w.plantings {
		t := plan.tunnel
		planted := Planted{Fault: w.Fault, Connect: t.Connect, Provable: w.proves(plan), Distinct: t.content == Distinct && t.evidence.unique > 0}
		planted.Tail, planted.Recipient = plan.atTail(), cmp.Or(plan.other, t).Connect
		for _, o := range w.tunnels {
			alike := !planted.Distinct && (o.Daemon == t.Daemon || plan.other != nil && o.Daemon == plan.other.Daemon)
			if o == t || o == plan.other || alike {
				planted.Suspects = append(planted.Suspects, o.Connect)
			}
		}
		w.result.Planted = append(w.result.Planted, planted)
	}
	w.result.OutageProvable = w.provesOutage()
	for _, a := range w.acceptors {
		w.provider.endAbsence(a.identity, w.end())
	}
	w.excuseMissedStops()
	w.excuseResets()
	w.excuseVictims()
	w.excuseUndelivered()
}
