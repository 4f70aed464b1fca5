package reassembly

import (
	"encoding/binary"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	gopacketasm "github.com/google/gopacket/reassembly"
)

const (
	// pageSize is the unit in which gopacket stores a queued segment.
	pageSize = 1900
	// keptPages is the peak above which an emptied assembler is dropped, since it would keep its pages for ever.
	keptPages = 8192
)

// sorter stores queued bytes in gopacket's assembler and gets them back in order. Each window is a stream of its own
// there, under a synthetic flow key, and is fed a SYN, disjoint data and a FIN in each direction.
type sorter struct {
	assembler *gopacketasm.Assembler // made on first use, because it starts with 2 MiB of pages
	tcp       layers.TCP
	feeding   *sortedBytes
	streams   uint64
	pages     int
	peak      int
	scratch   []byte
}

// sortedBytes is the content of one window.
type sortedBytes struct {
	flow    gopacket.Flow
	started bool
	ready   []byte // what gopacket has handed back and take has not
}

func (s *sorter) insert(b *sortedBytes, offset int, data []byte) {
	if s.assembler == nil {
		s.assembler = gopacketasm.NewAssembler(gopacketasm.NewStreamPool(s))
	}
	if !b.started {
		s.streams++
		var id, zero [8]byte
		binary.BigEndian.PutUint64(id[:], s.streams)
		b.flow, b.started = gopacket.NewFlow(gopacket.EndpointInvalid, id[:], zero[:]), true
		s.feed(b, b.flow, layers.TCP{SYN: true})
	}
	s.peak = max(s.peak, s.pages)
	s.feed(b, b.flow, layers.TCP{Seq: uint32(1 + offset), BaseLayer: layers.BaseLayer{Payload: data}})
}

// take returns the window's earliest n bytes, which one insert brought.
func (s *sorter) take(b *sortedBytes, n int) []byte {
	if len(b.ready) == 0 {
		// gopacket has no call to skip one stream's hole, but does so when a segment puts the stream over its limit.
		s.assembler.MaxBufferedPagesPerConnection = 1
		s.feed(b, b.flow, layers.TCP{Seq: 2 + windowSize})
		s.assembler.MaxBufferedPagesPerConnection = 0
	}
	data := b.ready[:n]
	b.ready = b.ready[n:]
	return data
}

// release ends an emptied window's stream. gopacket keeps a stream until both of its directions have closed.
func (s *sorter) release(b *sortedBytes) {
	if b.started {
		s.feed(b, b.flow, layers.TCP{FIN: true})
		s.feed(b, b.flow.Reverse(), layers.TCP{SYN: true, FIN: true})
	}
	if s.pages == 0 && s.peak > keptPages {
		s.assembler, s.peak = nil, 0
	}
}

func (s *sorter) feed(b *sortedBytes, flow gopacket.Flow, segment layers.TCP) {
	s.feeding, s.tcp = b, segment
	s.assembler.AssembleWithContext(flow, &s.tcp, s)
}

// The sorter is gopacket's stream factory, stream and context in one, since every callback is about s.feeding.

func (s *sorter) New(_, _ gopacket.Flow, _ *layers.TCP, _ gopacketasm.AssemblerContext) gopacketasm.Stream {
	return s
}

func (s *sorter) GetCaptureInfo() gopacket.CaptureInfo { return gopacket.CaptureInfo{} }

func (s *sorter) Accept(*layers.TCP, gopacket.CaptureInfo, gopacketasm.TCPFlowDirection, gopacketasm.Sequence, *bool, gopacketasm.AssemblerContext) bool {
	return true
}

func (s *sorter) ReassembledSG(sg gopacketasm.ScatterGather, _ gopacketasm.AssemblerContext) {
	length, _ := sg.Lengths()
	s.feeding.ready = append(s.feeding.ready, sg.Fetch(length)...)
}

func (s *sorter) ReassemblyComplete(gopacketasm.AssemblerContext) bool { return true }
