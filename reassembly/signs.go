package reassembly

import (
	"net/netip"
	"time"
)

// HealthStream is a Stream that wants the signs of trouble on its connection, in order with the other calls. A
// connection without trouble gives none but Sending, however many of its packets the capture lacks or repeats.
type HealthStream interface {
	Stream
	Health(sign Sign)
}

// SignKind says what a Sign shows.
type SignKind uint8

// The kinds of Sign. The first of each pair comes with every packet that shows it, and the second once, at its end.
// Unacknowledged starts at the second timeout of the same bytes. For keep-alives and window probes it starts at the third.
const (
	Unacknowledged  SignKind = iota // the peer sent Side something again, and has had no reply to it
	Replied                         // Side was heard from again
	ZeroWindow                      // Side advertised that it can take no more
	WindowOpened                    // Side takes bytes again
	WindowLow                       // after a zero window, Side advertised under a quarter of its widest, as a slow reader does
	WindowRecovered                 // Side's window is wider than that again
	TooBig                          // ICMP says that a segment for Side is too large for the path; this one has no pair

	LargeRepeated // the peer sent Side a large segment again, and only small ones get through
	LargeMissing  // Side shows that it lacks many bytes, as the capture does, and it got small segments that followed them
	LargeArrived  // the end of either

	Lossy   // ten segments, and a twentieth of all, were sent again within a minute
	Resent  // from Since until At, bytes for Side were waiting to be sent again
	Sending // from the time of Since until At, bytes for Side were waiting for the link
)

// OfPath reports whether the kind is about the way between the ends, and not about Side itself.
func (k SignKind) OfPath() bool { return k >= LargeRepeated && k <= Sending }

// Sign is one packet's evidence about an end of a connection.
type Sign struct {
	Kind  SignKind
	Side  Side     // the end that is silent or full
	Since Position // the first packet that Side left unanswered, or its first with a zero window
	At    Position
	ICMP  ICMP // of TooBig
	// Bytes is the size of what is repeated or missing. It is 0 for keep-alives and window probes.
	Bytes int
	// Resent and Segments are the counts of Lossy.
	Resent, Segments uint32
	MTU              int // as ICMP has given it, or 0
}

// Health has the figures for one end of a connection.
type Health struct {
	Retransmissions uint32        // times that it sent bytes again, after a timeout or three duplicate acknowledgements
	ZeroWindows     uint32        // times that its window closed
	RoundTrip       time.Duration // the shortest measured from the capture point to this end and back, or 0
}

// DialHandler is a Handler that wants to know how dials end. A dial that fails never gets a Stream. For such a
// handler, a connection without payload is opened too if its window stays zero.
type DialHandler interface {
	Handler
	Dialled(dial Dial)
}

// DialOutcome is what has become of a dial so far.
type DialOutcome uint8

// The outcomes of a dial. Unanswered comes with each repeated SYN, and any of the others may still follow.
const (
	Accepted DialOutcome = iota
	Refused
	Unanswered
	Unreachable // ICMP says that the SYN was not delivered; a later one may be

	// These may follow Accepted, and come with each SYN-ACK from its second repeat on.

	Unconfirmed // the dialer has sent nothing more
	Unheard     // the dialer has sent its SYN again
	Untaken     // the dialer has acknowledged it and sent data, as to a full accept queue
)

// Dial is an attempt to connect whose SYN was captured.
type Dial struct {
	Conn             uint64 // the ID of its connection
	Dialer, Listener netip.AddrPort
	Outcome          DialOutcome
	Since            Position // the first SYN
	At               Position // the packet that shows the outcome
	ICMP             ICMP     // of Unreachable
}
