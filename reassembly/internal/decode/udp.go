package decode

import (
	"encoding/binary"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

const udpLength = 8

// The destination ports of tunnels.
const (
	portIPsec      layers.UDPPort = 4500
	portVXLAN      layers.UDPPort = 4789
	portGeneve     layers.UDPPort = 6081
	portMPLS       layers.UDPPort = 6635
	portVXLANLinux layers.UDPPort = 8472
)

// udpTunnel looks into datagrams sent to a tunnel's port, or with a tunnel's content.
// Other traffic can use those ports by chance, so a
// header that is not the tunnel's makes the packet NotTCP rather than Malformed.
func (d *Decoder) udpTunnel(s span, out *Segment) Result {
	if len(s.data) < udpLength {
		return s.shortOf(udpLength)
	}
	if d.udp.DecodeFromBytes(s.data, gopacket.NilDecodeFeedback) != nil {
		return Malformed
	}
	if d.udp.Length != 0 {
		s = s.withLength(min(int(d.udp.Length), s.wire))
	}
	s = s.skip(udpLength)

	switch d.udp.DstPort {
	case portVXLAN, portVXLANLinux:
		return d.vxlanTunnel(s, out)
	case portGeneve:
		return d.geneveTunnel(s, out)
	case portMPLS:
		return d.tunnel(layers.EthernetTypeMPLSUnicast, noVNI, s, out)
	}
	// Behind a NAT only one end keeps the port. Key exchange shares it, and has zeros where ESP has its SPI.
	if (d.udp.DstPort == portIPsec || d.udp.SrcPort == portIPsec) && len(s.data) >= 4 && be32(s.data) != 0 {
		return d.census.blocked(Encrypted, "IPsec", unnumbered)
	}
	if isWireGuard(s) {
		return d.census.blocked(Encrypted, "WireGuard", unnumbered)
	}
	if frame, vni, ok := tunnelledFrame(s); ok {
		return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, vni, frame, out)
	}
	d.census.countUDP(uint16(d.udp.DstPort))
	return NotTCP
}

// isWireGuard goes by the type and the length of a message, since any port may be used.
func isWireGuard(s span) bool {
	const (
		initiation, response, transport = 1, 2, 4
		padding, unpaddedFrom           = 16, 1280 // a packet that fills the MTU is not padded
	)
	if len(s.data) < 4 {
		return false
	}
	switch binary.LittleEndian.Uint32(s.data) {
	case initiation:
		return s.wire == 148
	case response:
		return s.wire == 92
	case transport:
		return s.wire >= 32 && (s.wire%padding == 0 || s.wire >= unpaddedFrom)
	}
	return false
}

// tunnelledFrame recognises VXLAN and TZSP on a port that says nothing, by their header and the frame after it.
func tunnelledFrame(s span) (frame span, vni uint32, ok bool) {
	const vxlanLength, vxlanValid, vxlanPolicy = 8, 0x08, 0x80
	h, length := s.data, tzspLength(s.data)
	if len(h) >= vxlanLength && h[0]&^vxlanPolicy == vxlanValid && h[7] == 0 {
		length, vni = vxlanLength, be32(h[4:])>>8
	}
	if length == 0 {
		return span{}, noVNI, false
	}
	return s.skip(length), vni, holdsIP(s.skip(length))
}

// tzspLength returns the length of the header with which MikroTik and others mirror an Ethernet frame, or 0.
func tzspLength(h []byte) int {
	const (
		fixedLength, version, forTransmit, ethernet = 4, 1, 1, 1
		tagPadding, tagEnd                          = 0, 1
	)
	if len(h) < fixedLength || h[0] != version || h[1] > forTransmit || be16(h[2:]) != ethernet {
		return 0
	}
	for at := fixedLength; at+1 < len(h); at++ {
		switch h[at] {
		case tagEnd:
			return at + 1
		case tagPadding:
		default:
			at += 1 + int(h[at+1])
		}
	}
	return 0
}

// holdsIP reports whether an Ethernet frame announces IP, and has a packet of that version and of no more than its length.
func holdsIP(frame span) bool {
	at := ethernetLength
	for at <= len(frame.data) && isVLAN(layers.EthernetType(be16(frame.data[at-2:]))) {
		at += vlanTagLength
	}
	if at+ipv4Length > len(frame.data) {
		return false
	}
	ip := frame.skip(at)
	switch layers.EthernetType(be16(frame.data[at-2:])) {
	case layers.EthernetTypeIPv4:
		return ip.data[0]>>4 == 4 && int(be16(ip.data[2:])) <= ip.wire
	case layers.EthernetTypeIPv6:
		return ip.data[0]>>4 == 6 && int(be16(ip.data[4:])) < ip.wire
	}
	return false
}

func (d *Decoder) vxlanTunnel(s span, out *Segment) Result {
	const headerLength = 8
	if s.wire < headerLength {
		return NotTCP
	}
	if d.vxlan.DecodeFromBytes(s.data, gopacket.NilDecodeFeedback) != nil {
		return Truncated
	}
	if !d.vxlan.ValidIDFlag {
		return NotTCP
	}
	return d.tunnel(layers.EthernetTypeTransparentEthernetBridging, d.vxlan.VNI, s.skip(headerLength), out)
}

// geneveTunnel reads the header itself: layers.Geneve allocates its options and keeps those of earlier packets.
func (d *Decoder) geneveTunnel(s span, out *Segment) Result {
	const fixedLength = 8
	if s.wire < fixedLength {
		return NotTCP
	}
	h := s.data
	if len(h) < fixedLength {
		return Truncated
	}
	version, length := h[0]>>6, fixedLength+int(h[0]&0x3f)*4
	if version != 0 || length > s.wire {
		return NotTCP
	}
	if len(h) < length {
		return Truncated
	}
	return d.tunnel(layers.EthernetType(be16(h[2:])), be32(h[4:])>>8, s.skip(length), out)
}
