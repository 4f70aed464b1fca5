package scrub

import (
	"net/netip"

	"dvsniff/internal/spill"
	"dvsniff/reassembly"
)

// tap stands between TCP reassembly and the dissector, and notes how each stream was cut into packets.
type tap struct {
	reassembly.Handler
	transcript *Transcript
}

func (t tap) Open(c *reassembly.Conn) reassembly.Stream {
	sockets := t.transcript.sockets
	s := &socket{id: c.ID, serial: uint32(len(sockets)), ends: [][2]netip.AddrPort{c.Endpoints}}
	for side := range s.streams {
		s.streams[side] = stream{chunks: spill.NewList[chunk](t.transcript.lists), lostIn: noLoss}
	}
	sockets[c.ID] = s
	return &tappedStream{t.Handler.Open(c), c, s}
}

type tappedStream struct {
	reassembly.Stream
	tcp    *reassembly.Conn
	socket *socket
}

func (t *tappedStream) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	t.socket.opaque.sniff(from, t.socket.streams[from].size, data)
	t.socket.streams[from].add(chunk{at: at}, int64(len(data)))
	t.Stream.Data(from, data, at)
}

func (t *tappedStream) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	t.socket.streams[from].add(chunk{at: at, gap: true}, length)
	t.Stream.Gap(from, length, at)
}

// Close copies what is needed of the connection, so that its memory can go.
func (t *tappedStream) Close(end reassembly.End) {
	t.socket.start, t.socket.sequence, t.socket.handshake = t.tcp.Start, t.tcp.Sequence, t.tcp.Handshake
	t.Stream.Close(end)
}

func (t *tappedStream) Alias(ends [2]netip.AddrPort) { t.socket.ends = append(t.socket.ends, ends) }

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
