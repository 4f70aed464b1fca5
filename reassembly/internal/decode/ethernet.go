package decode

import (
	"bytes"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

const (
	ethernetLength = 14
	vlanTagLength  = 4
	vlanIDMask     = 0x0fff
)

// EtherTypes that gopacket does not name.
const (
	firstEtherType      layers.EthernetType = 0x0600 // smaller values are 802.3 lengths
	etherTypeWakeOnLAN  layers.EthernetType = 0x0842
	etherTypeNHRP       layers.EthernetType = 0x2001
	etherTypeERSPAN3    layers.EthernetType = 0x22eb
	etherTypeDECConsole layers.EthernetType = 0x6002
	etherTypeRARP       layers.EthernetType = 0x8035
	etherTypePause      layers.EthernetType = 0x8808
	etherTypeLACP       layers.EthernetType = 0x8809
	etherTypeRealtek    layers.EthernetType = 0x8899
	etherTypeHomePlug   layers.EthernetType = 0x88e1
	etherTypeMACsec     layers.EthernetType = 0x88e5
	etherTypePTP        layers.EthernetType = 0x88f7
	etherTypeCFM        layers.EthernetType = 0x8902
	etherTypeIEEE1905   layers.EthernetType = 0x893a
	etherTypeOldQinQ    layers.EthernetType = 0x9100
)

func (d *Decoder) ethernet(s span, out *Segment) Result {
	if len(s.data) < ethernetLength {
		return Truncated
	}
	kind := layers.EthernetType(be16(s.data[12:]))
	if kind == layers.EthernetTypeIPv4 || kind == layers.EthernetTypeIPv6 {
		return d.ip(s.skip(ethernetLength), out)
	}
	if isWiFiData(s.data) {
		return d.census.blocked(WiFi, "802.11 frames marked as Ethernet", unnumbered)
	}
	return d.etherPayload(kind, s.skip(ethernetLength), out)
}

// isWiFiData recognises an unencrypted 802.11 data frame, which Windows' pktmon saves under the link type of Ethernet.
func isWiFiData(frame []byte) bool {
	const versionAndType, data, withQoS = 0x0f, 0x08, 0x80
	if frame[0]&versionAndType != data {
		return false
	}
	length := 24
	if frame[0]&withQoS != 0 {
		length += 2
	}
	return len(frame) > length && bytes.HasPrefix(frame[length:], []byte("\xaa\xaa\x03\x00\x00\x00"))
}

// etherPayload decodes what an EtherType announces, after any VLAN tags and SNAP headers.
func (d *Decoder) etherPayload(kind layers.EthernetType, s span, out *Segment) Result {
	for {
		switch {
		case isVLAN(kind):
			if d.dot1q.DecodeFromBytes(s.data, gopacket.NilDecodeFeedback) != nil {
				return Truncated
			}
			d.overlay.addVLAN(d.dot1q.VLANIdentifier)
			kind, s = d.dot1q.Type, s.skip(vlanTagLength)
		case kind < firstEtherType:
			if d.llc.DecodeFromBytes(s.data, gopacket.NilDecodeFeedback) != nil {
				return Truncated
			}
			if d.llc.NextLayerType() != layers.LayerTypeSNAP {
				return NotTCP
			}
			if d.snap.DecodeFromBytes(d.llc.Payload, gopacket.NilDecodeFeedback) != nil {
				return Truncated
			}
			if !holdsEtherType(&d.snap) {
				return NotTCP
			}
			kind, s = d.snap.Type, s.skip(len(d.llc.Contents)+len(d.snap.Contents))
		default:
			return d.network(kind, s, out)
		}
	}
}

func (d *Decoder) network(kind layers.EthernetType, s span, out *Segment) Result {
	switch kind {
	case layers.EthernetTypeIPv4, layers.EthernetTypeIPv6:
		return d.ip(s, out)
	case layers.EthernetTypeMPLSUnicast, layers.EthernetTypeMPLSMulticast:
		return d.mpls(s, out)
	case layers.EthernetTypePPPoESession:
		return d.pppoe(s, out)
	case layers.EthernetTypePPP:
		return d.ppp(s, out)
	case etherTypeMACsec:
		return d.census.blocked(Encrypted, "MACsec", unnumbered)
	case layers.EthernetTypeARP, layers.EthernetTypePPPoEDiscovery, layers.EthernetTypeEAPOL,
		layers.EthernetTypeLinkLayerDiscovery, layers.EthernetTypeEthernetCTP, layers.EthernetTypeCiscoDiscovery,
		etherTypeWakeOnLAN, etherTypeNHRP, etherTypeDECConsole, etherTypeRARP, etherTypePause, etherTypeLACP,
		etherTypeRealtek, etherTypeHomePlug, etherTypePTP, etherTypeCFM, etherTypeIEEE1905:
		return NotTCP
	}
	return d.census.blocked(UnknownEncapsulation, "EtherType 0x%04x", int(kind))
}

func isVLAN(kind layers.EthernetType) bool {
	return kind == layers.EthernetTypeDot1Q || kind == layers.EthernetTypeQinQ || kind == etherTypeOldQinQ
}

// holdsEtherType is true for the codes of RFC 1042 and 802.1H. Under any other, the type is the vendor's own.
func holdsEtherType(snap *layers.SNAP) bool {
	code := string(snap.OrganizationalCode)
	return code == "\x00\x00\x00" || code == "\x00\x00\xf8"
}
