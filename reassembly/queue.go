package reassembly

import (
	"bytes"
	"slices"
	"sort"

	"github.com/google/gopacket"
)

const (
	// streamSpan is the most that one gopacket stream carries. Its sequence arithmetic is wrong at 2^32.
	streamSpan = 1 << 30
	// streamChunks is the longest queue of one gopacket stream. It searches the queue from the end for every segment.
	streamChunks = 512
)

// gopacketStream carries the offsets from base to limit of one half. Most halves need only one.
type gopacketStream struct {
	flow        gopacket.Flow
	base, limit int64
	origin      int64 // the offset of gopacket's sequence number 0
	carried     int64 // the sequence number that gopacket expects next
	queued      spans // the offsets that gopacket holds, which it would let a later copy overwrite
	chunks      int
}

// spans is a set of offsets, as ranges that ascend and do not touch.
type spans []span

type span struct{ start, end int64 }

// vacancy returns the first range at or after offset that is not in the set.
func (s spans) vacancy(offset int64) span {
	i := sort.Search(len(s), func(i int) bool { return s[i].end > offset })
	if i < len(s) && s[i].start <= offset {
		offset = s[i].end
		i++
	}
	if i < len(s) {
		return span{offset, s[i].start}
	}
	return span{offset, unlimited}
}

func (s spans) with(added span) spans {
	i := sort.Search(len(s), func(i int) bool { return s[i].end >= added.start })
	j := i
	for ; j < len(s) && s[j].start <= added.end; j++ {
		added = span{min(added.start, s[j].start), max(added.end, s[j].end)}
	}
	return slices.Replace(s, i, j, added)
}

// from returns the set without what lies before offset, which is within its first range or at the end of it.
func (s spans) from(offset int64) spans {
	if offset == s[0].end {
		return s[1:]
	}
	s[0].start = offset
	return s
}

// streamAt returns the gopacket stream for an offset. If that is next in order, nothing earlier can come.
func (a *Assembler) streamAt(h *half, offset int64, next bool) *gopacketStream {
	i := 0
	if len(h.streams) > 0 && h.streams[0].limit <= offset {
		i = sort.Search(len(h.streams), func(i int) bool { return h.streams[i].limit > offset })
	}
	if i < len(h.streams) && h.streams[i].base <= offset {
		return h.streams[i]
	}
	base, limit := offset-streamSpan/2, offset+streamSpan/2
	if i > 0 {
		base = max(base, h.streams[i-1].limit)
	}
	if i < len(h.streams) {
		limit = min(limit, h.streams[i].base)
	}
	if next {
		h.streams = slices.Insert(h.streams, i, a.gopacket.streamFrom(offset, limit))
	} else {
		h.streams = slices.Insert(h.streams, i, a.gopacket.newStream(base, limit))
	}
	return h.streams[i]
}

var placeholder = []byte{0}

// submit gives gopacket the bytes of a segment that it has not had yet, so that the first copy of a byte wins.
func (a *Assembler) submit(c *connection, s *arrival) {
	if a.gopacket == nil {
		a.gopacket = idleAssemblers.Get().(*gopacketAssembler)
		a.gopacket.ordered = a.ordered
	}
	h, offset, end, at := &c.halves[s.from], s.offset, s.end, s.at
	captured := offset + int64(len(s.Payload))
	if c.mirrored {
		end = captured // Another input may have what the snap length cut from this one.
	}
	if c.checks > 0 {
		at = c.firstCarrier(s)
	}
	for start := max(offset, h.ordered); start < end; start = max(start, h.ordered) {
		next := start == h.ordered && !c.settling
		l := a.streamAt(h, start, next)
		room := span{start, unlimited}
		if len(l.queued) > 0 {
			room = l.queued.vacancy(start)
		}
		if room.start > start {
			start = room.start
			continue
		}
		p, data := a.spare, placeholder
		p.conn, p.from, p.ack, p.serial, p.at = c, s.from, s.ack, a.packets, at
		p.start, p.end, p.cut = start, min(end, room.end, l.limit), start >= captured
		if !p.cut {
			p.end = min(p.end, captured)
			data = s.Payload[start-offset : p.end-offset]
		}
		start = p.end
		a.give(h, l, p, data, next)
	}
}

// give feeds the spare chunk to gopacket, and accounts for it if it does not come back at once.
func (a *Assembler) give(h *half, l *gopacketStream, p *chunk, data []byte, next bool) {
	end := p.end
	a.gopacket.feed(l, p, data, next)
	if h.ordered >= end {
		return
	}
	a.keep(p)
	l.note(p)
	if l.chunks > streamChunks {
		a.halve(h, l)
	}
}

// note records that gopacket has queued a chunk.
func (l *gopacketStream) note(p *chunk) {
	p.stream, l.queued = l, l.queued.with(span{p.start, p.end})
	l.chunks++
}

// forget records that gopacket has handed a queued chunk back.
func (l *gopacketStream) forget(p *chunk) {
	p.stream, l.queued = nil, l.queued.from(p.end)
	l.chunks--
}

// halve takes a long queue back from gopacket, and shares it between two new streams.
func (a *Assembler) halve(h *half, l *gopacketStream) {
	var chunks []*chunk
	deliver := a.gopacket.ordered
	a.gopacket.ordered = func(p *chunk, data []byte) {
		l.forget(p)
		p.data, chunks = bytes.Clone(data), append(chunks, p)
	}
	for l.chunks > 0 {
		a.gopacket.skip(l)
	}
	a.gopacket.ordered = deliver
	a.gopacket.finish(l)

	middle := chunks[len(chunks)/2].start
	halves := []*gopacketStream{a.gopacket.newStream(l.base, middle), a.gopacket.newStream(middle, l.limit)}
	i := slices.Index(h.streams, l)
	h.streams = slices.Replace(h.streams, i, i+1, halves...)
	for _, p := range chunks {
		into := halves[index(p.start >= middle)]
		a.gopacket.feed(into, p, p.data, false)
		into.note(p)
		p.data = nil
	}
}

// release has gopacket hand back every chunk that is next in order once the holes before due are given up.
func (a *Assembler) release(h *half, due int64) {
	for _, l := range h.streams {
		for l.chunks > 0 && l.queued[0].start <= max(h.ordered, due) {
			a.gopacket.skip(l)
		}
		if l.chunks > 0 {
			break
		}
	}
	a.finishStreams(h, h.ordered)
}

// finishStreams ends the gopacket streams that lie wholly before offset. They are empty.
func (a *Assembler) finishStreams(h *half, offset int64) {
	for len(h.streams) > 0 && h.streams[0].limit <= offset {
		a.gopacket.finish(h.streams[0])
		h.streams[0], h.streams = nil, h.streams[1:]
	}
}
