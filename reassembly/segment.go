package reassembly

import "net/netip"

// Segment is the innermost TCP header of a packet.
type Segment struct {
	Src, Dst netip.AddrPort
	Overlay  uint64 // tells apart equal addresses on different VLANs and VNIs; 0 when there are none
	Seq, Ack uint32
	Window   uint16 // unscaled
	Flags    uint8
	HopLimit uint8 // the TTL
	// Scales is set on a SYN that offers to scale windows, by WindowShift bits.
	Scales      bool
	WindowShift uint8
	// Captured counts the payload bytes in the packet, and Missing those that the snap length cut off.
	Captured, Missing int
	// ICMP is set if the packet is an error that quotes the segment, of which only the addresses and Seq are then known.
	ICMP ICMP
}

// Segment returns the header of the last packet, if that was placed in a connection.
func (a *Assembler) Segment() Segment {
	s := &a.segment
	var icmp ICMP
	if a.icmpPacket == a.packets {
		icmp = a.icmp
	}
	return Segment{
		Src: netip.AddrPortFrom(address(s.Src), s.SrcPort), Dst: netip.AddrPortFrom(address(s.Dst), s.DstPort),
		Overlay: s.Overlay, Seq: s.Seq, Ack: s.Ack, Window: s.Window, Flags: uint8(s.Flags), HopLimit: s.HopLimit,
		Scales: s.Scaling.Offered, WindowShift: s.Scaling.Shift, Captured: len(s.Payload), Missing: s.Missing, ICMP: icmp,
	}
}
