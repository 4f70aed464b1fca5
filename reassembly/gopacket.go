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

// chunk is a run of new bytes from one packet. It travels through gopacket as the context of those bytes.
type chunk struct {
	conn       *connection
	from       int
	stream     *gopacketStream // set while gopacket has the chunk in its queue
	start, end int64
	ack        int64  // what its sender had received, as an offset in the peer's stream
	serial     uint64 // the packet's place in the timeline
	at         Position
	cut        bool   // the snap length took these bytes, and one placeholder byte stands for them
	data       []byte // a copy, once gopacket has handed the bytes back and they have to wait for the peer's
	self       [1]any
}

func newChunk() *chunk {
	p := new(chunk)
	p.self[0] = p
	return p
}

// GetCaptureInfo lets the callback find the chunk again.
func (p *chunk) GetCaptureInfo() gopacket.CaptureInfo {
	return gopacket.CaptureInfo{AncillaryData: p.self[:]}
}

// size is the number of bytes that gopacket is given.
func (p *chunk) size() int {
	if p.cut {
		return 1
	}
	return int(p.end - p.start)
}

func (p *chunk) pages() int { return (p.size() + pageSize - 1) / pageSize }

// gopacketAssembler drives gopacket, which puts all bytes in order. It is gopacket's stream factory and its streams.
type gopacketAssembler struct {
	pool      *gopacketasm.StreamPool
	assembler *gopacketasm.Assembler
	// ordered is called by gopacket with each chunk whose turn has come. The bytes are lent.
	ordered func(p *chunk, data []byte)

	tcp      layers.TCP
	starting bool // a stream that has not started yet starts with the segment being fed
	feeding  *gopacketStream
	control  chunk // the context of segments without bytes
	vacant   []*gopacketStream
	streams  uint64
}

// idleAssemblers spares a program that reads many small captures the 2.5 MiB with which gopacket starts.
var idleAssemblers = sync.Pool{New: func() any {
	s := new(gopacketAssembler)
	s.pool = gopacketasm.NewStreamPool(s)
	s.renew()
	return s
}}

// newStream starts a gopacket stream under a key of its own. The addresses would not do: gopacket merges reused ports,
// and knows no VLANs.
func (s *gopacketAssembler) newStream(base, limit int64) *gopacketStream {
	s.streams++
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], s.streams)
	return &gopacketStream{flow: gopacket.NewFlow(gopacket.EndpointInvalid, id[:], nil), origin: base, base: base, limit: limit}
}

// streamFrom returns a stream that expects offset next. It goes on with one that an ended connection has left, if there
// is one, since opening and closing a stream costs gopacket as much as several segments.
func (s *gopacketAssembler) streamFrom(offset, limit int64) *gopacketStream {
	if len(s.vacant) == 0 {
		return s.newStream(offset, limit)
	}
	l := s.vacant[len(s.vacant)-1]
	s.vacant = s.vacant[:len(s.vacant)-1]
	l.origin, l.base = offset-l.carried, offset
	l.limit = min(limit, l.origin+streamSpan)
	return l
}

// renew drops gopacket's pages, none of which may be in use. The streams live on in the pool.
func (s *gopacketAssembler) renew() { s.assembler = gopacketasm.NewAssembler(s.pool) }

// feed gives gopacket a chunk. It comes back at once if it is next in order, followed by any that waited for it.
func (s *gopacketAssembler) feed(l *gopacketStream, p *chunk, data []byte, next bool) {
	s.tcp.Seq, s.tcp.Payload, s.starting = uint32(p.start-l.origin), data, next
	s.feeding = l
	s.assembler.AssembleWithContext(l.flow, &s.tcp, p)
}

// skip makes gopacket give up a stream's first hole. It has no call for that, but does so for a stream over its limit.
func (s *gopacketAssembler) skip(l *gopacketStream) {
	s.assembler.MaxBufferedPagesPerConnection = 1
	s.tcp.Seq, s.tcp.Payload, s.starting = streamSpan+1, nil, false
	s.feeding = l
	s.assembler.AssembleWithContext(l.flow, &s.tcp, &s.control)
	s.assembler.MaxBufferedPagesPerConnection = 0
}

// finish leaves an empty stream vacant, or ends it. gopacket keeps a stream until both of its directions have closed.
func (s *gopacketAssembler) finish(l *gopacketStream) {
	if l.carried < streamSpan/2 && len(s.vacant) < maxVacant {
		s.vacant = append(s.vacant, l)
		return
	}
	s.tcp.Seq, s.tcp.Payload, s.tcp.FIN, s.starting = 0, nil, true, true
	s.assembler.AssembleWithContext(l.flow, &s.tcp, &s.control)
	s.assembler.AssembleWithContext(l.flow.Reverse(), &s.tcp, &s.control)
	s.tcp.FIN = false
}

func (s *gopacketAssembler) New(_, _ gopacket.Flow, _ *layers.TCP, _ gopacketasm.AssemblerContext) gopacketasm.Stream {
	return s
}

func (s *gopacketAssembler) Accept(_ *layers.TCP, _ gopacket.CaptureInfo, _ gopacketasm.TCPFlowDirection, _ gopacketasm.Sequence, start *bool, _ gopacketasm.AssemblerContext) bool {
	*start = s.starting
	return true
}

// ReassembledSG cuts a run of ordered bytes into its chunks. It asks for the context only at a chunk's first byte,
// since CaptureInfo panics on the later pages of a segment.
func (s *gopacketAssembler) ReassembledSG(sg gopacketasm.ScatterGather, context gopacketasm.AssemblerContext) {
	length, _ := sg.Lengths()
	run, p := sg.Fetch(length), context.(*chunk)
	if length > 0 && int64(length) == p.end-p.start && !p.cut { // It is just the one that is being fed, as it nearly always is.
		s.feeding.carried = p.end - s.feeding.origin
		s.ordered(p, run[:length:length])
		return
	}
	for offset := 0; offset < length; {
		if offset > 0 || p == &s.control {
			p = sg.CaptureInfo(offset).AncillaryData[0].(*chunk)
		}
		end := offset + p.size()
		s.feeding.carried = p.start + int64(p.size()) - s.feeding.origin
		s.ordered(p, run[offset:end:end])
		offset = end
	}
}

func (s *gopacketAssembler) ReassemblyComplete(gopacketasm.AssemblerContext) bool { return true }
