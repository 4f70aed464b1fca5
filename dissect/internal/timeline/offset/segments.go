package offset

import (
	"cmp"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	recentBits = 12
	// maxHeads and maxTails bound the streams by which a file is known to go on from another.
	maxHeads, maxTails = 256, 512
	// maxHole is how far on a stream may resume after packets that the capture lost.
	maxHole = 64 << 10
)

type segmentState uint8

const (
	vacant segmentState = iota
	missed              // only its acknowledgement was captured
	awaitingAck
	settled // acknowledged, or sent again, so that an acknowledgement could be for either copy
)

type segment struct {
	time     int64
	end      uint32
	state    segmentState
	followed bool // by the next bytes of its stream
}

// Segments finds the exchanges of TCP in one file. It goes by sequence numbers alone, which NAT leaves as they are, and
// so needs no table of connections.
type Segments struct {
	sample sample
	recent [1 << recentBits]segment // by the hash of end; a newcomer takes the place
	extent Extent
}

// Segments starts the sample of a file, and ends that of the one before.
func (s *Survey) Segments(source int, name string) *Segments {
	return &Segments{sample: s.sample(source), extent: Extent{source: source, name: name}}
}

func (s *Segments) slot(end uint32) *segment { return &s.recent[end*0x9e3779b1>>(32-recentBits)] }

// find returns the recent segment that ended at a sequence number, or nil.
func (s *Segments) find(end uint32) *segment {
	if found := s.slot(end); found.state > missed && found.end == end {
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
	switch asked := s.find(h.Ack); {
	case !h.ACK:
	case asked == nil && s.slot(h.Ack).state != awaitingAck:
		*s.slot(h.Ack) = segment{time: at, end: h.Ack, state: missed}
	case asked != nil && asked.state == awaitingAck:
		asked.state = settled
		// If a capture lost the first acknowledgement, the next must not pass for it.
		key := mix(uint64(h.Ack)<<32|uint64(h.Seq), uint64(h.Length)<<16|uint64(h.Window))
		s.sample.add(key, exchange{asked: asked.time, answered: at})
	}
	end := h.Seq + uint32(h.Length)
	switch previous := s.find(h.Seq); {
	case h.SYN:
		end++
	case h.Length <= 1: // Keep-alives, which may carry a byte, are all alike.
		return
	case previous != nil:
		previous.followed = true
	case len(s.extent.heads) < maxHeads:
		s.extent.heads = append(s.extent.heads, h.Seq)
	}
	if same := s.find(end); same == nil {
		*s.slot(end) = segment{time: at, end: end, state: awaitingAck}
	} else if time.Duration(at-same.time) > echoWindow {
		same.state = settled
	}
}

// Extent returns where the file's streams begin and end, once the last segment is in.
func (s *Segments) Extent() Extent {
	var recent []segment
	for _, g := range &s.recent {
		if g.state != vacant {
			recent = append(recent, g)
		}
	}
	slices.SortFunc(recent, func(a, b segment) int { return cmp.Compare(a.end, b.end) })
	var last []segment
	for i, g := range recent {
		next := recent[(i+1)%len(recent)]
		if resumed := next.end != g.end && next.end-g.end <= maxHole; g.state != missed && !g.followed && !resumed {
			last = append(last, g)
		}
	}
	slices.SortStableFunc(last, func(a, b segment) int { return cmp.Compare(b.time, a.time) })
	extent := s.extent
	for _, g := range last[:min(len(last), maxTails)] {
		extent.tails = append(extent.tails, g.end)
	}
	return extent
}
