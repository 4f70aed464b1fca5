package wiretest

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"dvsniff/reassembly"
)

// ICMP returns the error with which a router answers an Ethernet packet of IPv4 and TCP, one Step later.
func ICMP(about reassembly.Packet, from string, kind, code uint8, mtu uint16) reassembly.Packet {
	const ethernet, ip, quoted = 14, 20, 28
	original := about.Data[ethernet:]
	data := slices.Concat(about.Data[:ethernet],
		[]byte{0x45, 0, 0, ip + 8 + quoted, 0, 0, 0, 0, 64, 1, 0, 0}, netip.MustParseAddr(from).AsSlice(), original[12:16],
		binary.BigEndian.AppendUint16([]byte{kind, code, 0, 0, 0, 0}, mtu), original[:quoted])
	about.Data, about.Length = data, len(data)
	about.At.Time, about.At.Packet = about.At.Time+int64(Step), 0
	return about
}
