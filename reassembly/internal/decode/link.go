package decode

import (
	"encoding/binary"
	"math/bits"

	"github.com/google/gopacket/layers"
)

// Link types are 16 bits wide, which layers.LinkType is not.
const (
	linkNull        = uint16(layers.LinkTypeNull)
	linkEthernet    = uint16(layers.LinkTypeEthernet)
	linkPPP         = uint16(layers.LinkTypePPP)
	linkPPPSerial   = uint16(layers.LinkTypePPP_HDLC)
	linkRaw         = uint16(layers.LinkTypeRaw)
	linkLoop        = uint16(layers.LinkTypeLoop)
	linkSLL         = uint16(layers.LinkTypeLinuxSLL)
	linkIPv4        = uint16(layers.LinkTypeIPv4)
	linkIPv6        = uint16(layers.LinkTypeIPv6)
	linkWiFi        = uint16(layers.LinkTypeIEEE802_11)
	linkPrism       = uint16(layers.LinkTypePrismHeader)
	linkRadiotap    = uint16(layers.LinkTypeIEEE80211Radio)
	linkAVS         = uint16(163)
	linkRawLegacy   = uint16(12)
	linkRawOpenBSD  = uint16(14)
	linkPktapDarwin = uint16(149) // a private-use number, which macOS writes for pktap
	linkNFLOG       = uint16(239)
	linkPktap       = uint16(258)
	linkSLL2        = uint16(276)
)

func (d *Decoder) link(link uint16, s span, out *Segment) Result {
	switch link {
	case linkEthernet:
		return d.ethernet(s, out)
	case linkSLL:
		return d.cooked(sllLayout, s, out)
	case linkSLL2:
		return d.cooked(sll2Layout, s, out)
	case linkNull, linkLoop:
		return d.loopback(s, out)
	case linkRaw, linkRawLegacy, linkRawOpenBSD, linkIPv4, linkIPv6:
		return d.ip(s, out)
	case linkPPP, linkPPPSerial:
		return d.ppp(s, out)
	case linkNFLOG:
		return d.nflog(s, out)
	case linkPktap, linkPktapDarwin:
		return d.pktap(s, out)
	case linkWiFi, linkPrism, linkRadiotap, linkAVS:
		return d.census.blocked(WiFi, "802.11 frames, link type %d", int(link))
	}
	return d.census.blocked(UnsupportedLink, "link type %d", int(link))
}

// cookedLayout places the fields of a Linux cooked header. gopacket lacks the second version, and panics on a
// long link address in the first.
type cookedLayout struct{ length, protocolAt, deviceAt int }

var (
	sllLayout  = cookedLayout{length: 16, protocolAt: 14, deviceAt: 2}
	sll2Layout = cookedLayout{length: 20, protocolAt: 0, deviceAt: 8}
)

const deviceNetlink = 824

// holdsIPv4 reports whether IPv4 follows the header for certain. See startsWithSkippedTag.
func (l *cookedLayout) holdsIPv4(packet []byte) bool {
	const ipv4 = uint16(layers.EthernetTypeIPv4)
	return be16(packet[l.protocolAt:]) == ipv4 && be16(packet[l.deviceAt:]) != deviceNetlink && be16(packet[l.length+2:]) != ipv4
}

func (d *Decoder) cooked(layout cookedLayout, s span, out *Segment) Result {
	const protocolLLC = 4
	if len(s.data) < layout.length {
		return Truncated
	}
	protocol := layers.EthernetType(be16(s.data[layout.protocolAt:]))
	// Small values are Linux's own numbers for CAN and the like, not 802.3 lengths.
	if be16(s.data[layout.deviceAt:]) == deviceNetlink || protocol < firstEtherType && protocol != protocolLLC {
		return NotTCP
	}
	s = s.skip(layout.length)
	// libpcap puts the outer tag back, and may follow it with a protocol that skips the inner one.
	for len(s.data) >= vlanTagLength && (isVLAN(protocol) || startsWithSkippedTag(protocol, s)) {
		d.overlay.addVLAN(be16(s.data) & vlanIDMask)
		protocol, s = layers.EthernetType(be16(s.data[2:])), s.skip(vlanTagLength)
	}
	return d.etherPayload(protocol, s, out)
}

// startsWithSkippedTag recognises inbound QinQ as newer kernels show it on "any": the protocol is the innermost one,
// while the inner tag is still in the data.
func startsWithSkippedTag(protocol layers.EthernetType, s span) bool {
	if layers.EthernetType(be16(s.data[2:])) != protocol {
		return false
	}
	// An IP header has its length or flow label in that place.
	switch version := s.data[0] >> 4; protocol {
	case layers.EthernetTypeIPv4:
		return version != 4 || s.wire != int(protocol)
	case layers.EthernetTypeIPv6:
		const headerLength = 40
		return version != 6 || len(s.data) >= 10 && s.data[4]>>4 == 6 && vlanTagLength+headerLength+int(be16(s.data[8:])) == s.wire
	}
	return true
}

func (d *Decoder) loopback(s span, out *Segment) Result {
	const (
		familyIPv6Windows layers.ProtocolFamily = 23
		familyIPv6Solaris layers.ProtocolFamily = 26
	)
	if len(s.data) < 4 {
		return Truncated
	}
	// The byte order is that of the machine that captured, and families are small numbers.
	family := be32(s.data)
	family = min(family, bits.ReverseBytes32(family))
	if family > 0xff {
		return Malformed
	}
	switch layers.ProtocolFamily(family) {
	case layers.ProtocolFamilyIPv4, layers.ProtocolFamilyIPv6BSD, layers.ProtocolFamilyIPv6FreeBSD,
		layers.ProtocolFamilyIPv6Darwin, layers.ProtocolFamilyIPv6Linux, familyIPv6Windows, familyIPv6Solaris:
		return d.ip(s.skip(4), out)
	}
	return UnknownEncapsulation
}

// nflog looks for the packet among the attributes of a netfilter log message.
func (d *Decoder) nflog(s span, out *Segment) Result {
	const (
		headerLength     = 4 // of the message, and of each attribute
		attributePayload = 9
	)
	at := headerLength
	for at+headerLength <= len(s.data) {
		length, kind := be16(s.data[at:]), be16(s.data[at+2:])
		// The byte order is the host's. An attribute's type is a small number with two flag bits on top.
		if kind&0x3f00 != 0 {
			length, kind = bits.ReverseBytes16(length), bits.ReverseBytes16(kind)
		}
		if length < headerLength {
			return Malformed
		}
		if kind == attributePayload {
			return d.ip(s.skip(at).withLength(int(length)).skip(headerLength), out)
		}
		at += (int(length) + 3) &^ 3
	}
	return Truncated
}

// pktap unwraps the header in which macOS names the interface and the process.
func (d *Decoder) pktap(s span, out *Segment) Result {
	const (
		fixedLength  = 12
		recordPacket = 1
	)
	if len(s.data) < fixedLength {
		return Truncated
	}
	length := binary.LittleEndian.Uint32(s.data)
	record := binary.LittleEndian.Uint32(s.data[4:])
	link := binary.LittleEndian.Uint32(s.data[8:])
	switch {
	case record != recordPacket || link > 0xffff:
		return UnsupportedLink
	case length < fixedLength:
		return Malformed
	case uint64(length) > uint64(len(s.data)):
		return Truncated
	case !d.descend():
		return TooDeep
	}
	return d.link(uint16(link), s.skip(int(length)), out)
}
