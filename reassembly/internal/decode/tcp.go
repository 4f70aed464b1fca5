package decode

const tcpLength = 20

// tcp fills in all of out but the addresses. A cut or malformed option does no harm.
func (d *Decoder) tcp(s span, out *Segment) Result {
	h := s.data
	if len(h) < tcpLength {
		return s.shortOf(tcpLength)
	}
	headerLength := int(h[12]>>4) * 4
	if headerLength < tcpLength || headerLength > s.wire {
		return Malformed
	}
	out.SrcPort, out.DstPort = be16(h), be16(h[2:])
	out.Seq, out.Ack = be32(h[4:]), be32(h[8:])
	out.Flags, out.Window = Flags(h[13]), be16(h[14:])
	out.Scaling = (Scaling{})
	if out.Flags&SYN != 0 {
		out.Scaling = scaling(h[tcpLength:min(headerLength, len(h))])
	}
	out.Overlay = d.overlay.id
	out.Payload = h[min(headerLength, len(h)):]
	out.Missing = s.wire - headerLength - len(out.Payload)
	return TCP
}

func scaling(options []byte) Scaling {
	const end, noOperation, windowScale, windowScaleLength = 0, 1, 3, 3
	for len(options) >= windowScaleLength && options[0] != end {
		switch kind, length := options[0], int(options[1]); {
		case kind == noOperation:
			options = options[1:]
		case kind == windowScale && length == windowScaleLength:
			return Scaling{Offered: true, Shift: options[2]}
		default:
			options = options[min(max(length, 2), len(options)):]
		}
	}
	return Scaling{}
}
