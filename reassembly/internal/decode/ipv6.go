package decode

import "github.com/google/gopacket/layers"

const (
	ipv6Length         = 40
	minExtensionLength = 8
)

func (d *Decoder) ipv6(s span, out *Segment) Result {
	if len(s.data) < ipv6Length {
		return Truncated
	}
	out.Src, out.Dst = [16]byte(s.data[8:24]), [16]byte(s.data[24:40])
	out.HopLimit = s.data[7]
	next, length := layers.IPProtocol(s.data[6]), int(be16(s.data[4:]))
	s = s.skip(ipv6Length)

	if length == 0 { // a jumbogram, or left for the network card to fill in
		declared := uint64(s.wire)
		if next == layers.IPProtocolIPv6HopByHop {
			if jumbo := jumboLength(s.data); jumbo != 0 {
				declared = uint64(jumbo)
			}
		}
		if declared > MaxOffloadLength-ipv6Length {
			return Malformed
		}
		length = int(declared)
	}
	if next == layers.IPProtocolTCP { // the usual case, spared two calls
		return d.tcp(s.withLength(length), out)
	}
	return d.ipv6Payload(next, s.withLength(length), out)
}

// ipv6Payload walks the extension headers.
func (d *Decoder) ipv6Payload(next layers.IPProtocol, s span, out *Segment) Result {
	const moreFragments, offsetMask = 0x0001, 0xfff8
	for isExtension(next) {
		kind, length := next, extensionLength(next, s.data)
		if len(s.data) < length {
			return s.shortOf(length)
		}
		h := s.data[:length]
		next, s = layers.IPProtocol(h[0]), s.skip(length)

		if kind == layers.IPProtocolIPv6Routing {
			putFinalDestination(&out.Dst, h)
		}
		// An atomic fragment is the whole datagram, and must not mix with others of its id (RFC 6946).
		if field := be16(h[2:]); kind == layers.IPProtocolIPv6Fragment && field&(moreFragments|offsetMask) != 0 {
			return d.reassemble(fragment{
				span:     s,
				ipv6:     true,
				id:       be32(h[4:]),
				protocol: next,
				offset:   int(field & offsetMask),
				last:     field&moreFragments == 0,
			}, out)
		}
	}
	return d.ipPayload(next, s, out)
}

func isExtension(protocol layers.IPProtocol) bool {
	switch protocol {
	case layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Routing, layers.IPProtocolIPv6Fragment,
		layers.IPProtocolIPv6Destination, layers.IPProtocolAH:
		return true
	}
	return false
}

// extensionLength is the length of the extension header that data starts with, or the least it can be if data is
// too short to tell.
func extensionLength(kind layers.IPProtocol, data []byte) int {
	switch {
	case len(data) < 2 || kind == layers.IPProtocolIPv6Fragment:
		return minExtensionLength
	case kind == layers.IPProtocolAH:
		return minExtensionLength + int(data[1])*4
	}
	return minExtensionLength + int(data[1])*8
}

// jumboLength returns the value of the jumbo payload option in a hop-by-hop header, or 0.
func jumboLength(data []byte) uint32 {
	const pad1, jumboOptionLength = 0, 6
	data = data[:min(len(data), extensionLength(layers.IPProtocolIPv6HopByHop, data))]
	for at := 2; at+jumboOptionLength <= len(data); {
		switch data[at] {
		case layers.IPv6HopByHopOptionJumbogram:
			return be32(data[at+2:])
		case pad1:
			at++
		default:
			at += 2 + int(data[at+1])
		}
	}
	return 0
}

// putFinalDestination replaces the next stop of a source route by its end, which is where replies come from.
func putFinalDestination(to *[16]byte, routing []byte) {
	const sourceRoute, mobileHome, segmentRouting = 0, 2, 4
	kind, stopsLeft, addresses := routing[2], routing[3], routing[minExtensionLength:]
	if stopsLeft == 0 || len(addresses) < len(to) {
		return
	}
	switch kind {
	case sourceRoute:
		*to = [16]byte(addresses[len(addresses)-len(to):])
	case mobileHome, segmentRouting:
		*to = [16]byte(addresses)
	}
}
