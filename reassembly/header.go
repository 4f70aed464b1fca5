package reassembly

import (
	"encoding/binary"
	"math/bits"

	"dvsniff/reassembly/internal/decode"
)

// Header is a TCP segment's place in its two streams.
type Header struct {
	Seq, Ack uint32
	Length   int // of the payload as it was sent
	Window   uint16
	SYN, ACK bool
	FIN, RST bool
	// Src and Dst are hashes of the two addresses.
	Src, Dst         uint64
	SrcPort, DstPort uint16
}

// Hosts returns a hash of the two addresses that is the same in both directions.
func (h *Header) Hosts() uint64 { return h.Src + h.Dst }

func hashAddress(ip *[16]byte) uint64 {
	high, low := bits.Mul64(binary.BigEndian.Uint64(ip[:])^0xa0761d6478bd642f, binary.BigEndian.Uint64(ip[8:])^0xe7037ed1a0b428db)
	return high ^ low
}

// HeaderReader finds TCP headers as an Assembler does, for a look at a capture that needs no streams.
type HeaderReader struct {
	options Options
	decoder decode.Decoder
	segment decode.Segment
	header  Header
}

// NewHeaderReader returns a HeaderReader for the Ports and Hosts of options.
func NewHeaderReader(options Options) *HeaderReader { return &HeaderReader{options: options} }

// Read returns the packet's innermost TCP header, or nil. It is valid until the next call.
func (r *HeaderReader) Read(p *Packet) *Header {
	s := &r.segment
	if r.decoder.Decode(p.Link, p.Data, p.Length, decode.Origin(p.At), s) != decode.TCP || !r.options.selects(s) {
		return nil
	}
	r.header = Header{
		Seq: s.Seq, Ack: s.Ack, Length: len(s.Payload) + s.Missing, Window: s.Window,
		SYN: s.Flags&decode.SYN != 0, ACK: s.Flags&decode.ACK != 0, FIN: s.Flags&decode.FIN != 0, RST: s.Flags&decode.RST != 0,
		Src: hashAddress(&s.Src), Dst: hashAddress(&s.Dst), SrcPort: s.SrcPort, DstPort: s.DstPort,
	}
	return &r.header
}

// Timestamp returns the sender's clock from the timestamps option (RFC 7323) of the header that Read last returned.
func (r *HeaderReader) Timestamp() (value uint32, present bool) { return r.decoder.Timestamp() }

// MaySelect reports whether a packet is selected traffic, or may be: a part of a fragmented datagram, or a packet that
// cannot be decoded. Give each packet of a capture to either this or Read, in order.
func (r *HeaderReader) MaySelect(p *Packet) bool {
	switch result := r.decoder.Decode(p.Link, p.Data, p.Length, decode.Origin(p.At), &r.segment); {
	case len(r.decoder.Pieces()) > 0: // Without its last piece, a datagram would count as one that could not be decoded.
		return true
	case result == decode.TCP || result == decode.ICMP:
		return r.options.selects(&r.segment)
	default:
		return result != decode.NotTCP
	}
}
