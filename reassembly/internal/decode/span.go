package decode

import "encoding/binary"

// span is the rest of a packet from some header on.
type span struct {
	data []byte // what was captured
	wire int    // how long it was on the wire, never below len(data)
}

// skip drops n bytes, which must have been captured.
func (s span) skip(n int) span { return span{s.data[n:], s.wire - n} }

// withLength applies the length that a header declares, which drops padding and trailers. The header is believed
// even when it claims more than the wire length, since mirror ports cut packets without the capture knowing.
func (s span) withLength(n int) span { return span{s.data[:min(n, len(s.data))], n} }

// shortOf explains why the n bytes of a header are not all there, in a span whose length an outer header declared.
func (s span) shortOf(n int) Result {
	if n > s.wire {
		return Malformed
	}
	return Truncated
}

func be16(b []byte) uint16 { return binary.BigEndian.Uint16(b) }
func be32(b []byte) uint32 { return binary.BigEndian.Uint32(b) }
