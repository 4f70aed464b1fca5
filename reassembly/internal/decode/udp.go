package decode

import (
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

// udpTunnel looks into datagrams sent to a tunnel's port. Other traffic can use those ports by chance, so a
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
		return Encrypted
	}
	return NotTCP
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
