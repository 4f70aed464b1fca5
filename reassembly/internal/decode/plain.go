package decode

import "github.com/google/gopacket/layers"

// Plain does what Decode would with the commonest packet, in one step: a whole, unfragmented IPv4 datagram without options,
// on Ethernet or in a cooked capture, with a TCP segment that is no SYN. It reports false for anything else.
func (d *Decoder) Plain(link uint16, data []byte, out *Segment) bool {
	const (
		versionAndLength = 4<<4 | ipv4Length/4
		headers          = ipv4Length + tcpLength
		ipv4             = uint16(layers.EthernetTypeIPv4)
	)
	switch {
	case len(data) < ethernetLength+headers:
		return false
	case link == linkEthernet && be16(data[12:]) == ipv4:
		data = data[ethernetLength:]
	case link == linkSLL2 && sll2Layout.holdsIPv4(data):
		data = data[sll2Layout.length:]
	case link == linkSLL && sllLayout.holdsIPv4(data):
		data = data[sllLayout.length:]
	default:
		return false
	}
	if len(data) < headers {
		return false
	}
	ip, tcp := data[:ipv4Length], data[ipv4Length:headers]
	length, start := int(be16(ip[2:])), ipv4Length+int(tcp[12]>>4)*4
	if ip[0] != versionAndLength || ip[9] != byte(layers.IPProtocolTCP) || be16(ip[6:])&(moreFragments|offsetMask) != 0 ||
		start < headers || start > length || length > len(data) || Flags(tcp[13])&SYN != 0 {
		return false
	}
	putMapped(&out.Src, ip[12:])
	putMapped(&out.Dst, ip[16:])
	out.SrcPort, out.DstPort, out.Seq, out.Ack = be16(tcp), be16(tcp[2:]), be32(tcp[4:]), be32(tcp[8:])
	out.HopLimit, out.Flags, out.Window = ip[8], Flags(tcp[13]), be16(tcp[14:])
	out.Overlay, out.Scaling, out.Missing = 0, Scaling{}, 0
	out.Payload, out.Selective = data[start:length], false
	d.options = d.options[:0] // On a line of its own, this stores only the length.
	d.pieces = d.pieces[:0]
	if start > headers {
		d.options = data[headers:start]
		out.Selective = !onlyTimestamps(d.options) && selective(d.options, out.Ack)
	}
	return true
}
