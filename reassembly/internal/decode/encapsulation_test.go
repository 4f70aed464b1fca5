package decode

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"
)

// encapsulation is one way to carry a TCP segment.
type encapsulation struct {
	name    string
	link    uint16
	ipv6    bool // the innermost IP version
	headers []header
}

func encapsulations() []encapsulation {
	v4 := func(name string, link uint16, headers ...header) encapsulation {
		return encapsulation{name, link, false, slices.Concat(headers, []header{ip4(protoTCP)})}
	}
	v6 := func(name string, link uint16, headers ...header) encapsulation {
		return encapsulation{name, link, true, slices.Concat(headers, []header{ip6(protoTCP)})}
	}
	inGRE := func(name string, headers ...header) encapsulation {
		return v4(name, linkRaw, slices.Concat([]header{outer4(protoGRE)}, headers)...)
	}
	withOptions := ip4(protoTCP)
	withOptions.Options = []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}}
	nextStop := ip6(layers.IPProtocolIPv6Routing)
	nextStop.DstIP = slices.Repeat([]byte{0x20}, 16)
	routed := func(name string, kind byte, stops ...[]byte) encapsulation {
		h := raw{byte(protoTCP), byte(2 * len(stops)), kind, 1, 0, 0, 0, 0}
		return encapsulation{name, linkRaw, true, []header{nextStop, append(h, slices.Concat(stops...)...)}}
	}
	nflog := func(order binary.AppendByteOrder) raw {
		h := append(order.AppendUint16(order.AppendUint16(raw{2, 0, 0, 0}, 5), 10), 0, 0, 0, 0)
		return order.AppendUint16(order.AppendUint16(h, uint16(4+ipv4Length+tcpHeaderLength+len(message))), 9)
	}
	pktap := func(link byte) raw { return append(raw{108, 0, 0, 0, 1, 0, 0, 0, link}, make(raw, 99)...) }
	erspan3 := func(frameType, subheader byte) raw {
		return append(raw{0x20, 0, 0, 1, 0, 0, 0, 0, 0, 0, frameType << 2, subheader}, make(raw, 8*subheader)...)
	}

	return []encapsulation{
		v4("ethernet", 1, ether(typeIPv4)),
		v6("ethernet ipv6", 1, ether(typeIPv6)),
		v4("snap", 1, ether(103), &layers.LLC{DSAP: 0xaa, SSAP: 0xaa, Control: 3},
			&layers.SNAP{OrganizationalCode: []byte{0, 0, 0}, Type: typeIPv4}),
		v4("pppoe", 1, ether(0x8864), &layers.PPPoE{Version: 1, Type: 1}, &layers.PPP{PPPType: layers.PPPTypeIPv4}),
		v6("pppoe compressed", 1, ether(0x8864), &layers.PPPoE{Version: 1, Type: 1}, raw{0x57}),
		v4("ppp", 9, raw{0xff, 3, 0, 0x21}),
		v4("ppp mpls", 50, raw{0xff, 3, 2, 0x81}, label(16, true)),
		v4("sll", 113, raw{0, 0, 0, 1, 0, 6, 1, 2, 3, 4, 5, 6, 0, 0, 8, 0}),
		v4("sll with an address too long for gopacket", 113, raw{0, 0, 0, 32, 0, 200, 1, 2, 3, 4, 5, 6, 7, 8, 8, 0}),
		v4("sll vlan", 113, raw{0, 0, 0, 1, 0, 6, 1, 2, 3, 4, 5, 6, 0, 0, 0x81, 0}, vlan(5, typeIPv4)),
		v6("sll2", 276, raw{0x86, 0xdd, 0, 0, 0, 0, 0, 2, 0, 1, 0, 6, 1, 2, 3, 4, 5, 6, 0, 0}),
		v4("null", 0, &layers.Loopback{Family: layers.ProtocolFamilyIPv4}),
		v4("null big-endian", 0, raw{0, 0, 0, 2}),
		v6("null netbsd", 0, raw{24, 0, 0, 0}),
		v6("null freebsd", 0, raw{0, 0, 0, 28}),
		v6("null macos", 0, raw{30, 0, 0, 0}),
		v6("loop", 108, raw{0, 0, 0, 24}),
		v4("raw", 101), v6("raw ipv6", 101), v4("raw 12", 12), v6("raw 14", 14), v4("raw 228", 228), v6("raw 229", 229),
		v4("nflog", 239, nflog(binary.LittleEndian)),
		v4("nflog big-endian", 239, nflog(binary.BigEndian)),
		v4("pktap", 258, pktap(1), ether(typeIPv4)),
		v6("pktap 149", 149, pktap(12)),

		v4("vlan", 1, ether(typeVLAN), vlan(5, typeIPv4)),
		v4("qinq", 1, ether(0x88a8), vlan(5, typeVLAN), vlan(6, typeIPv4)),
		v6("qinq 9100", 1, ether(0x9100), vlan(5, typeVLAN), vlan(6, typeIPv6)),
		v4("mpls", 1, ether(typeMPLS), label(16, false), label(17, true)),
		v6("mpls ipv6", 1, ether(typeMPLS), label(2, true)),
		v4("pseudowire", 1, ether(typeMPLS), label(16, true), raw{0, 0, 0, 1}, ether(typeIPv4)),
		v4("pseudowire bare", 1, ether(typeMPLS), label(16, true), etherTo(0, typeVLAN), vlan(5, typeIPv4)),
		v4("pseudowire like ipv4", 1, ether(typeMPLS), label(16, true), etherTo(0x48, typeIPv4)),
		v6("pseudowire like ipv6", 1, ether(typeMPLS), label(16, true), etherTo(0x60, typeIPv6)),
		v4("mpls in ip", 101, outer4(layers.IPProtocolMPLSInIP), label(16, true)),
		v4("mpls in udp", 101, outer4(protoUDP), udp(6635), label(16, true)),

		v4("vxlan", 1, ether(typeIPv4), outer4(protoUDP), udp(4789), vxlan(9), ether(typeIPv4)),
		v6("vxlan 8472", 101, outer6(protoUDP), udp(8472), vxlan(9), ether(typeIPv6)),
		v4("geneve", 101, outer4(protoUDP), udp(6081), geneve(typeBridged, 9), ether(typeIPv4)),
		v4("geneve options", 101, outer4(protoUDP), udp(6081), geneve(typeIPv4, 9, 1, 8, 1, 1, 9, 9, 9, 9)),
		inGRE("gre", &layers.GRE{Protocol: typeIPv4}),
		inGRE("gre fields", &layers.GRE{Protocol: typeIPv4, ChecksumPresent: true, KeyPresent: true, SeqPresent: true}),
		inGRE("gre bridged", &layers.GRE{Protocol: typeBridged}, ether(typeIPv4)),
		inGRE("nvgre", &layers.GRE{Protocol: typeBridged, KeyPresent: true, Key: 0x901}, ether(typeIPv4)),
		inGRE("pptp", &layers.GRE{Protocol: 0x880b, Version: 1, KeyPresent: true, AckPresent: true}, raw{0x21}),
		inGRE("erspan 1", &layers.GRE{Protocol: 0x88be}, ether(typeIPv4)),
		inGRE("erspan 2", &layers.GRE{Protocol: 0x88be, SeqPresent: true}, &layers.ERSPANII{Version: 1}, ether(typeIPv4)),
		inGRE("erspan 3", &layers.GRE{Protocol: 0x22eb, SeqPresent: true}, erspan3(0, 0), ether(typeIPv4)),
		inGRE("erspan 3 subheader", &layers.GRE{Protocol: 0x22eb}, erspan3(0, 1), ether(typeIPv4)),
		inGRE("erspan 3 ip", &layers.GRE{Protocol: 0x22eb}, erspan3(2, 0)),
		v4("4 in 4", 101, outer4(4)), v6("6 in 4", 101, outer4(41)),
		v4("4 in 6", 101, outer6(4)), v6("6 in 6", 101, outer6(41)),
		v4("ethernet in ipv6", 101, outer6(143), ether(typeIPv4)),

		{"ipv4 options", 101, false, []header{withOptions}},
		{"ipv4 ah", 101, false, []header{ip4(51), authentication(protoTCP)}},
		{"ipv6 extensions", 101, true, []header{
			ip6(0), options6(43), raw{60, 0, 0, 0, 0, 0, 0, 0}, options6(51), authentication(protoTCP),
		}},
		{"ipv6 atomic fragment", 101, true, []header{ip6(44), raw{6, 0xff, 0, 0, 0, 0, 0, 1}}},
		routed("ipv6 source route", 0, nextStop.DstIP, server6),
		routed("ipv6 segment routing", 4, server6, nextStop.DstIP),
	}
}

