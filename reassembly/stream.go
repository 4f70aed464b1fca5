package reassembly

import (
	"net/netip"
)

// Position says which packet carried a byte.
type Position struct {
	Input  int    // index of the capture file or interface
	Packet uint64 // Wireshark's frame number within that input, from 1; an Assembler replaces 0 with its own count
	Time   int64  // capture time, in nanoseconds since the Unix epoch
}

// Packet is one captured packet. Data is lent for the length of the call that takes it.
type Packet struct {
	Data   []byte
	Length int    // length on the wire, above len(Data) when the snap length cut the packet
	Link   uint16 // LINKTYPE_ number of the first header in Data
	At     Position
}

// Side is one end of a connection, and the direction of the bytes that it sends.
type Side uint8

// When the TCP handshake was captured, First is the end that dialled. Otherwise it is merely the end seen first.
const (
	First Side = iota
	Second
)

// Peer returns the other end.
func (s Side) Peer() Side { return s ^ 1 }

// UnknownLength is the length of a gap whose size a layer cannot work out. TCP gaps always have a length.
const UnknownLength = -1

// Stream receives both directions of one connection. Every layer above TCP takes the same three calls.
//
// Calls come in causal order: bytes arrive after the peer's bytes that they acknowledge, or after the gap that stands
// for those.
type Stream interface {
	// Data delivers the next bytes from one side, all carried by the packet at. They are lent for the length of the
	// call and must not be changed.
	Data(from Side, data []byte, at Position)
	// Gap says that the next length bytes from one side are not in the capture. The packet at revealed the loss.
	Gap(from Side, length int64, at Position)
	// Close is the last call.
	Close(end End)
}

// Cause is the reason why a stream ended.
type Cause uint8

// The causes of a stream's end.
const (
	CaptureEnded Cause = iota // the socket was still open
	Closed                    // a FIN
	Reset                     // an RST
	Replaced                  // another connection took over the addresses and ports
	Expired                   // silent for longer than Options.IdleTimeout
	Evicted                   // given up to stay within Options.MaxConnections
)

// End describes how a stream ended.
type End struct {
	Cause Cause
	By    Side     // who sent the first FIN or the RST
	At    Position // that packet, or else the connection's last
	// Forged says that the RST seems to be a middlebox's, sent in the name of By. See also ResetHandler.
	Forged bool
	// Drained is true for a side whose FIN was seen, so that no byte of it is missing without a gap to say so.
	Drained [2]bool
	Health  [2]Health // indexed by Side
	// Unacknowledged is the capture time of last bytes that were neither acknowledged nor sent again, or 0. TCP does one or
	// the other within a second or so. If the capture went on for longer, it lacks the connection's last packets.
	Unacknowledged int64
}

// Conn describes a TCP connection to the Handler. It stays valid after the stream closes.
type Conn struct {
	ID        uint64            // from 1, in order of first appearance
	Endpoints [2]netip.AddrPort // indexed by Side
	Handshake bool              // a SYN was seen, so First dialled and both streams start at their first byte
	NearFirst bool              // the handshake's timing shows that it was captured nearer to First than to the other end
	LacksSYN  bool              // of the handshake's SYNs, only the answer was seen
	Start     Position
	Sequence  [2]uint32 // by Side: the sequence number at which its stream starts

	pinned, ignored bool
}

// Pin makes the connection the last to be evicted when the table is full.
func (c *Conn) Pin() { c.pinned = true }

// Pinned reports whether Pin was called.
func (c *Conn) Pinned() bool { return c.pinned }

// Ignore stops Data and Gap calls, and the buffering behind them. Close still comes.
func (c *Conn) Ignore() { c.ignored = true }

// AliasStream is a Stream that wants to know the other addresses under which its socket was captured.
type AliasStream interface {
	Stream
	// Alias gives a further pair of addresses, indexed by Side, such as those after NAT. Each pair comes once.
	Alias(endpoints [2]netip.AddrPort)
}

// InputStream is a Stream that wants to know which inputs have its socket. Data names only the one that had a byte first.
type InputStream interface {
	Stream
	// SeenIn gives an input other than that of Conn.Start.
	SeenIn(input int)
}
