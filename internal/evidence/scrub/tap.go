package scrub

import (
	"net/netip"

	"dvsniff/reassembly"
)

// tap stands between TCP reassembly and the dissector, and notes how each stream was cut into packets.
type tap struct {
	reassembly.Handler
	transcript *Transcript
}

func (t tap) Open(c *reassembly.Conn) reassembly.Stream {
	s := &socket{tcp: c, ends: [][2]netip.AddrPort{c.Endpoints}}
	s.streams[0].lostIn, s.streams[1].lostIn = noLoss, noLoss
	t.transcript.sockets[c.ID] = s
	t.transcript.bytes += socketCost
	return &tappedStream{t.Handler.Open(c), s}
}

type tappedStream struct {
	reassembly.Stream
	socket *socket
}

func (t *tappedStream) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	t.socket.streams[from].add(chunk{at: at}, int64(len(data)))
	t.Stream.Data(from, data, at)
}

func (t *tappedStream) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	t.socket.streams[from].add(chunk{at: at, gap: true}, length)
	t.Stream.Gap(from, length, at)
}

func (t *tappedStream) Alias(ends [2]netip.AddrPort) { t.socket.ends = append(t.socket.ends, ends) }

// stream is one direction of a socket, as it was captured.
type stream struct {
	chunks []chunk
	lostIn int // the chunk in which messages were first lost since the latest one, or noLoss
}

// chunk is the part of a stream that one packet brought, or a gap.
type chunk struct {
	at         reassembly.Position
	start, end int64
	gap        bool
}

func (c *chunk) size() int64 { return c.end - c.start }

func (s *stream) add(c chunk, size int64) {
	if n := len(s.chunks); n > 0 {
		last := &s.chunks[n-1]
		if last.at == c.at && last.gap == c.gap {
			last.end += size
			return
		}
		c.start = last.end
	}
	c.end = c.start + size
	s.chunks = append(s.chunks, c)
}
