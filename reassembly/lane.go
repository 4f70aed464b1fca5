package reassembly

import (
	"bytes"
	"slices"
	"sort"

	"github.com/google/gopacket"
)

const (
	// laneSpan is the most that one gopacket stream carries. Its sequence arithmetic is wrong at 2^32.
	laneSpan = 1 << 30
	// lanePieces is the longest queue of one gopacket stream. It searches the queue from the end for every segment.
	lanePieces = 512
)

// lane is a gopacket stream that carries the offsets from base to limit of one half. Most halves need only one.
type lane struct {
	flow        gopacket.Flow
	base, limit int64
	origin      int64 // the offset of gopacket's sequence number 0
	carried     int64 // the sequence number that gopacket expects next
	queued      spans // the offsets that gopacket holds, which it would let a later copy overwrite
	pieces      int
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

// laneAt returns the lane for an offset. If that is next in order, nothing earlier can come.
func (a *Assembler) laneAt(h *half, offset int64, next bool) *lane {
	i := 0
	if len(h.lanes) > 0 && h.lanes[0].limit <= offset {
		i = sort.Search(len(h.lanes), func(i int) bool { return h.lanes[i].limit > offset })
	}
	if i < len(h.lanes) && h.lanes[i].base <= offset {
		return h.lanes[i]
	}
	base, limit := offset-laneSpan/2, offset+laneSpan/2
	if i > 0 {
		base = max(base, h.lanes[i-1].limit)
	}
	if i < len(h.lanes) {
		limit = min(limit, h.lanes[i].base)
	}
	if next {
		h.lanes = slices.Insert(h.lanes, i, a.sorter.laneFrom(offset, limit))
	} else {
		h.lanes = slices.Insert(h.lanes, i, a.sorter.newLane(base, limit))
	}
	return h.lanes[i]
}

var placeholder = []byte{0}

// submit gives gopacket the bytes of a segment that it has not had yet, so that the first copy of a byte wins.
func (a *Assembler) submit(c *connection, s *arrival) {
	if a.sorter == nil {
		a.sorter = idleSorters.Get().(*sorter)
		a.sorter.ordered = a.ordered
	}
	h, offset, end, at := &c.halves[s.from], s.offset, s.end, s.at
	captured := offset + int64(len(s.Payload))
	if c.mirrored {
		end = captured // Another input may have what the snap length cut from this one.
	}
	if c.trials > 0 {
		at = c.firstCarrier(s)
	}
	for start := max(offset, h.ordered); start < end; start = max(start, h.ordered) {
		next := start == h.ordered && !c.settling
		l := a.laneAt(h, start, next)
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
		a.sorter.feed(l, p, data, next)
		if h.ordered < p.end {
			a.keep(p)
			l.note(p)
		}
		if l.pieces > lanePieces {
			a.halve(h, l)
		}
	}
}

// note records that gopacket has queued a piece.
func (l *lane) note(p *piece) {
	p.lane, l.queued = l, l.queued.with(span{p.start, p.end})
	l.pieces++
}

// forget records that gopacket has handed a queued piece back.
func (l *lane) forget(p *piece) {
	p.lane, l.queued = nil, l.queued.from(p.end)
	l.pieces--
}

// halve takes a long queue back from gopacket, and shares it between two new streams.
func (a *Assembler) halve(h *half, l *lane) {
	var pieces []*piece
	deliver := a.sorter.ordered
	a.sorter.ordered = func(p *piece, data []byte) {
		l.forget(p)
		p.data, pieces = bytes.Clone(data), append(pieces, p)
	}
	for l.pieces > 0 {
		a.sorter.skip(l)
	}
	a.sorter.ordered = deliver
	a.sorter.finish(l)

	middle := pieces[len(pieces)/2].start
	halves := []*lane{a.sorter.newLane(l.base, middle), a.sorter.newLane(middle, l.limit)}
	i := slices.Index(h.lanes, l)
	h.lanes = slices.Replace(h.lanes, i, i+1, halves...)
	for _, p := range pieces {
		into := halves[index(p.start >= middle)]
		a.sorter.feed(into, p, p.data, false)
		into.note(p)
		p.data = nil
	}
}

// release has gopacket hand back every piece that is next in order once the holes before due are given up.
func (a *Assembler) release(h *half, due int64) {
	for _, l := range h.lanes {
		for l.pieces > 0 && l.queued[0].start <= max(h.ordered, due) {
			a.sorter.skip(l)
		}
		if l.pieces > 0 {
			break
		}
	}
	a.finishLanes(h, h.ordered)
}

// finishLanes ends the lanes that lie wholly before offset. They are empty.
func (a *Assembler) finishLanes(h *half, offset int64) {
	for len(h.lanes) > 0 && h.lanes[0].limit <= offset {
		a.sorter.finish(h.lanes[0])
		h.lanes[0], h.lanes = nil, h.lanes[1:]
	}
}
