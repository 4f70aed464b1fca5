// Package decode finds the innermost TCP segment in a captured packet.
package decode

// Flags are the TCP header's flag bits.
type Flags uint8

// The flags that reassembly acts on.
const (
	FIN Flags = 0x01
	SYN Flags = 0x02
	RST Flags = 0x04
	PSH Flags = 0x08
	ACK Flags = 0x10
)

// Segment is one TCP segment. The caller owns it and the Decoder refills it for each packet.
type Segment struct {
	Src, Dst         [16]byte // IPv4 in its IPv4-mapped form
	SrcPort, DstPort uint16
	Overlay          uint64 // tells apart equal addresses on different VLANs and VNIs; 0 when there are none
	Seq, Ack         uint32
	Flags            Flags
	HopLimit         uint8   // the TTL of the innermost IP header
	Window           uint16  // unscaled
	Scaling          Scaling // of a SYN
	Selective        bool    // it acknowledges bytes beyond a hole (RFC 2018)
	Payload          []byte  // lent from the packet
	Missing          int     // payload bytes after Payload that the snap length cut off
}

// Scaling is a SYN's window scale option (RFC 7323).
type Scaling struct {
	Offered bool
	Shift   uint8
}
