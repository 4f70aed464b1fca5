package dissect

import (
	"time"

	"dvsniff/dissect/internal/diagnose"
)

// FarSide owes a wait when the capture lacks the socket that would tell the provider from the acceptor.
const FarSide Party = "far-side"

// Network owes what happens on the path between two ends.
const Network Party = "network"

// Health says whether anything was stuck or down. The verdict is about the rules alone, and health about problems.
type Health string

// The states of Health.
const (
	Healthy       Health = "healthy"
	Degraded      Health = "degraded" // there is a problem
	HealthUnknown Health = "unknown"  // there is none, and no frame could be checked or no work is known to have succeeded
)

// HealthOf returns the health of a capture with this many problems.
func HealthOf(problems int, totals Totals) Health {
	switch {
	case problems > 0:
		return Degraded
	case totals.CheckedFrames == 0, totals.Results.All().Total() > 0 && totals.Results.All().OK == 0:
		return HealthUnknown
	}
	return Healthy
}

// Problem is a hang or an outage that breaks no rule. There is one for each kind, party and daemon.
type Problem struct {
	ID   int         `json:"id"` // from 1, in the order in which they were found
	Kind ProblemKind `json:"kind"`
	// OwedBy is whoever has to act next: the provider, acceptor, connector or far side. Where a socket's frames cannot
	// be read it is the dialer or the listener.
	OwedBy Party  `json:"owed_by,omitempty"`
	Daemon string `json:"daemon,omitempty"`
	// These three are set for failing or slow work, where four in five of the failures share them. Address is the caller's.
	Endpoint string `json:"endpoint,omitempty"`
	Address  string `json:"address,omitempty"`
	Listener string `json:"listener,omitempty"`
	// Count is how many waits, sockets, dials, failures, slow answers or returns it stands for.
	Count uint64 `json:"count"`
	// Total is the work among which those failures or slow answers came.
	Total   uint64       `json:"total,omitempty"`
	Ongoing bool         `json:"ongoing"`
	State   ProblemState `json:"state,omitempty"`
	Since   Time         `json:"since"`           // when the first wait began
	Until   Time         `json:"until,omitempty"` // when the last one ended or was last seen, unless it is ongoing
	// Worst is the longest wait, outage or silence.
	Worst Millis `json:"worst_ms"`
	// CausedBy is the problem that explains this one. The party named here is then a victim.
	CausedBy int       `json:"caused_by,omitempty"`
	Examples []Example `json:"examples"`
	Message  string    `json:"message"`
	// Chain tells what this problem held up, one sentence for each link, nearest first.
	Chain  []string `json:"chain,omitempty"`
	Next   string   `json:"next"`             // what to do about it
	Filter string   `json:"filter,omitempty"` // a Wireshark display filter for the examples' sockets

	// The rest is not set in Events.

	// Spans has the latest stretches of time that it took, oldest first. A pause of five minutes begins another.
	Spans        []ProblemSpan `json:"spans,omitempty"`
	SpansOmitted uint64        `json:"spans_omitted,omitempty"`
	// InWindow is the problem as it was in the time given to SetWindow, or nil.
	InWindow *Problem `json:"-"`
	// Victims are scopes that count towards it, and may have been reported too early to say so.
	Victims []VictimScope `json:"-"`
}

// ProblemState says how the capture leaves a problem.
type ProblemState string

// The states of a problem.
const (
	StateOngoing    ProblemState = "ongoing"
	StateOver       ProblemState = "over"
	StateCeased     ProblemState = "ceased"       // the failing or slow work stopped, and was not seen to recover
	StateOutOfSight ProblemState = "out-of-sight" // it went on until its files ended, or a gap in time began
	StatePastWindow ProblemState = "past-window"  // of Problem.InWindow only: it went on after the window
)

// SpanGap is the pause after which a problem that comes back begins another span.
const SpanGap = time.Duration(diagnose.SpanGap)

