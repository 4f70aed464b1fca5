package decode

import (
	"testing"

	"github.com/google/gopacket/layers"
)

func TestOverlayIsEqualOnlyWithinANetwork(t *testing.T) {
	link4, tagged := ether(typeIPv4), ether(typeVLAN)
	keyed := func(kind layers.EthernetType, key uint32) header {
		return &layers.GRE{Protocol: kind, KeyPresent: true, Key: key}
	}
	mirror := &layers.GRE{Protocol: 0x88be, SeqPresent: true}
	networks := map[string][][]header{
		"none": {
			{link4},
			{tagged, &layers.Dot1Q{Priority: 5, Type: typeIPv4}},
			{ether(typeMPLS), label(16, true)},
			{tagged, vlan(5, typeMPLS), label(16, true), make(raw, 4), link4},
			{tagged, vlan(5, typeIPv4), outer4(4)},
			{link4, outer4(protoGRE), keyed(typeIPv4, 0x500)},
			{link4, outer4(protoGRE), mirror, &layers.ERSPANII{Version: 1, SessionID: 3}, link4},
		},
		"vlan 5": {
			{tagged, vlan(5, typeIPv4)},
			{ether(0x88a8), &layers.Dot1Q{Priority: 7, DropEligible: true, VLANIdentifier: 5, Type: typeIPv4}},
			{tagged, vlan(0, typeVLAN), vlan(5, typeIPv4)},
			{tagged, vlan(5, typeMPLS), label(17, true)},
			{tagged, vlan(9, typeIPv4), outer4(protoGRE), mirror, &layers.ERSPANII{Version: 1}, tagged, vlan(5, typeIPv4)},
		},
		"vlan 6":      {{tagged, vlan(6, typeIPv4)}},
		"vlan 5 in 6": {{tagged, vlan(6, typeVLAN), vlan(5, typeIPv4)}},
		"vlan 6 in 5": {{tagged, vlan(5, typeVLAN), vlan(6, typeIPv4)}},
		"vlan 5 in 5": {{tagged, vlan(5, typeVLAN), vlan(5, typeIPv4)}},
		"vni 5": {
			{link4, outer4(protoUDP), udp(4789), vxlan(5), link4},
			{tagged, vlan(9, typeIPv6), outer6(protoUDP), &layers.UDP{SrcPort: 1, DstPort: 8472}, vxlan(5), link4},
			{link4, outer4(protoUDP), udp(6081), geneve(typeIPv4, 5)},
			{link4, outer4(protoGRE), keyed(typeBridged, 0x501), link4},
			{link4, outer4(protoGRE), keyed(typeBridged, 0x502), link4},
			{link4, outer4(protoUDP), udp(4789), vxlan(5), link4, outer4(4)},
		},
		"vni 6":           {{link4, outer4(protoUDP), udp(4789), vxlan(6), link4}},
		"vlan 6 in vni 5": {{link4, outer4(protoUDP), udp(4789), vxlan(5), tagged, vlan(6, typeIPv4)}},
		"vni 6 in 5": {
			{link4, outer4(protoUDP), udp(4789), vxlan(5), link4, outer4(protoUDP), udp(4789), vxlan(6), link4},
		},
	}
	overlayOf := func(headers []header) uint64 {
		return mustDecode(t, linkEthernet, carrying(message, append(headers, ip4(protoTCP))...), 0).Overlay
	}
	names := map[uint64]string{}
	for name, forms := range networks {
		want := overlayOf(forms[0])
		if other, taken := names[want]; taken {
			t.Errorf("%s and %s have the same overlay", name, other)
		}
		names[want] = name
		for i, form := range forms {
			if got := overlayOf(form); got != want {
				t.Errorf("%s: form %d has overlay %#x, and the first %#x", name, i, got, want)
			}
		}
	}
	if names[0] != "none" {
		t.Errorf("overlay 0 is %q, want none", names[0])
	}
}
