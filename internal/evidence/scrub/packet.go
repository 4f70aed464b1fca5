package scrub

import "encoding/binary"

const (
	flagFIN = 0x01
	flagSYN = 0x02
	flagRST = 0x04
	flagACK = 0x10

	openWindow   = 0xffff
	linkEthernet = 1

	etherIPv4   = 0x0800
	etherIPv6   = 0x86dd
	etherVLAN   = 0x8100
	vlanIDs     = 4094
	protocolTCP = 6
	ipv4Size    = 20
	tcpSize     = 20

	scaleOptionSize = 4
)

// appendPacket appends an Ethernet frame. VLAN tags stand for whatever kept equal addresses apart in the original.
func appendPacket(dst []byte, r route, vlan uint64, s *segment, payload []byte, missing int) []byte {
	be := binary.BigEndian
	dst = append(dst, 2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1)
	for ; vlan > 0; vlan = (vlan - 1) / vlanIDs {
		dst = be.AppendUint16(be.AppendUint16(dst, etherVLAN), uint16((vlan-1)%vlanIDs+1))
	}
	var options []byte
	if s.scales && s.flags&flagSYN != 0 {
		const noOperation, windowScale, length = 1, 3, 3
		options = []byte{noOperation, windowScale, length, s.shift}
	}
	size := uint16(tcpSize + len(options) + len(payload) + missing)
	var addresses []byte
	if src, to := r.src.Get().Addr(), r.dst.Get().Addr(); src.Is4() && to.Is4() {
		addresses = append(src.AsSlice(), to.AsSlice()...)
		dst = be.AppendUint16(dst, etherIPv4)
		ip := len(dst)
		dst = append(append(be.AppendUint16(append(dst, 0x45, 0), ipv4Size+size), 0, 0, 0x40, 0, s.hopLimit, protocolTCP, 0, 0), addresses...)
		be.PutUint16(dst[ip+10:], checksum(0, dst[ip:]))
	} else {
		src16, to16 := src.As16(), to.As16()
		addresses = append(src16[:], to16[:]...)
		dst = append(append(be.AppendUint16(append(be.AppendUint16(dst, etherIPv6), 0x60, 0, 0, 0), size), protocolTCP, s.hopLimit), addresses...)
	}
	tcp := len(dst)
	dst = be.AppendUint32(be.AppendUint32(be.AppendUint16(be.AppendUint16(dst, r.src.Get().Port()), r.dst.Get().Port()), s.seq), s.ack)
	dst = append(be.AppendUint16(append(dst, byte(tcpSize+len(options))/4<<4, s.flags), s.window), 0, 0, 0, 0)
	dst = append(append(dst, options...), payload...)
	be.PutUint16(dst[tcp+16:], checksum(uint64(^checksum(protocolTCP+uint64(size), addresses)), dst[tcp:]))
	return dst
}

// checksum is the Internet checksum of data, on top of an earlier sum.
func checksum(sum uint64, data []byte) uint16 {
	for i, b := range data {
		sum += uint64(b) << (8 * (^i & 1))
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return ^uint16(sum)
}