// ProblemSpan is one stretch of time that a Problem took. Its members are as in Problem.
type ProblemSpan struct {
	Since   Time         `json:"since"`
	Until   Time         `json:"until,omitempty"`
	State   ProblemState `json:"state"`
	Count   uint64       `json:"count"`
	Total   uint64       `json:"total,omitempty"`
	Worst   Millis       `json:"worst_ms"`
	Toll    Toll         `json:"toll"` // with that of the problems which it caused
	Message string       `json:"message"`
	Example Example      `json:"example"` // without its context
}

// Toll is the work that counts towards a problem. Work that waited and then failed counts in both.
type Toll struct {
	Failed  uint64 `json:"failed"`                 // connects, calls and requests
	Delayed uint64 `json:"delayed"`                // those that waited too long, or were slow
	Dials   uint64 `json:"failed_dials,omitempty"` // with refused handshakes and rejected logins
}

// VictimScope names the use of a scope number that includes a time of its own input.
type VictimScope struct {
	Connection uint64
	Scope      uint32
	Time       Time
	// AllCut is set instead of Scope and Time, for every scope that the connection's end cut.
	AllCut bool
}

// Example is one of the first instances of a Problem. Its packet is where the wait began.
type Example struct {
	Connection uint64 `json:"connection,omitempty"` // absent for a dial that never became one
	// PeerConnection is the other socket of the tunnel, if that is certain.
	PeerConnection uint64  `json:"peer_connection,omitempty"`
	Scope          *uint32 `json:"scope,omitempty"`
	InnerScope     *uint32 `json:"inner_scope,omitempty"`
	Dialer         string  `json:"dialer,omitempty"`
	Listener       string  `json:"listener,omitempty"`
	Input          string  `json:"input"`
	Packet         uint64  `json:"packet"`
	Time           Time    `json:"time"`
	Waited         Millis  `json:"waited_ms,omitempty"`
	// Context has the frames that led there, and Missing the one that was due next.
	Context []Step   `json:"context,omitempty"`
	Missing *Awaited `json:"missing,omitempty"`

	// InputIndex and InputPacket are Input and Packet as a reassembly.Position has them, whatever Options.Locate says.
	InputIndex  int    `json:"-"`
	InputPacket uint64 `json:"-"`
	// Socket is the reassembly.Conn.ID of the packet, also where that is a dial or carries no known Diverge.
	Socket uint64 `json:"-"`
	// Attempts are the sockets of the failed dials that it stands for.
	Attempts []uint64 `json:"-"`
	// Legs are the TCP connections on each side of a proxy, if the socket is one of them.
	Legs []uint64 `json:"-"`
}

// Awaited is a frame or segment that was due and did not come in time.
type Awaited struct {
	From Party  `json:"from"`
	To   Party  `json:"to"`
	What string `json:"what"`
}

// ConnectSplit divides a connect's wait for its answer by who held it. It takes both sockets and a certain pairing.
// Of a connect that got no answer, the last part that is present lasts until the scope's end.
type ConnectSplit struct {
	Announcing Millis  `json:"provider_announcing_ms"`
	Deciding   Millis  `json:"acceptor_deciding_ms"`
	Answering  *Millis `json:"provider_answering_ms,omitempty"`
	// Blocked is the time spent behind a full socket, which the other parts leave out.
	Blocked Millis `json:"behind_full_socket_ms,omitempty"`
	// Network is the time that TCP spent sending or resending, which the other parts leave out too.
	Network Millis `json:"network_ms,omitempty"`
}

// CallSplit divides a call's time to its first response by who held it. It takes both sockets and a certain pairing.
type CallSplit struct {
	ToAcceptor  Millis `json:"relay_to_acceptor_ms"`
	Acceptor    Millis `json:"acceptor_ms"`
	ToConnector Millis `json:"relay_to_connector_ms"`
	// Blocked is the time spent behind a full socket, which the other parts leave out.
	Blocked Millis `json:"behind_full_socket_ms,omitempty"`
	// Network is the time that TCP spent sending or resending, which the other parts leave out too.
	Network Millis `json:"network_ms,omitempty"`
}

