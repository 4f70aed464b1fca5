package decode

import "github.com/google/gopacket/layers"

const (
	icmpLength = 8
	// quotedTCPLength is what every ICMP error has of the segment: its ports and its sequence number.
	quotedTCPLength = 8
)

// Complaint is what an ICMP or ICMPv6 error says of the segment that it quotes.
type Complaint struct {
	From       [16]byte // IPv4 in its IPv4-mapped form
	V6         bool
	Type, Code uint8
	TooBig     bool   // it is "fragmentation needed" or "packet too big"
	MTU        uint32 // if TooBig; an old router leaves it 0
}

// Complaint returns that of the last packet whose result was ICMP.
func (d *Decoder) Complaint() Complaint { return d.complaint }

// icmp reads an error that says a segment was not delivered, and fills out with what it quotes of that segment.
func (d *Decoder) icmp(v6 bool, s span, out *Segment) Result {
	const (
		unreachable4, timeExceeded4, fragmentationNeeded = 3, 11, 4
		unreachable6, tooBig6, timeExceeded6             = 1, 2, 3
	)
	h := s.data
	if len(h) < icmpLength {
		return NotTCP
	}
	c := Complaint{From: out.Src, V6: v6, Type: h[0], Code: h[1]}
	switch {
	case v6 && c.Type == tooBig6:
		c.TooBig, c.MTU = true, be32(h[4:])
	case !v6 && c.Type == unreachable4 && c.Code == fragmentationNeeded:
		c.TooBig, c.MTU = true, uint32(be16(h[6:]))
	case v6 && (c.Type == unreachable6 || c.Type == timeExceeded6):
	case !v6 && (c.Type == unreachable4 || c.Type == timeExceeded4):
	default:
		return NotTCP
	}
	*out = Segment{Overlay: d.overlay.id}
	var tcp []byte
	if v6 {
		tcp = quotedIPv6(h[icmpLength:], out)
	} else {
		tcp = quotedIPv4(h[icmpLength:], out)
	}
	if len(tcp) < quotedTCPLength {
		return NotTCP
	}
	out.SrcPort, out.DstPort, out.Seq = be16(tcp), be16(tcp[2:]), be32(tcp[4:])
	d.complaint = c
	return ICMP
}

// quotedIPv4 fills in the addresses, and returns the TCP header or nil.
func quotedIPv4(h []byte, out *Segment) []byte {
	const offsetMask = 0x1fff
	if len(h) < ipv4Length || h[0]>>4 != 4 || layers.IPProtocol(h[9]) != layers.IPProtocolTCP || be16(h[6:])&offsetMask != 0 {
		return nil
	}
	length := int(h[0]&0x0f) * 4
	if length < ipv4Length || length > len(h) {
		return nil
	}
	putMapped(&out.Src, h[12:16])
	putMapped(&out.Dst, h[16:20])
	return h[length:]
}

// quotedIPv6 fills in the addresses, and returns the TCP header or nil.
func quotedIPv6(h []byte, out *Segment) []byte {
	const offsetMask = 0xfff8
	if len(h) < ipv6Length || h[0]>>4 != 6 {
		return nil
	}
	out.Src, out.Dst = [16]byte(h[8:24]), [16]byte(h[24:40])
	next, rest := layers.IPProtocol(h[6]), h[ipv6Length:]
	for isExtension(next) {
		length := extensionLength(next, rest)
		if len(rest) < length || next == layers.IPProtocolIPv6Fragment && be16(rest[2:])&offsetMask != 0 {
			return nil
		}
		next, rest = layers.IPProtocol(rest[0]), rest[length:]
	}
	if next != layers.IPProtocolTCP {
		return nil
	}
	return rest
}
