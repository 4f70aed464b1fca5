package scrub

import (
	"encoding/binary"
	"math"
	"slices"

	"dvsniff/internal/spill"
)

const (
	opText   = 1
	opBinary = 2
	opClose  = 8
	opPing   = 9
	opPong   = 10

	finalBit = 0x80
	maskBit  = 0x80
)

// span is an HTTP head, a WebSocket frame, or bytes that stand for lost ones.
type span struct {
	size    int64
	present int64 // after so many, its bytes are left out of the capture

	header []byte
	body   standIn
	mask   [4]byte
}

func text(head string) span {
	return span{header: []byte(head), size: int64(len(head)), present: int64(len(head))}
}

func absent(size int64) span { return span{size: size} }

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
	s.size = int64(len(s.header)) + size
	s.present = s.size
	return s
}

// placedSpan is a span in its place in a new stream.
type placedSpan struct {
	start, present, end int64
	text                spill.Bytes // the header and the stand-in's text, masked
	fill                [4]byte     // masked, and repeated from the start of the span
}

func (s *span) placed(start int64, store *spill.Store) placedSpan {
	p := placedSpan{start: start, present: start + s.present, end: start + s.size}
	text := slices.Concat(s.header, s.body.text)
	for i := range s.body.text {
		text[len(s.header)+i] ^= s.mask[i&3]
	}
	for i, key := range s.mask {
		p.fill[(len(s.header)+i)&3] = s.body.fill ^ key
	}
	p.text = store.Put(text)
	return p
}

// appendRange appends the bytes between two offsets of the stream.
func (s *placedSpan) appendRange(dst []byte, from, until int64, store *spill.Store) []byte {
	from, until = from-s.start, until-s.start
	if textEnd := min(until, s.text.Len()); from < textEnd {
		dst, from = store.AppendTo(dst, s.text.Slice(from, textEnd)), textEnd
	}
	for ; from < until; from++ {
		dst = append(dst, s.fill[from&3])
	}
	return dst
}
