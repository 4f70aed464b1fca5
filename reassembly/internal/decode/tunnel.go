package decode

import "github.com/google/gopacket/layers"

// noVNI is the VNI of a tunnel that has none.
const noVNI = 0

// tunnel decodes a tunnel's payload, which every kind of tunnel can name by an EtherType.
func (d *Decoder) tunnel(kind layers.EthernetType, vni uint32, s span, out *Segment) Result {
	if !d.descend() {
		return TooDeep
	}
	d.overlay.enterTunnel(vni)
	switch {
	case kind == layers.EthernetTypeTransparentEthernetBridging:
		return d.ethernet(s, out)
	case kind < firstEtherType: // keep-alives and IS-IS
		return NotTCP
	}
	return d.etherPayload(kind, s, out)
}
