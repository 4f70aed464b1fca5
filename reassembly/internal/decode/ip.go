package decode

import (
	"encoding/binary"
	"math/bits"

	"github.com/google/gopacket/layers"
)

// MaxOffloadLength is the longest IP packet that is believed when its 16-bit length is 0, so that a damaged wire
// length cannot invent a vast gap. Linux's BIG TCP stops at 512 KiB.
const MaxOffloadLength = 16 << 20

const (
	ipv4Length    = 20
	moreFragments = 0x2000
	offsetMask    = 0x1fff
)

// IP protocols that gopacket does not name.
const (
	protocolIPComp   layers.IPProtocol = 108
	protocolL2TP     layers.IPProtocol = 115
	protocolEthernet layers.IPProtocol = 143
)

// ip decodes IPv4 and passes IPv6 on. It goes by the packet's own version, whatever the link announced.
func (d *Decoder) ip(s span, out *Segment) Result {
	h := s.data
	if len(h) < ipv4Length {
		return Truncated
	}
	if h[0]>>4 == 6 {
		return d.ipv6(s, out)
	}
	headerLength, length := int(h[0]&0x0f)*4, int(be16(h[2:]))
	if length == 0 { // left for the network card to fill in
		length = s.wire
	}
	if h[0]>>4 != 4 || headerLength < ipv4Length || length < headerLength || length > MaxOffloadLength {
		return Malformed
	}
	if len(h) < headerLength {
		return Truncated
	}
	putMapped(&out.Src, h[12:16])
	putMapped(&out.Dst, h[16:20])
	out.HopLimit = h[8]
	protocol, payload := layers.IPProtocol(h[9]), s.withLength(length).skip(headerLength)

	if field := be16(h[6:]); field&(moreFragments|offsetMask) != 0 {
		return d.reassemble(fragment{
			span:     payload,
			id:       uint32(be16(h[4:])),
			protocol: protocol,
			offset:   int(field&offsetMask) * blockLength,
			last:     field&moreFragments == 0,
		}, out)
	}
	return d.ipPayload(protocol, payload, out)
}

// putMapped writes ::ffff:a.b.c.d as two whole words, which is how the connection table will read it.
func putMapped(to *[16]byte, address []byte) {
	le := binary.LittleEndian
	le.PutUint64(to[:8], 0)
	le.PutUint64(to[8:], bits.RotateLeft64(0xffff<<48|uint64(le.Uint32(address)), 32))
}

// ipPayload decodes what either version of IP can carry.
func (d *Decoder) ipPayload(protocol layers.IPProtocol, s span, out *Segment) Result {
	for protocol == layers.IPProtocolAH {
		length := extensionLength(protocol, s.data)
		if len(s.data) < length {
			return s.shortOf(length)
		}
		protocol, s = layers.IPProtocol(s.data[0]), s.skip(length)
	}
	switch protocol {
	case layers.IPProtocolTCP:
		return d.tcp(s, out)
	case layers.IPProtocolUDP:
		return d.udpTunnel(s, out)
	case layers.IPProtocolICMPv4, layers.IPProtocolICMPv6:
		return d.icmp(protocol == layers.IPProtocolICMPv6, s, out)
	case layers.IPProtocolGRE:
		return d.greTunnel(s, out)
	case layers.IPProtocolIPv4, layers.IPProtocolIPv6, layers.IPProtocolIPIP:
		return d.tunnel(layers.EthernetTypeIPv4, noVNI, s, out)
	case layers.IPProtocolMPLSInIP:
		return d.tunnel(layers.EthernetTypeMPLSUnicast, noVNI, s, out)
	case protocolEthernet:
		return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, noVNI, s, out)
	}
	return d.opaqueProtocol(protocol)
}

// canHoldTCP reports whether ipPayload can find a whole segment inside a protocol.
func canHoldTCP(protocol layers.IPProtocol) bool {
	switch protocol {
	case layers.IPProtocolAH, layers.IPProtocolTCP, layers.IPProtocolUDP, layers.IPProtocolGRE, layers.IPProtocolIPv4,
		layers.IPProtocolIPv6, layers.IPProtocolIPIP, layers.IPProtocolMPLSInIP, protocolEthernet:
		return true
	}
	return false
}

// opaqueProtocol gives the result for a protocol that is not looked into.
func (d *Decoder) opaqueProtocol(protocol layers.IPProtocol) Result {
	switch protocol {
	case layers.IPProtocolESP:
		return d.census.blocked(Encrypted, "IPsec", unnumbered)
	case layers.IPProtocolEtherIP, protocolIPComp, protocolL2TP:
		return d.census.blocked(UnknownEncapsulation, "IP protocol %d", int(protocol))
	}
	return NotTCP
}