// TCPHealth is how a connection fared below its frames.
type TCPHealth struct {
	Dialer   TCPEnd `json:"dialer"`
	Listener TCPEnd `json:"listener"`
	// Silence is how long no data had passed when the socket was closed or reset.
	Silence *Millis `json:"silence_before_end_ms,omitempty"`
}

// TCPEnd is one end's part in TCPHealth.
type TCPEnd struct {
	Retransmissions uint64 `json:"retransmissions"`         // segments that it sent again
	ZeroWindows     uint64 `json:"zero_windows"`            // times that it could take no more
	Full            Millis `json:"full_ms,omitempty"`       // how long those lasted, in all
	RoundTrip       Millis `json:"round_trip_ms,omitempty"` // from the capture point to this end and back
}

// Availability is one daemon's record as an acceptor, from when the capture first shows it.
type Availability struct {
	Daemon string `json:"daemon"`
	// State is how the capture left it.
	State      AcceptorState `json:"state"`
	Reconnects uint64        `json:"reconnects"` // times that its accept scope ended and came back
	Down       Millis        `json:"down_ms"`
	Connects   uint64        `json:"connects"`
	Refused    uint64        `json:"connects_refused"`
	// Outages has the latest stretches without an accept scope.
	Outages        []Outage `json:"outages"`
	OutagesOmitted uint64   `json:"outages_omitted,omitempty"`
}

// AcceptorState says whether a daemon has an accept scope open.
type AcceptorState string

// The states of an acceptor.
const (
	AcceptorUp     AcceptorState = "up"
	AcceptorDown   AcceptorState = "down"
	AcceptorUnseen AcceptorState = "unseen" // connects ask for it, and no accept scope in the capture is known to be its own
)

// Outage is a stretch in which a daemon had no accept scope.
type Outage struct {
	Start    Time   `json:"start"`
	Duration Millis `json:"duration_ms"`
	Ongoing  bool   `json:"ongoing,omitempty"`
}

// AcceptorChange tells that a daemon began or ceased to accept.
type AcceptorChange struct {
	Daemon     string        `json:"daemon"`
	State      AcceptorState `json:"state"`
	Connection uint64        `json:"connection"`
	Scope      uint32        `json:"scope"`
	Input      string        `json:"input"`
	Packet     uint64        `json:"packet"`
	Time       Time          `json:"time"`
	Down       Millis        `json:"down_ms,omitempty"` // how long it had been away
	Message    string        `json:"message"`
}

// Gauges is what stands open at one moment.
type Gauges struct {
	PendingConnects int           // connects with no answer yet
	OldestWait      time.Duration // of those
	AcceptorsUp     int
	AcceptorsDown   int            // seen to leave, and not to come back; an acceptor that was never seen is neither
	Daemons         []DaemonGauges // by name
}

// DaemonGauges is one daemon's share of the Gauges.
type DaemonGauges struct {
	Daemon          string
	State           AcceptorState
	PendingConnects int
	OldestWait      time.Duration
}

// ConnectAnswer is the first thing that a connect was told.
type ConnectAnswer struct {
	Time   Time
	Daemon string
	Answer Answer
	Wait   time.Duration
}

// Answer is what a connect can be told.
type Answer string

// The answers.
const (
	AnswerConnected Answer = "connected"
	AnswerMissing   Answer = "missing"
	AnswerDenied    Answer = "denied"
	AnswerError     Answer = "error" // of any other kind
	AnswerUnserved  Answer = "unserved"
)

// CallLatency is the time that one call took to get its first frame in reply. A call seen on both sockets is given
// once, as the connector had it.
type CallLatency struct {
	Time     Time
	Daemon   string // empty if unknown
	Endpoint string // empty if unknown
	Latency  time.Duration
}

// RelayDelay is the time that one frame spent in the provider, less any behind a full socket.
type RelayDelay struct {
	Time   Time
	Daemon string
	To     Party // Acceptor or Connector
	Delay  time.Duration
}
