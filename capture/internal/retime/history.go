package retime

import (
	"time"
	"unsafe"

	"dvsniff/reassembly"
)

const (
	kept = 32 // segments in each list of a history
	// Size is about the most memory that a Corrector takes.
	Size           = 4 * kept * int(unsafe.Sizeof(segment{}))
	sampleInterval = int64(250 * time.Millisecond)
)

// segment is a TCP header with its times.
type segment struct {
	reassembly.Header
	at      int64
	ticks   uint32 // its sender's clock
	stamped bool   // it has the timestamps option
}

func (s *segment) end() uint32 {
	if s.SYN || s.FIN {
		return s.Seq + uint32(s.Length) + 1
	}
	return s.Seq + uint32(s.Length)
}

func (s *segment) bare() bool { return s.end() == s.Seq && !s.RST }

// follows reports whether two segments go the same way on one socket.
func (s *segment) follows(other *segment) bool {
	return s.SrcPort == other.SrcPort && s.DstPort == other.DstPort && s.Src == other.Src && s.Dst == other.Dst
}

// answers reports whether a segment goes the other way on the socket of another, with an acknowledgement.
func (s *segment) answers(other *segment) bool {
	return s.SrcPort == other.DstPort && s.DstPort == other.SrcPort && s.Src == other.Dst && s.Dst == other.Src && s.ACK
}

// later compares sequence numbers.
func later(a, b uint32) bool { return int32(a-b) > 0 }

// history has a few of the segments so far, each list with the oldest first. The others are never decoded.
type history struct {
	headers    *reassembly.HeaderReader
	opening    []segment // among the first packets
	sampled    []segment // one in each of the latest sampleIntervals
	recent     []segment // among the last packets
	numbers    []int     // the places of those in the input
	nextSample int64
}

func (h *history) read(p *reassembly.Packet, shift int64) (s segment, ok bool) {
	header := h.headers.Read(p)
	if header == nil {
		return s, false
	}
	s.Header, s.at = *header, p.At.Time+shift
	s.ticks, s.stamped = h.headers.Timestamp()
	return s, true
}

// burst returns the segments among packets, up to the next jump.
func (h *history) burst(packets []reassembly.Packet, shift int64) (segments []segment) {
	for i := range packets {
		if i > 0 && !near(packets[i].At.Time, packets[i-1].At.Time) {
			break
		}
		if s, ok := h.read(&packets[i], shift); ok {
			segments = append(segments, s)
		}
	}
	return segments
}

func (h *history) sample(p *reassembly.Packet, shift int64) {
	h.nextSample = p.At.Time + shift + sampleInterval
	if s, ok := h.read(p, shift); ok {
		h.sampled = append(h.sampled[max(0, len(h.sampled)-kept+1):], s)
	}
}

// remember takes a run of packets that so many others came before.
func (h *history) remember(packets []reassembly.Packet, shift int64, before int) {
	for i := range min(len(packets), kept-before) {
		if s, ok := h.read(&packets[i], shift); ok {
			h.opening = append(h.opening, s)
		}
	}
	for len(h.recent) > 0 && h.numbers[0] < before+len(packets)-kept {
		h.recent, h.numbers = h.recent[1:], h.numbers[1:]
	}
	for i := max(0, len(packets)-kept); i < len(packets); i++ {
		if s, ok := h.read(&packets[i], shift); ok {
			h.recent, h.numbers = append(h.recent, s), append(h.numbers, before+i)
		}
	}
}

// direction returns the earliest and the latest segment that went the same way as another, or nils.
func (h *history) direction(s *segment) (earliest, latest *segment) {
	for _, list := range [...][]segment{h.opening, h.sampled, h.recent} {
		for i := range list {
			other := &list[i]
			if !other.follows(s) {
				continue
			}
			if earliest == nil || other.at < earliest.at {
				earliest = other
			}
			if latest == nil || other.at >= latest.at {
				latest = other
			}
		}
	}
	return earliest, latest
}
