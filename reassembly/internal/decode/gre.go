package decode

import (
	"math/bits"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// Bits of a GRE header's first two bytes.
const (
	greChecksum = 0x8000
	greRouting  = 0x4000
	greKey      = 0x2000
	greSequence = 0x1000
	greAck      = 0x0080
)

func (d *Decoder) greTunnel(s span, out *Segment) Result {
	const fixedLength = 4
	if len(s.data) < fixedLength {
		return s.shortOf(fixedLength)
	}
	// layers.GRE checks no lengths, least of all in the source routes that RFC 2784 dropped.
	flags := be16(s.data)
	if flags&greRouting != 0 {
		return UnknownEncapsulation
	}
	length := fixedLength + 4*bits.OnesCount16(flags&(greChecksum|greKey|greSequence|greAck))
	if len(s.data) < length {
		return s.shortOf(length)
	}
	if d.gre.DecodeFromBytes(s.data, gopacket.NilDecodeFeedback) != nil || d.gre.Version > 1 {
		return UnknownEncapsulation
	}
	s = s.skip(length)

	switch kind := d.gre.Protocol; {
	case s.wire == 0: // a bare acknowledgement or keep-alive
		return NotTCP
	case kind == layers.EthernetTypeERSPAN && d.gre.SeqPresent:
		return d.erspan2(s, out)
	case kind == layers.EthernetTypeERSPAN: // type I has no header of its own
		return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, noVNI, s, out)
	case kind == etherTypeERSPAN3:
		return d.erspan3(s, out)
	case kind == layers.EthernetTypeTransparentEthernetBridging && flags == greKey:
		// NVGRE. The key's low byte varies by flow and direction.
		return d.tunnel(kind, d.gre.Key>>8, s, out)
	default:
		return d.tunnel(kind, noVNI, s, out)
	}
}

func (d *Decoder) erspan2(s span, out *Segment) Result {
	const length = 8
	if len(s.data) < length {
		return s.shortOf(length)
	}
	return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, noVNI, s.skip(length), out)
}

func (d *Decoder) erspan3(s span, out *Segment) Result {
	const (
		fixedLength, subheaderLength = 12, 8
		frameEthernet, frameIP       = 0, 2
	)
	length := fixedLength
	if len(s.data) >= fixedLength && s.data[11]&1 != 0 {
		length += subheaderLength
	}
	if len(s.data) < length {
		return s.shortOf(length)
	}
	switch s.data[10] >> 2 & 0x1f {
	case frameEthernet:
		return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, noVNI, s.skip(length), out)
	case frameIP:
		return d.tunnel(layers.EthernetTypeIPv4, noVNI, s.skip(length), out)
	}
	return UnknownEncapsulation
}
