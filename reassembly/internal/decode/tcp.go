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
	d.options, out.Scaling = h[tcpLength:min(headerLength, len(h))], Scaling{}
	if out.Flags&SYN != 0 {
		out.Scaling = scaling(d.options)
	}
	out.Selective = len(d.options) > 0 && !onlyTimestamps(d.options) && selective(d.options, out.Ack)
	out.Overlay = d.overlay.id
	out.Payload = h[min(headerLength, len(h)):]
	out.Missing = s.wire - headerLength - len(out.Payload)
	return TCP
}

func scaling(options []byte) Scaling {
	const kind, length = 3, 3
	if found := option(options, kind, length); found != nil {
		return Scaling{Offered: true, Shift: found[2]}
	}
	return Scaling{}
}

func onlyTimestamps(options []byte) bool { return len(options) == 12 && be32(options) == 0x0101080a }

// selective goes by the first block, which lies below the acknowledgement if it only reports a duplicate (RFC 2883).
func selective(options []byte, ack uint32) bool {
	const kind, block, mostBlocks = 5, 8, 4
	for blocks := 1; blocks <= mostBlocks; blocks++ {
		if found := option(options, kind, 2+blocks*block); found != nil {
			return int32(be32(found[2:])-ack) > 0
		}
	}
	return false
}

// Timestamp returns the sender's clock from the timestamps option (RFC 7323) of the latest segment.
func (d *Decoder) Timestamp() (value uint32, present bool) {
	const kind, length = 8, 10
	if found := option(d.options, kind, length); found != nil {
		return be32(found[2:]), true
	}
	return 0, false
}

// option returns the first option of a kind and length, or nil.
func option(options []byte, kind byte, length int) []byte {
	const end, noOperation = 0, 1
	for len(options) >= length && options[0] != end {
		switch {
		case options[0] == noOperation:
			options = options[1:]
		case options[0] == kind && int(options[1]) == length:
			return options[:length]
		default:
			options = options[min(max(int(options[1]), 2), len(options)):]
		}
	}
	return nil
}
