package dissect

// Party is someone who sends frames.
type Party string

// A finding blames one of the first four. Sequence diagrams say Provider for a server that is known to be one,
// and a connection whose roles are unknown has a Dialer and a Listener.
const (
	Server    Party = "server"
	Client    Party = "client"
	Connector Party = "connector"
	Acceptor  Party = "acceptor"
	Provider  Party = "provider"
	Dialer    Party = "dialer"
	Listener  Party = "listener"
	Nobody    Party = "unknown"
	ByProxy   Party = "proxy" // only ever ends a socket
)

// Finding is one violation, warning or note.
type Finding struct {
	Rule       RuleID   `json:"rule"`
	Severity   Severity `json:"severity"`
	Connection uint64   `json:"connection,omitempty"`
	// PeerConnection is the other socket of the relay that the finding is about.
	PeerConnection uint64   `json:"peer_connection,omitempty"`
	Scope          *uint32  `json:"scope,omitempty"`
	InnerScope     *uint32  `json:"inner_scope,omitempty"`
	Daemon         string   `json:"daemon,omitempty"`
	Input          string   `json:"input,omitempty"`
	Packet         uint64   `json:"packet,omitempty"`
	Time           Time     `json:"time,omitempty"`
	Blame          Party    `json:"blame,omitempty"`
	Mismatch       Mismatch `json:"mismatch,omitempty"` // of a relay-mismatch
	// Source is the tunnel on which a crossed frame entered the provider.
	Source *TunnelEnd `json:"source,omitempty"`
	// Count is how many frames the finding stands for, if more than one. The packet is that of the first.
	Count   uint64    `json:"count,omitempty"`
	Message string    `json:"message"`
	Related []Related `json:"related"`
	Filter  string    `json:"filter,omitempty"` // a Wireshark display filter
	Context []Step    `json:"context,omitempty"`

	// InputIndex and InputPacket are Input and Packet as a reassembly.Position has them, whatever Options.Locate says.
	InputIndex  int    `json:"-"`
	InputPacket uint64 `json:"-"`
	// Partial marks a finding that says that some Diverge traffic was not read, or could not be judged.
	Partial bool `json:"-"`
}

// Mismatch is how a frame left the provider otherwise than it entered.
type Mismatch string

// The mismatches.
const (
	Altered   Mismatch = "altered"
	Repeated  Mismatch = "repeated"
	Reordered Mismatch = "reordered"
	Crossed   Mismatch = "crossed" // it left on another tunnel
	Skipped   Mismatch = "skipped" // it never left, though later frames did
	Invented  Mismatch = "invented"
)

// TunnelEnd names a tunnel on one of its sockets.
type TunnelEnd struct {
	Connection   uint64  `json:"connection"`
	Scope        uint32  `json:"scope"`
	ConnectionID *uint32 `json:"connection_id,omitempty"` // on the acceptor's socket, if it was announced in the capture
}

// Related is another packet that a finding rests on.
type Related struct {
	Input  string `json:"input"`
	Packet uint64 `json:"packet"`
	What   string `json:"what"`
}

// Step is one of the frames that led to a finding.
type Step struct {
	Connection uint64 `json:"connection"`
	Input      string `json:"input"`
	Packet     uint64 `json:"packet"`
	Time       Time   `json:"time"`
	From       Party  `json:"from"`
	To         Party  `json:"to"`
	What       string `json:"what"`
	Omitted    uint64 `json:"omitted_before,omitempty"` // frames of the scope between the previous step and this one
	Offending  bool   `json:"offending,omitempty"`
}
