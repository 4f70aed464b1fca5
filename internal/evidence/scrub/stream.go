package scrub

import (
	"dvsniff/internal/spill"
	"dvsniff/reassembly"
)

// stream is one direction of a socket, as it was captured.
type stream struct {
	chunks spill.List[chunk]
	size   int64
	found  int // the chunk in which the latest message ended
	lostIn int // the chunk in which messages were first lost since that one, or noLoss
}

// chunk is the part of a stream that one packet brought, or a gap.
type chunk struct {
	at         reassembly.Position
	start, end int64
	gap        bool
}

func (c chunk) size() int64 { return c.end - c.start }

func (s *stream) add(c chunk, size int64) {
	c.start, c.end = s.size, s.size+size
	s.size = c.end
	if n := s.chunks.Len(); n > 0 {
		if last := s.chunks.At(n - 1); last.at == c.at && last.gap == c.gap {
			last.end = c.end
			s.chunks.Set(n-1, last)
			return
		}
	}
	s.chunks.Append(c)
}

// find returns the chunk that a packet brought. Messages come in the order of the stream, so it looks only forwards.
func (s *stream) find(at reassembly.Position) int {
	for i := s.found; i < s.chunks.Len(); i++ {
		if c := s.chunks.At(i); c.at == at && !c.gap {
			s.found = i
			break
		}
	}
	return s.found
}
