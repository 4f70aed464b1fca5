package dissect

import (
	"time"

	"dvsniff/codec"
	"dvsniff/internal/budget"
	"dvsniff/internal/wire"
	"dvsniff/reassembly"
)

// The limits that apply where Options leaves them zero.
const (
	DefaultMaxMemory      = budget.Default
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
	// Locate, if not nil, makes records name a packet by where it was saved, and not by its place in the input.
	Locate func(reassembly.Position) (file string, packet uint64, found bool)
	// Layout names endpoints by this layout instead of the one that a connection shows.
	Layout codec.Layout
	// Live says that packets arrive as they are sent, so that reading a key log must never wait for its writer.
	Live bool
	// Payloads puts payloads, and so credentials, into Frame events. It implies Errors.
	Payloads bool
	// Errors puts the bodies of errors, which may echo credentials, into Scope events.
	Errors bool
	// SeparateLegs reads each leg of a proxy as a connection of its own, so that its frames and findings come twice.
	SeparateLegs bool
	// Stall is how long a wait may last before it is a problem.
	Stall time.Duration
	// IgnoreProblems leaves these kinds out, and the problems that they cause.
	IgnoreProblems []ProblemKind
	// DivergePorts are taken to serve Diverge, so that their TCP health is followed even where nothing can be read,
	// and each of their undecrypted connections gets a note.
	DivergePorts []uint16

	// MaxMemory is the bytes that a run may take. The Dissector keeps to its share, and ReadFiles gives the files and
	// TCP theirs. The limits below apply within it. Garbage is not counted: see runtime/debug.SetMemoryLimit.
	MaxMemory int

	MaxScopes      int // open scopes, calls and accepted connections, in all
	MaxCalls       int // calls listed per tunnel, and accepted connections per accept scope
	MaxMessage     int // bytes of a compressed message, as sent and inflated
	MaxBuffered    int // bytes of HTTP heads, messages and deflate state, in all
	MaxRelayFrames int // frames that wait to be compared with the other socket, in all
	MaxUnpaired    int // tunnel ends that wait for their other end; the oldest is given up first

	// Clocks says how each input's times were brought onto one timeline, in the order of Inputs. When it is nil, nothing
	// is known about them. A Reader sets it.
	Clocks []Clock

	// The rest is for ReadFiles and a Reader.

	// Ignore leaves out the findings of these rules. They do not count towards the verdict.
	Ignore []RuleID
	// KeyLogs names files of TLS secrets in the SSLKEYLOGFILE format.
	KeyLogs []string
	// Hash has ReadFiles record each input's SHA-256.
	Hash bool
	// MaxPackets stops the reading after so many packets. Zero reads them all.
	MaxPackets uint64
	// Reassembly selects ports and hosts, and holds TCP's limits. Its Concurrent and AwaitLag are decided by the Reader.
	Reassembly reassembly.Options
}

// Clock relates one input's clock to the timeline that reassembly.Position.Time is on.
type Clock struct {
	// Group is shared by inputs whose clocks the traffic has tied together. Times of different groups cannot be compared.
	Group int
	// Offset has been added to the input's times. Records give a packet's time without it, as its own file has it.
	Offset time.Duration
	// Uncertainty is how far Offset may be wrong, either way. Between two inputs of a group, add both of theirs.
	Uncertainty time.Duration
}

// Events receives the results. A nil function is not called, and the work behind it is saved. The receiver may keep
// what it is given, unless it sets Borrows.
type Events struct {
	Finding    func(*Finding)
	Scope      func(*Scope)      // when a scope has ended and its far end is known
	Connection func(*Connection) // after the last of its scopes
	Frame      func(*Frame)
	Overflow   func(*Overflow)
	// ListsScope and ListsConnection let a receiver that only counts some records spare the work of describing them. They
	// are asked just before Scope and Connection. A connect that is not listed has no Ending, Split or Calls, and such a
	// connection no addresses, TCP or Filter.
	ListsScope      func(connect *Scope) bool
	ListsConnection func(id uint64) bool
	// Borrows promises that Scope, ListsScope and Connection keep no pointer into the struct that they are given, so that
	// the next call can have the same one. They may keep a copy of it, and whatever its fields refer to.
	Borrows bool
	// Secrets gives the key log lines of a Diverge connection that was decrypted, when it is recognised, and all of them
	// again when it ends.
	Secrets func(connection uint64, keylog []byte)
	// Wire gives what every socket carries, credentials included. It is for the command, which writes the traffic anew.
	Wire func(*wire.Event)

	// ProblemBegan is called when a problem is found, and whenever it comes back. One that is over by then is not
	// ongoing, and gets no ProblemEnded. Dissector.Problems has the final figures.
	ProblemBegan func(*Problem)
	ProblemEnded func(*Problem)
	Acceptor     func(*AcceptorChange)
	// Work gives each connect, call and request once, when its result is final. That of a stream is final at its end.
	Work func(Work)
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
	Relays             uint64 // tunnels seen on both their sockets
	RelaysCertain      uint64 // those whose two ends are paired for certain
	RelaysAudited      uint64 // those whose frames were compared: the certain ones, and members of whole groups
	TLSConnections     uint64
	TLSUndecrypted     uint64 // those among them that were not decrypted, or not wholly
	Unrecognised       uint64 // connections whose start was missed and in which no Diverge was found
	IgnoredProblems    uint64 // left out by Options.IgnoreProblems

	// Results includes the work that is still open, as it stands.
	Results Results

	OpenConnections int // Diverge connections
	OpenConnects    int
}
