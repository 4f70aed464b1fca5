package decode

import "github.com/google/gopacket/layers"

const (
	blockLength       = 8 // the unit of fragment offsets
	maxDatagramLength = 0xffff
)

// fragment is one piece of an IP datagram's payload.
type fragment struct {
	span
	ipv6     bool
	id       uint32
	protocol layers.IPProtocol
	offset   int
	last     bool
}

func (f fragment) end() int { return f.offset + f.wire }

// reassemble takes a fragment sent between the addresses in out, and decodes the datagram if it is now whole.
func (d *Decoder) reassemble(f fragment, out *Segment) Result {
	if worthHolding := canHoldTCP(f.protocol) || f.ipv6 && isExtension(f.protocol); !worthHolding {
		return d.opaqueProtocol(f.protocol)
	}
	if f.end() > maxDatagramLength || !f.last && (f.wire == 0 || f.wire%blockLength != 0) {
		return Malformed
	}
	if !d.descend() {
		return TooDeep
	}
	key := datagramKey{src: out.Src, dst: out.Dst, overlay: d.overlay.id, id: f.id, ipv6: f.ipv6}
	if !f.ipv6 { // in IPv6 only the first fragment's protocol counts
		key.protocol = f.protocol
	}
	// The fragment may itself have come out of a fragmented tunnel packet, whose pieces it then inherits.
	d.pieces = append(d.pieces, d.at)
	whole := d.fragments.add(key, f, d.pieces, d.at.Time)
	d.pieces = d.pieces[:0]
	if whole == nil {
		return Fragment
	}
	d.pieces = append(d.pieces, whole.origins[:len(whole.origins)-1]...) // the last is this packet
	if f.ipv6 {
		return d.ipv6Payload(whole.protocol, whole.payload(), out)
	}
	return d.ipPayload(whole.protocol, whole.payload(), out)
}
