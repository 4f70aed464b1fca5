package decode

import (
	"encoding/binary"
	"math"
	"testing"
)

var (
	unsized4 = raw(patched(build(ip4(protoTCP)), 2, 0, 0))
	unsized6 = raw(build(ip6(protoTCP)))
)

func jumbogram(length uint32) raw {
	return binary.BigEndian.AppendUint32(append(build(ip6(0)), 6, 1, 0, 1, 5, 0, 0, 0, 0, 0, 0xc2, 4), length)
}

func TestLengthZeroIsTakenFromTheWire(t *testing.T) {
	unsizedUDP := raw(patched(build(udp(4789)), 4, 0, 0))
	for _, e := range []encapsulation{
		{"ipv4", 1, false, []header{ether(typeIPv4), unsized4}},
		{"ipv6", 1, true, []header{ether(typeIPv6), unsized6}},
		{"ipv6 hop-by-hop", 101, true, []header{raw(build(ip6(0))), options6(protoTCP)}},
		{"vxlan", 101, false, []header{raw(patched(unsized4, 9, 17)), unsizedUDP, vxlan(1), ether(typeIPv4), unsized4}},
	} {
		t.Run(e.name, func(t *testing.T) {
			for _, size := range []int{3000, 200_000} {
				payload := counting(size, 0)
				packet, want := carrying(payload, e.headers...), segmentOf(payload, e.ipv6)
				checkSegment(t, mustDecode(t, e.link, packet, len(packet)), want)
				checkSegment(t, mustDecode(t, e.link, packet, 0), want)
				checkSegment(t, mustDecode(t, e.link, packet[:200], len(packet)), cutBy(want, len(packet)-200))
			}
		})
	}
}

func TestJumboOptionGivesTheLength(t *testing.T) {
	payload := counting(100_000, 0)
	packet, want := carrying(payload, jumbogram(16+tcpHeaderLength+100_000)), segmentOf(payload, true)
	checkSegment(t, mustDecode(t, linkRaw, append(packet, 1, 2, 3, 4), 0), want)
	checkSegment(t, mustDecode(t, linkRaw, packet[:200], 0), cutBy(want, len(packet)-200))
}

func TestAbsurdLengthIsMalformed(t *testing.T) {
	for _, ip := range []raw{unsized4, unsized6, jumbogram(math.MaxUint32)} {
		if _, got := decodeOne(linkRaw, carrying(message, ip), MaxOffloadLength+1); got != Malformed {
			t.Errorf("% x gave %v, want malformed", []byte(ip), got)
		}
	}
}

func TestPacketCutByAMirror(t *testing.T) {
	inner := carrying(message, ether(typeIPv4), ip4(protoTCP))
	packet := build(outer4(protoUDP), udp(4789), vxlan(1), raw(inner[:len(inner)-10]))
	checkSegment(t, mustDecode(t, linkRaw, packet, len(packet)), cutBy(segmentOf(message, false), 10))
}

func TestMalformedTCPOptionsAreIgnored(t *testing.T) {
	for _, option := range [][]byte{{8, 0}, {8, 1}, {8, 255}} {
		packet := patched(carrying(message, ip4(protoTCP)), ipv4Length+tcpLength, option...)
		checkSegment(t, mustDecode(t, linkRaw, packet, 0), segmentOf(message, false))
	}
}
