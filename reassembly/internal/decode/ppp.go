package decode

import (
	"bytes"

	"github.com/google/gopacket/layers"
)

func (d *Decoder) pppoe(s span, out *Segment) Result {
	const headerLength = 6
	if len(s.data) < headerLength {
		return Truncated
	}
	return d.ppp(s.skip(headerLength), out)
}

func (d *Decoder) ppp(s span, out *Segment) Result {
	const firstControlProtocol = 0x8000
	if bytes.HasPrefix(s.data, []byte{0xff, 0x03}) { // HDLC's address and control bytes are optional
		s = s.skip(2)
	}
	if len(s.data) < 2 {
		return Truncated
	}
	protocol, length := layers.PPPType(be16(s.data)), 2
	if s.data[0]&1 != 0 { // the field is compressed to its odd, low byte
		protocol, length = protocol>>8, 1
	}
	switch {
	case protocol == layers.PPPTypeIPv4 || protocol == layers.PPPTypeIPv6:
		return d.ip(s.skip(length), out)
	case protocol == layers.PPPTypeMPLSUnicast || protocol == layers.PPPTypeMPLSMulticast:
		return d.mpls(s.skip(length), out)
	case protocol >= firstControlProtocol:
		return NotTCP
	}
	return UnknownEncapsulation
}
