package diagnose

import (
	"net/netip"
	"time"

	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// Problem is all the symptoms of one kind, party and daemon.
type Problem struct {
	ID           int
	Kind         Kind
	Party        Party
	Daemon       string
	Count        uint64
	Several      bool // it has more than one symptom, each of which may count many events
	Ongoing      bool
	State        State
	Since, Until int64
	Worst        time.Duration
	// Open is how many of its symptoms go on, and Oldest how long the oldest of those has lasted.
	Open     uint64
	Oldest   time.Duration
	CausedBy int
	Kinds    []Kind // its own, and then those of its chain of causes
	Facts    Facts  // of its latest symptom, with the counts of all
	Examples []Example
	// Victims are the problems that it explains, nearest first. Those that share their kind, party and daemon with
	// one that has no cause appear only here.
	Victims []Problem

	// The rest comes only from Engine.Problems. Each of the Spans has one example, and a Toll.
	Spans        []Problem
	SpansOmitted uint64
	Toll         Toll
	InWindow     *Problem
	VictimScopes []VictimScope
}

// Facts is what only some kinds have to tell.
type Facts struct {
	// DaemonAt is the host of the accepting daemon, if that is known and is the same for every symptom.
	DaemonAt netip.Addr
	// Address is the end at fault, the listener, the source of the logins, or the end that cut an idle socket.
	Address netip.AddrPort
	// Party is the other end of a socket in trouble, or who ended an absent daemon's accept scope.
	Party Party
	// Other is the daemon at the other end of a socket on which the provider is at fault.
	Other string
	// Up says that the daemon was still accepting. For an unanswered connect it says that the daemon had decided,
	// and for an idle socket that it was seen to have open scopes.
	Up bool
	// Cuts is how most of the sockets were ended.
	Cuts Cuts
	// Owed is how many of a flapping daemon's accept scopes the party ended.
	Owed uint64
	// Blind is why the far side cannot be told apart.
	Blind BlindSpot
	// Slow says that the window opened now and then, but never far.
	Slow bool
	Path PathFacts
	// Earlier is where the socket of a held identity ended.
	Earlier reassembly.Position
	// Dials is nil unless the problem is about failed dials.
	Dials *DialFacts

	// Answered says that a connect has had its byte 0 or its error, and waits for what follows that.
	Answered bool

	Refused, Missing uint64

	// The rest is for failing or slow work. Total is how much work there was, and Standing how most of the failures
	// ended. Mixed says that over a fifth ended otherwise.
	Work     model.WorkKind
	Total    uint64
	Standing model.Standing
	Mixed    bool
	// Facets are those that set the work apart. The next three are set wherever four in five failures share them.
	Facets   Facet
	Endpoint string
	Caller   netip.Addr
	Listener netip.AddrPort
	Working  []Working
	// Endpoints has the first few that failed, if they do not share one.
	Endpoints []string
	// Before and After are the median waits of a slowdown.
	Before, After time.Duration
}

// Example is one symptom.
type Example struct {
	At           reassembly.Position
	Waited       time.Duration
	Socket, Peer *Socket
	Detail       *Detail // nil unless it is about a scope
}

// Detail is what an Example says of its scope.
type Detail struct {
	Scope      uint32
	InnerScope *uint32       // of a call
	Tag        scope.Tag     // of a call or a request
	Waited     time.Duration // by failed or slow work, which is one of many in its symptom
	To         Party         // who the missing frame is for
	// Near has the scope's frames, and Far those of the tunnel's other end, if that is certain.
	Near, Far Trail
	// Like is the last that an acceptor's socket shows of a connect without a Far, or of one that cannot be told from it.
	Like Likeness
}

// Trail is the first and the latest frames of a scope. The zero value is none.
type Trail struct {
	Socket *endpoint.Socket
	endpoint.Context
}

// Likeness is one frame on an acceptor's socket. The zero value is none.
type Likeness struct {
	Socket  *endpoint.Socket
	At      reassembly.Position
	Meaning endpoint.Meaning // Announced, Took or Declined
}
