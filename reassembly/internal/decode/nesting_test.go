package decode

import (
	"slices"
	"testing"

	"github.com/google/gopacket/layers"
	"pgregory.net/rapid"
)

func TestAnyNestingWithAnySnapLength(t *testing.T) {
	// Each carrier is an Ethernet frame with room for another inside.
	carriers := [][]header{
		{ether(typeIPv4), outer4(protoUDP), udp(4789), vxlan(1)},
		{ether(typeVLAN), vlan(3, typeIPv6), outer6(60), options6(protoUDP), udp(6081), geneve(typeBridged, 2, 0, 0, 0, 0)},
		{ether(typeIPv4), outer4(protoGRE), &layers.GRE{Protocol: typeBridged, ChecksumPresent: true}},
		{ether(typeIPv6), outer6(protoGRE), &layers.GRE{Protocol: 0x88be, SeqPresent: true}, &layers.ERSPANII{Version: 1}},
		{ether(typeMPLS), label(16, true), make(raw, 4)},
	}
	rapid.Check(t, func(t *rapid.T) {
		payload := drawBytes(t, "payload", 0, 100)
		packet := carrying(payload, ether(typeIPv4), ip4(protoTCP))
		end := len(packet)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(carriers)-1), 0, MaxDepth).Draw(t, "carriers") {
			packet = append(packet, drawBytes(t, "trailer", 0, 4)...)
			end -= len(packet)
			packet = build(slices.Concat(carriers[i], []header{raw(packet)})...)
			end += len(packet)
		}
		lost := rapid.IntRange(0, len(payload)+tcpHeaderLength-tcpLength).Draw(t, "lost")
		checkSegment(t, mustDecode(t, linkEthernet, packet, len(packet)), segmentOf(payload, false))
		checkSegment(t, mustDecode(t, linkEthernet, packet[:end-lost], len(packet)), cutBy(segmentOf(payload, false), lost))
	})
}
