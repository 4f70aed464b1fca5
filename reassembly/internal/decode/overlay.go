package decode

import "math/bits"

// overlay names the virtual network that a packet is on, by what both directions of a connection have in common.
type overlay struct {
	vnis uint64 // the VNIs so far
	id   uint64 // the same, and the VLAN ids inside the innermost tunnel
}

// vniMark keeps VNI 5 apart from VLAN 5.
const vniMark = 1 << 24

func (o *overlay) addVLAN(id uint16) {
	if id != 0 { // a tag with id 0 carries only a priority
		o.id = mix(o.id, uint32(id))
	}
}

// enterTunnel forgets the VLANs outside, since each direction may take its own path between the tunnel's ends.
func (o *overlay) enterTunnel(vni uint32) {
	if vni != noVNI {
		o.vnis = mix(o.vnis, vniMark|vni)
	}
	o.id = o.vnis
}

// mix is sensitive to order, and the odd multiplier gives different results for different values on the same sum.
func mix(sum uint64, value uint32) uint64 {
	return (bits.RotateLeft64(sum, 29) ^ uint64(value)) * 0x9e3779b97f4a7c15
}