func forEachEncapsulation(t *testing.T, check func(t *testing.T, link uint16, packet []byte, want Segment)) {
	for _, e := range encapsulations() {
		t.Run(e.name, func(t *testing.T) {
			check(t, e.link, carrying(message, e.headers...), segmentOf(message, e.ipv6))
		})
	}
}

func TestWholePacketWithAnyWireLength(t *testing.T) {
	forEachEncapsulation(t, func(t *testing.T, link uint16, packet []byte, want Segment) {
		for _, wireLength := range []int{len(packet), 0, -1, 30, len(packet) + 4} {
			checkSegment(t, mustDecode(t, link, packet, wireLength), want)
		}
	})
}

func TestTrailerIsNotPayload(t *testing.T) {
	forEachEncapsulation(t, func(t *testing.T, link uint16, packet []byte, want Segment) {
		packet = append(packet, 0xde, 0xad, 0xbe, 0xef)
		checkSegment(t, mustDecode(t, link, packet, len(packet)), want)
	})
}

func TestCutAtEveryByte(t *testing.T) {
	forEachEncapsulation(t, func(t *testing.T, link uint16, packet []byte, want Segment) {
		endOfFixedPart := len(packet) - len(message) - tcpHeaderLength + tcpLength
		for n := range packet {
			for _, wireLength := range []int{len(packet), 0} {
				if n >= endOfFixedPart {
					checkSegment(t, mustDecode(t, link, packet[:n:n], wireLength), cutBy(want, len(packet)-n))
				} else if _, result := decodeOne(link, packet[:n:n], wireLength); result != Truncated {
					t.Fatalf("%d bytes of %d gave %v, want truncated", n, wireLength, result)
				}
			}
		}
	})
}

