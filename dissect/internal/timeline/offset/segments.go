package offset

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	recentBits, streamBits = 12, 10
	// maxHeads and maxTails bound the streams by which a file is known to go on from another.
	maxHeads, maxTails = 256, 512
)

type segmentState uint8

const (
	vacant segmentState = iota
	awaitingAck
	settled // acknowledged, or sent again, so that an acknowledgement could be for either copy
)

type segment struct {
	time  int64
	end   uint32
	state segmentState
}

// Segments finds the exchanges of TCP in one file. It goes by sequence numbers, which NAT leaves as they are.
type Segments struct {
	sample  sample
	recent  [1 << recentBits]segment // by the hash of end; a newcomer takes the place
	streams [1 << streamBits]stream  // the same, by flow
	extent  Extent
}

// Segments starts the sample of a file, and ends that of the one before.
func (s *Survey) Segments(source int, name string) *Segments {
	return &Segments{sample: s.sample(source), extent: Extent{source: source, name: name}}
}

func (s *Segments) slot(end uint32) *segment { return &s.recent[end*0x9e3779b1>>(32-recentBits)] }

// find returns the recent segment that ended at a sequence number, or nil.
func (s *Segments) find(end uint32) *segment {
	if found := s.slot(end); found.state != vacant && found.end == end {
		return found
	}
	return nil
}

// Cover takes a moment of the file that has no segment: another packet, or the end of the capture.
func (s *Segments) Cover(at int64) { s.extent.cover(at) }

// Stepped says what has to be added to the file's last times, after a step of its clock, to go on from its first ones.
// The times that are given here have had it added.
func (s *Segments) Stepped(by time.Duration) { s.extent.step = by }

// Add takes the next segment of the file.
func (s *Segments) Add(h *reassembly.Header, at int64) {
	s.extent.cover(at)
	s.extent.hosts.add(h.Hosts())
	if asked := s.find(h.Ack); h.ACK && asked != nil && asked.state == awaitingAck {
		asked.state = settled
		// If a capture lost the first acknowledgement, the next must not pass for it.
		key := mix(uint64(h.Ack)<<32|uint64(h.Seq), uint64(h.Length)<<16|uint64(h.Window))
		s.sample.add(key, exchange{asked: asked.time, answered: at})
	}
	end := h.Seq + uint32(h.Length)
	if h.SYN {
		end++
	} else if h.Length <= 1 { // Keep-alives, which may carry a byte, are all alike.
		return
	}
	s.follow(h, end, at)
	if same := s.find(end); same == nil {
		*s.slot(end) = segment{time: at, end: end, state: awaitingAck}
	} else if time.Duration(at-same.time) > echoWindow {
		same.state = settled
	}
}

// follow notes how far a segment takes its stream.
func (s *Segments) follow(h *reassembly.Header, end uint32, at int64) {
	flow := mix(h.Src+uint64(h.SrcPort), h.Dst+uint64(h.DstPort))
	known := &s.streams[flow>>(64-streamBits)]
	if known.flow != flow || h.SYN {
		*known = stream{flow: flow, start: h.Seq, end: end}
		if !h.SYN && len(s.extent.heads) < maxHeads {
			s.extent.heads = append(s.extent.heads, *known)
		}
	}
	if known.last = at; int32(end-known.end) > 0 {
		known.end = end
	}
}

// Extent returns where the file's streams begin and end, once the last segment is in.
func (s *Segments) Extent() Extent {
	var tails []stream
	for _, known := range &s.streams {
		if known.flow != 0 {
			tails = append(tails, known)
		}
	}
	slices.SortStableFunc(tails, func(a, b stream) int { return cmp.Compare(b.last, a.last) })
	extent := s.extent
	extent.tails = slices.Clone(tails[:min(len(tails), maxTails)])
	slices.SortFunc(extent.tails, func(a, b stream) int { return cmp.Compare(a.flow, b.flow) })
	return extent
}
