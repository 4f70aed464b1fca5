package dissect

import (
	"time"

	"dvsniff/codec"
)

// The limits that apply where Options leaves them zero.
const (
	DefaultMaxScopes      = 250_000
	DefaultMaxCalls       = 100
	DefaultMaxMessage     = 16 << 20
	DefaultMaxBuffered    = 256 << 20
	DefaultMaxRelayFrames = 250_000
	DefaultMaxUnpaired    = 4096
)

// DefaultStall applies where Options.Stall is zero.
const DefaultStall = 5 * time.Second

// Options configures a Dissector. The zero value is ready to use.
type Options struct {
	// Inputs names the inputs, in the order of reassembly.Position.Input. With more than one, the two ends of a tunnel
	// may be on different clocks, so an unpaired end waits for the other until the capture ends.
	Inputs []string
	// Layout names endpoints by this layout instead of the one that a connection shows.
	Layout codec.Layout
	// Live says that packets arrive as they are sent, so that reading a key log must never wait for its writer.
	Live bool
	// Payloads puts payloads, and so credentials, into Frame events.
	Payloads bool
	// Stall is how long a wait may last before it is a problem.
	Stall time.Duration
	// IgnoreProblems leaves these kinds out, and the problems that they cause.
	IgnoreProblems []ProblemKind
	// DivergePorts are taken to serve Diverge, so that their TCP health is followed even where nothing can be read.
	DivergePorts []uint16

	MaxScopes      int // open scopes, calls and accepted connections, in all
	MaxCalls       int // calls listed per tunnel, and accepted connections per accept scope
	MaxMessage     int // bytes of a compressed message, as sent and inflated
	MaxBuffered    int // bytes of HTTP heads, messages and deflate state, in all
	MaxRelayFrames int // frames that wait to be compared with the other socket, in all
	MaxUnpaired    int // tunnel ends that wait for their other end; the oldest is given up first
}

// Events receives the results. A nil function is not called, and the work behind it is saved. The receiver may keep
// what it is given.
type Events struct {
	Finding    func(*Finding)
	Scope      func(*Scope)      // when a scope has ended and its far end is known
	Connection func(*Connection) // after the last of its scopes
	Frame      func(*Frame)
	Overflow   func(*Overflow)
	// Connected gives each connect's time to connect at its byte 0, since the scope may stay open for days.
	Connected func(time.Duration)
	// Secrets gives the key log lines of a Diverge connection that was decrypted, when it ends.
	Secrets func(connection uint64, keylog []byte)

	// ProblemBegan is called when a problem is found, and whenever it comes back. One that is over by then is not
	// ongoing, and gets no ProblemEnded. Dissector.Problems has the final figures.
	ProblemBegan func(*Problem)
	ProblemEnded func(*Problem)
	Acceptor     func(*AcceptorChange)
	// These three give figures as they arise.
	ConnectAnswered func(ConnectAnswer)
	CallAnswered    func(CallLatency)
	Relayed         func(RelayDelay)
}

// Totals counts what a Dissector has seen. Messages are added as their connections end.
type Totals struct {
	WebSockets         uint64
	WebSocketMessages  uint64
	DivergeConnections uint64
	Frames             uint64
	CheckedFrames      uint64
	ConnectScopes      uint64
	Relays             uint64
	TLSConnections     uint64
	Unrecognised       uint64 // connections whose start was missed and in which no Diverge was found
	IgnoredProblems    uint64 // left out by Options.IgnoreProblems

	OpenConnections int // Diverge connections
	OpenConnects    int
}
