package decode

import (
	"slices"
	"testing"

	"github.com/google/gopacket/layers"
)

// patched returns packet with the bytes from an offset on replaced.
func patched(packet []byte, at int, with ...byte) []byte {
	packet = slices.Clone(packet)
	copy(packet[at:], with)
	return packet
}

func TestPacketsWithoutASegment(t *testing.T) {
	body := raw(message)
	plain4, plain6 := carrying(message, ip4(protoTCP)), carrying(message, ip6(protoTCP))
	tests := []struct {
		name   string
		link   uint16
		packet []byte
		want   Result
	}{
		{"arp", 1, build(ether(0x0806), body), NotTCP},
		{"spanning tree", 1, build(ether(38), raw{0x42, 0x42, 3}, body), NotTCP},
		{"vendor snap", 1, build(ether(38), raw{0xaa, 0xaa, 3, 0, 0, 0x0c, 8, 0}, raw(plain4)), NotTCP},
		{"ppp control", 9, build(raw{0xc0, 0x21}, body), NotTCP},
		{"mpls control channel", 1, build(ether(typeMPLS), label(13, true), raw{0x10, 0, 0, 7}, body), NotTCP},
		{"netlink", 113, build(raw{0, 0, 3, 0x38, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4}, body), NotTCP},
		{"dns", 101, build(ip4(protoUDP), udp(53), body), NotTCP},
		{"icmp quoting tcp", 101, build(ip4(1), make(raw, 8), raw(plain4)), NotTCP},
		{"icmpv6", 101, build(ip6(0), options6(58), body), NotTCP},
		{"other traffic on the vxlan port", 101, build(ip4(protoUDP), udp(4789), body), NotTCP},
		{"other traffic on the geneve port", 101, build(ip4(protoUDP), udp(6081), body), NotTCP},
		{"gre keep-alive", 101, build(ip4(protoGRE), &layers.GRE{}), NotTCP},
		{"key exchange", 101, build(ip4(protoUDP), udp(4500), make(raw, 4), body), NotTCP},

		{"wi-fi", 105, plain4, WiFi},
		{"link that is ethernet in its low byte", 257, build(ether(typeIPv4), raw(plain4)), UnsupportedLink},
		{"private use of 149", 149, plain4, UnsupportedLink},

		{"esp", 101, build(ip4(50), body), Encrypted},
		{"esp ipv6", 101, build(ip6(50), body), Encrypted},
		{"esp in udp", 101, build(ip4(protoUDP), udp(4500), body), Encrypted},
		{"macsec", 1, build(ether(0x88e5), body), Encrypted},

		{"unknown ethertype", 1, build(ether(0x88b5), body), UnknownEncapsulation},
		{"unknown family", 0, build(raw{99, 0, 0, 0}, body), UnknownEncapsulation},
		{"l2tp", 101, build(ip4(115), body), UnknownEncapsulation},
		{"gre route that gopacket panics on", 101, build(ip4(protoGRE), raw{0x40, 0, 8, 0}, body), UnknownEncapsulation},

		{"ip version", 101, patched(plain4, 0, 0x55), Malformed},
		{"ipv4 header length", 101, patched(plain4, 0, 0x44), Malformed},
		{"ipv4 length within its header", 101, patched(plain4, 2, 0, 19), Malformed},
		{"ipv4 length within the tcp header", 101, patched(plain4, 2, 0, 39), Malformed},
		{"ipv6 length within the tcp options", 101, patched(plain6, 4, 0, 31), Malformed},
		{"tcp header length", 101, patched(plain4, 32, 0x40), Malformed},
		{"extension beyond the packet", 101, build(ip6(60), raw{6, 200}, body), Malformed},
		{"udp length", 101, patched(build(ip4(protoUDP), udp(4789), body), 24, 0, 7), Malformed},
		{"gre fields that gopacket panics on", 101, build(ip4(protoGRE), raw{0xb0, 0, 8, 0}), Malformed},
		{"empty nflog attribute", 239, make([]byte, 40), Malformed},
	}
	for _, test := range tests {
		if _, got := decodeOne(test.link, test.packet, len(test.packet)); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestResultNames(t *testing.T) {
	var got []string
	for r := range Result(NumResults + 1) {
		got = append(got, r.String())
	}
	want := []string{
		"tcp", "not-tcp", "icmp", "fragment", "unsupported-link", "truncated", "malformed", "too-deep", "encrypted",
		"unknown-encapsulation", "wi-fi", "result-11",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
