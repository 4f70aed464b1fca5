package diagnose

import (
	"net/netip"
	"time"

	"dvsniff/reassembly"
)

// Kind is a kind of problem.
type Kind string

// The kinds.
const (
	ConnectUnannounced Kind = "connect-unannounced"
	ConnectUntaken     Kind = "connect-untaken"
	ConnectUnanswered  Kind = "connect-unanswered"
	CallUnanswered     Kind = "call-unanswered"
	RequestUnanswered  Kind = "request-unanswered"
	RelayStalled       Kind = "relay-stalled"
	FinishOverdue      Kind = "finish-overdue"
	PeerUnreachable    Kind = "peer-unreachable"
	PeerNotReading     Kind = "peer-not-reading"
	ListenerDown       Kind = "listener-down"
	IdentityHeld       Kind = "identity-held"
	AcceptorFlapping   Kind = "acceptor-flapping"
	ConnectsRefused    Kind = "connects-refused"
	LoginsRejected     Kind = "logins-rejected"
	IdleCut            Kind = "idle-cut"
)

// Party is who has to act next.
type Party string

// The parties. The last four are for sockets on which no more can be told.
const (
	Provider      Party = "provider"
	AcceptorParty Party = "acceptor"
	Connector     Party = "connector"
	FarSide       Party = "far-side"
	Server        Party = "server"
	Client        Party = "client"
	Dialer        Party = "dialer"
	Listener      Party = "listener"
)

// Problem is all the instances of one kind, party and daemon.
type Problem struct {
	ID           int
	Kind         Kind
	Party        Party
	Daemon       string
	Count        uint64
	Several      bool // it has more than one instance, each of which may count many events
	Ongoing      bool
	Since, Until int64
	Worst        time.Duration
	CausedBy     int
	Kinds        []Kind // its own, and then those of its chain of causes
	Facts        Facts  // of its latest instance, with the counts of all
	Examples     []Example
	// Victims are the problems that it explains, nearest first. Those that share their kind, party and daemon with
	// one that has no cause appear only here.
	Victims []Problem
}

// Facts is what only some kinds have to tell.
type Facts struct {
	// Address is the end at fault, the listener, the source of the logins, or the end that cut an idle socket.
	Address netip.AddrPort
	// Party is the other end of a socket in trouble, or who ended an idle socket or a flapping accept scope.
	Party Party
	// Other is the daemon at the other end of a socket on which the provider is at fault.
	Other string
	// Up says that the daemon was still accepting. For an unanswered connect it says that the daemon had decided,
	// and for an idle socket that it was seen to have open scopes.
	Up    bool
	Reset bool
	// Slow says that the window opened now and then, but never far.
	Slow bool
	// Earlier is where the socket of a held identity ended.
	Earlier reassembly.Position
	// Status is as in Dial.
	Status int

	Refused, Missing, Declined uint64
}

// Likeness is the last that an acceptor's socket shows of a connect, or of one that cannot be told from it. The zero
// value is none.
type Likeness struct {
	Socket *Socket
	At     reassembly.Position
	Stage  Progress
}

// Progress is how far a connect has got on the acceptor's socket.
type Progress uint8

// The stages of Progress.
const (
	WasAnnounced Progress = iota
	WasTaken
	WasDeclined
)

// Example is one instance.
type Example struct {
	At           reassembly.Position
	Waited       time.Duration
	Socket, Peer *Socket // the Subject of a failed dial's Socket is its Dial
	Detail       any     // from Host.Describe
}