func TestWholePacketsAllocateNothing(t *testing.T) {
	forEachEncapsulation(t, func(t *testing.T, link uint16, packet []byte, _ Segment) {
		var d Decoder
		var out Segment
		if n := testing.AllocsPerRun(10, func() { d.Decode(link, packet, len(packet), Origin{}, &out) }); n != 0 {
			t.Errorf("%v allocations a packet", n)
		}
	})
}

func TestDepthLimit(t *testing.T) {
	for depth, want := range map[int]Result{MaxDepth: TCP, MaxDepth + 1: TooDeep} {
		headers := append(slices.Repeat([]header{outer4(4)}, depth), ip4(protoTCP))
		if _, got := decodeOne(linkRaw, carrying(message, headers...), 0); got != want {
			t.Errorf("%d tunnels gave %v, want %v", depth, got, want)
		}
	}
}

func TestIPUnderMPLSThatLooksLikeEthernet(t *testing.T) {
	ip := ip4(protoTCP)
	ip.SrcIP = []byte{8, 0, 0x45, 1} // where Ethernet has its type and then the IP version
	got := mustDecode(t, linkEthernet, carrying(message, ether(typeMPLS), label(16, true), ip), 0)
	want := segmentOf(message, false)
	want.Src = [16]byte(ip.SrcIP.To16())
	checkSegment(t, got, want)
}
