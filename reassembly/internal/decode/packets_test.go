package decode

import (
	"encoding/binary"
	"net"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// Test packets are lists of headers, outermost first, and come from gopacket's serializers where it has them.
type (
	header = gopacket.SerializableLayer
	raw    = gopacket.Payload
)

const (
	typeIPv4    = layers.EthernetTypeIPv4
	typeIPv6    = layers.EthernetTypeIPv6
	typeVLAN    = layers.EthernetTypeDot1Q
	typeMPLS    = layers.EthernetTypeMPLSUnicast
	typeBridged = layers.EthernetTypeTransparentEthernetBridging
	protoTCP    = layers.IPProtocolTCP
	protoUDP    = layers.IPProtocolUDP
	protoGRE    = layers.IPProtocolGRE
)

var (
	client4, server4 = net.ParseIP("192.0.2.1"), net.ParseIP("192.0.2.2")
	client6, server6 = net.ParseIP("2001:db8::1"), net.ParseIP("2001:db8::2")
	message          = []byte("the quick brown fox jumps over the lazy dog")
)

// failer is what *testing.T and *rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func build(headers ...header) []byte {
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, headers...); err != nil {
		panic(err)
	}
	return slices.Clip(buffer.Bytes())
}

// ether is raw because gopacket pads short frames.
func ether(kind layers.EthernetType) raw { return etherTo(0x02, kind) }

func etherTo(firstByte byte, kind layers.EthernetType) raw {
	return binary.BigEndian.AppendUint16([]byte{firstByte, 0, 0x5e, 0, 0x53, 2, 2, 0, 0x5e, 0, 0x53, 1}, uint16(kind))
}

func vlan(id uint16, kind layers.EthernetType) header {
	return &layers.Dot1Q{VLANIdentifier: id, Type: kind}
}

func label(n uint32, bottom bool) header { return &layers.MPLS{Label: n, StackBottom: bottom, TTL: 64} }

func ip4(protocol layers.IPProtocol) *layers.IPv4 {
	return &layers.IPv4{Version: 4, TTL: 64, Protocol: protocol, SrcIP: client4, DstIP: server4}
}

func ip6(next layers.IPProtocol) *layers.IPv6 {
	return &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: next, SrcIP: client6, DstIP: server6}
}

func outer4(protocol layers.IPProtocol) header {
	ip := ip4(protocol)
	ip.SrcIP, ip.DstIP = net.ParseIP("198.51.100.1"), net.ParseIP("198.51.100.2")
	return ip
}

func outer6(next layers.IPProtocol) header {
	ip := ip6(next)
	ip.SrcIP, ip.DstIP = net.ParseIP("2001:db8:f::1"), net.ParseIP("2001:db8:f::2")
	return ip
}

// options6 is a hop-by-hop or destination header with only padding in it.
func options6(next layers.IPProtocol) raw { return raw{byte(next), 0, 1, 4, 0, 0, 0, 0} }

func authentication(next layers.IPProtocol) raw { return append(raw{byte(next), 4}, make(raw, 22)...) }

func udp(port layers.UDPPort) header { return &layers.UDP{SrcPort: 50000, DstPort: port} }

func vxlan(vni uint32) header { return &layers.VXLAN{ValidIDFlag: true, VNI: vni} }

func geneve(kind layers.EthernetType, vni uint32, options ...byte) raw {
	h := binary.BigEndian.AppendUint16([]byte{byte(len(options) / 4), 0}, uint16(kind))
	return append(binary.BigEndian.AppendUint32(h, vni<<8), options...)
}

// tcpHeaderLength is that of tcpHeader, which has the timestamp option.
const tcpHeaderLength = 32

func tcpHeader() header {
	return &layers.TCP{
		SrcPort: 40000, DstPort: 443, Seq: 0xfffffff0, Ack: 7, ACK: true, FIN: true,
		Options: []layers.TCPOption{
			{OptionType: layers.TCPOptionKindNop}, {OptionType: layers.TCPOptionKindNop},
			{OptionType: layers.TCPOptionKindTimestamps, OptionData: make([]byte, 8)},
		},
	}
}

// carrying builds a packet that has tcpHeader and payload under the given headers.
func carrying(payload []byte, headers ...header) []byte {
	return build(slices.Concat(headers, []header{tcpHeader(), raw(payload)})...)
}

// segmentOf is what carrying's packet should decode to.
func segmentOf(payload []byte, ipv6 bool) Segment {
	s := Segment{
		Src: [16]byte(client4), Dst: [16]byte(server4), SrcPort: 40000, DstPort: 443,
		Seq: 0xfffffff0, Ack: 7, Flags: ACK | FIN, HopLimit: 64, Payload: payload,
	}
	if ipv6 {
		s.Src, s.Dst = [16]byte(client6), [16]byte(server6)
	}
	return s
}

// cutBy is s after a snap length took n bytes from the end of its packet.
func cutBy(s Segment, n int) Segment {
	s.Missing = min(n, len(s.Payload))
	s.Payload = s.Payload[:len(s.Payload)-s.Missing]
	return s
}

func decodeOne(link uint16, data []byte, wireLength int) (Segment, Result) {
	var out Segment
	result := new(Decoder).Decode(link, data, wireLength, Origin{}, &out)
	return out, result
}

func mustDecode(t failer, link uint16, data []byte, wireLength int) Segment {
	t.Helper()
	out, result := decodeOne(link, data, wireLength)
	if result != TCP {
		t.Fatalf("%d of %d bytes gave %v, want tcp", len(data), wireLength, result)
	}
	return out
}

// checkSegment leaves out the overlay, whose value is arbitrary.
func checkSegment(t failer, got, want Segment) {
	t.Helper()
	got.Overlay = want.Overlay
	if diff := cmp.Diff(want, got, cmp.Comparer(slices.Equal[[]byte])); diff != "" {
		t.Fatalf("segment (-want +got):\n%s", diff)
	}
}
