package scrub

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"dvsniff/internal/spill"
	"dvsniff/reassembly"
)

// icmp is a reassembly.ICMP, as a spill.List can hold it.
type icmp struct {
	from       spill.AddrPort
	mtu        uint32
	kind, code uint8
}

func icmpOf(m reassembly.ICMP) icmp {
	if !m.From.IsValid() {
		return icmp{}
	}
	return icmp{spill.AddrPortOf(netip.AddrPortFrom(m.From, 0)), m.MTU, m.Type, m.Code}
}

// wrap turns a new frame without payload into the error that quotes it.
func (m icmp) wrap(frame []byte, r route) []byte {
	const protocolICMP, protocolICMPv6, ipv6Size, icmpHops = 1, 58, 40, 64
	be, from, to := binary.BigEndian, m.from.Get().Addr(), r.src.Get().Addr()
	v4, ip := to.Is4() && r.dst.Get().Addr().Is4(), len(frame)-tcpSize-ipv6Size
	if v4 {
		ip = len(frame) - tcpSize - ipv4Size
	}
	message := append(be.AppendUint32([]byte{m.kind, m.code, 0, 0}, m.mtu), frame[ip:]...)
	size, from16, to16 := uint16(len(message)), from.As16(), to.As16()
	if v4 {
		header := slices.Concat(be.AppendUint16([]byte{0x45, 0}, ipv4Size+size), []byte{0, 0, 0, 0, icmpHops, protocolICMP, 0, 0}, from16[12:], to16[12:])
		be.PutUint16(header[10:], checksum(0, header))
		be.PutUint16(message[2:], checksum(0, message))
		return slices.Concat(frame[:ip], header, message)
	}
	addresses := slices.Concat(from16[:], to16[:])
	be.PutUint16(message[2:], checksum(uint64(^checksum(protocolICMPv6+uint64(size), addresses)), message))
	return slices.Concat(frame[:ip], be.AppendUint16([]byte{0x60, 0, 0, 0}, size), []byte{protocolICMPv6, icmpHops}, addresses, message)
}
