package decode

const tcpLength = 20

// tcp fills in all of out but the addresses. Options are skipped unread, so a cut or malformed one does no harm.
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
	out.Overlay = d.overlay.id
	out.Payload = h[min(headerLength, len(h)):]
	out.Missing = s.wire - headerLength - len(out.Payload)
	return TCP
}
