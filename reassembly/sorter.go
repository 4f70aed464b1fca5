package reassembly

import (
	"encoding/binary"
	"sync"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	gopacketasm "github.com/google/gopacket/reassembly"
)

const (
	// pageSize is the unit in which gopacket stores a queued segment.
	pageSize = 1900
	// keptPages is the peak above which gopacket's assembler is renewed once it is empty, to free its pages.
	keptPages = 8192
	// maxVacant bounds the gopacket streams that wait for another connection.
	maxVacant = 1024
)

// piece is a run of new bytes from one packet. It travels through gopacket as the context of those bytes.
type piece struct {
	conn       *connection
	from       int
	lane       *lane // set while gopacket has the piece in its queue
	start, end int64
	ack        int64  // what its sender had received, as an offset in the peer's stream
	serial     uint64 // the packet's place in the timeline
	at         Position
	cut        bool   // the snap length took these bytes, and one placeholder byte stands for them
	data       []byte // a copy, once gopacket has handed the bytes back and they have to wait for the peer's
	self       [1]any
}

// GetCaptureInfo lets the callback find the piece again.
func (p *piece) GetCaptureInfo() gopacket.CaptureInfo {
	return gopacket.CaptureInfo{AncillaryData: p.self[:]}
}

// size is the number of bytes that gopacket is given.
func (p *piece) size() int {
	if p.cut {
		return 1
	}
	return int(p.end - p.start)
}

func (p *piece) pages() int { return (p.size() + pageSize - 1) / pageSize }

// sorter drives gopacket's assembler, which puts all bytes in order. It is gopacket's stream factory and its streams.
type sorter struct {
	pool      *gopacketasm.StreamPool
	assembler *gopacketasm.Assembler
	// ordered is called by gopacket with each piece whose turn has come. The bytes are lent.
	ordered func(p *piece, data []byte)

	tcp      layers.TCP
	starting bool // a stream that has not started yet starts with the segment being fed
	feeding  *lane
	control  piece // the context of segments without bytes
	vacant   []*lane
	streams  uint64
}

// idleSorters spares a program that reads many small captures the 2.5 MiB with which gopacket starts.
var idleSorters = sync.Pool{New: func() any {
	s := new(sorter)
	s.pool = gopacketasm.NewStreamPool(s)
	s.renew()
	return s
}}

// newLane starts a gopacket stream under a key of its own. The addresses would not do: gopacket merges reused ports,
// and knows no VLANs.
func (s *sorter) newLane(base, limit int64) *lane {
	s.streams++
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], s.streams)
	return &lane{flow: gopacket.NewFlow(gopacket.EndpointInvalid, id[:], nil), origin: base, base: base, limit: limit}
}

// laneFrom returns a stream that expects offset next. It goes on with one that an ended connection has left, if there
// is one, since opening and closing a stream costs gopacket as much as several segments.
func (s *sorter) laneFrom(offset, limit int64) *lane {
	if len(s.vacant) == 0 {
		return s.newLane(offset, limit)
	}
	l := s.vacant[len(s.vacant)-1]
	s.vacant = s.vacant[:len(s.vacant)-1]
	l.origin, l.base = offset-l.carried, offset
	l.limit = min(limit, l.origin+laneSpan)
	return l
}

// renew drops gopacket's pages, none of which may be in use. The streams live on in the pool.
func (s *sorter) renew() { s.assembler = gopacketasm.NewAssembler(s.pool) }

// feed gives gopacket a piece. It comes back at once if it is next in order, followed by any that waited for it.
func (s *sorter) feed(l *lane, p *piece, data []byte, next bool) {
	p.self[0] = p
	s.tcp.Seq, s.tcp.Payload, s.starting = uint32(p.start-l.origin), data, next
	s.feeding = l
	s.assembler.AssembleWithContext(l.flow, &s.tcp, p)
}

// skip makes gopacket give up a stream's first hole. It has no call for that, but does so for a stream over its limit.
func (s *sorter) skip(l *lane) {
	s.assembler.MaxBufferedPagesPerConnection = 1
	s.tcp.Seq, s.tcp.Payload, s.starting = laneSpan+1, nil, false
	s.feeding = l
	s.assembler.AssembleWithContext(l.flow, &s.tcp, &s.control)
	s.assembler.MaxBufferedPagesPerConnection = 0
}

// finish leaves an empty stream vacant, or ends it. gopacket keeps a stream until both of its directions have closed.
func (s *sorter) finish(l *lane) {
	if l.carried < laneSpan/2 && len(s.vacant) < maxVacant {
		s.vacant = append(s.vacant, l)
		return
	}
	s.tcp.Seq, s.tcp.Payload, s.tcp.FIN, s.starting = 0, nil, true, true
	s.assembler.AssembleWithContext(l.flow, &s.tcp, &s.control)
	s.assembler.AssembleWithContext(l.flow.Reverse(), &s.tcp, &s.control)
	s.tcp.FIN = false
}

func (s *sorter) New(_, _ gopacket.Flow, _ *layers.TCP, _ gopacketasm.AssemblerContext) gopacketasm.Stream {
	return s
}

func (s *sorter) Accept(_ *layers.TCP, _ gopacket.CaptureInfo, _ gopacketasm.TCPFlowDirection, _ gopacketasm.Sequence, start *bool, _ gopacketasm.AssemblerContext) bool {
	*start = s.starting
	return true
}

// ReassembledSG cuts a run of ordered bytes into its pieces. It asks for the context only at a piece's first byte,
// since CaptureInfo panics on the later pages of a segment.
func (s *sorter) ReassembledSG(sg gopacketasm.ScatterGather, context gopacketasm.AssemblerContext) {
	length, _ := sg.Lengths()
	run, p := sg.Fetch(length), context.(*piece)
	for offset := 0; offset < length; {
		if offset > 0 || p == &s.control {
			p = sg.CaptureInfo(offset).AncillaryData[0].(*piece)
		}
		end := offset + p.size()
		s.feeding.carried = p.start + int64(p.size()) - s.feeding.origin
		s.ordered(p, run[offset:end:end])
		offset = end
	}
}

func (s *sorter) ReassemblyComplete(gopacketasm.AssemblerContext) bool { return true }
