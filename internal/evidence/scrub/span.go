package scrub

import (
	"encoding/binary"
	"math"
)

const (
	opText   = 1
	opBinary = 2
	opClose  = 8
	opPong   = 10

	finalBit = 0x80
	maskBit  = 0x80
)

// span is a stretch of a new stream: an HTTP head, a WebSocket frame, or bytes that stand for lost ones.
type span struct {
	start, end int64
	present    int64 // from here on its bytes are left out of the capture

	header []byte
	body   standIn
	mask   [4]byte
}

func text(head string) span {
	return span{header: []byte(head), end: int64(len(head)), present: int64(len(head))}
}

func absent(size int64) span { return span{end: size} }

// unread is a text message that takes about size bytes. dvsniff looks past it for the next frame, as it did past the
// bytes that it stands for, and Wireshark keeps its place.
func unread(size int64, masked bool) span {
	body := standIn{fill: '?'}
	header := len(frame(finalBit|opText, body, size, masked, 0).header)
	return frame(finalBit|opText, body, size-int64(header), masked, 0)
}

func binaryFrame(body standIn, size int64, final, masked bool, mask uint32) span {
	first := byte(opBinary)
	if final {
		first |= finalBit
	}
	return frame(first, body, size, masked, mask)
}

func frame(first byte, body standIn, size int64, masked bool, mask uint32) span {
	s := span{body: body}
	size = max(size, int64(len(body.text)))
	switch {
	case size < 126:
		s.header = []byte{first, byte(size)}
	case size <= math.MaxUint16:
		s.header = binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(size))
	default:
		s.header = binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(size))
	}
	if masked {
		binary.BigEndian.PutUint32(s.mask[:], mask)
		s.header[1] |= maskBit
		s.header = append(s.header, s.mask[:]...)
	}
	s.end = int64(len(s.header)) + size
	s.present = s.end
	return s
}

// appendRange appends the bytes between two offsets of the stream.
func (s *span) appendRange(dst []byte, from, until int64) []byte {
	for offset := from; offset < until; offset++ {
		i := offset - s.start - int64(len(s.header))
		switch {
		case i < 0:
			dst = append(dst, s.header[offset-s.start])
		case i < int64(len(s.body.text)):
			dst = append(dst, s.body.text[i]^s.mask[i&3])
		default:
			dst = append(dst, s.body.fill^s.mask[i&3])
		}
	}
	return dst
}
