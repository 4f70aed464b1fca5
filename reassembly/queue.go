package reassembly

import (
	"slices"
	"sort"

	"dvsniff/reassembly/internal/decode"
)

// windowSize is the span of stream offsets that one gopacket stream sorts. gopacket searches its queue from the end,
// which is quadratic for a long reversed run, and its sequence arithmetic is wrong at 2^32. Small windows, each
// counted from zero, avoid both.
const windowSize = 4096

// piece is a run of queued bytes from one packet, within one window. gopacket has the bytes; the piece has what
// gopacket would lose, since it lets later copies overwrite earlier ones and knows nothing of acknowledgements.
type piece struct {
	start, end int64
	ack        int64  // what its sender had received, as an offset in the peer's stream
	serial     uint64 // the packet's place in the timeline
	at         Position
	cut        bool // the snap length took these bytes
}

func (p *piece) pages() int {
	if p.cut {
		return 1
	}
	return int(p.end-p.start+pageSize-1) / pageSize
}

type window struct {
	base   int64
	pieces []piece // sorted and disjoint
	bytes  sortedBytes
}

// queue holds what one half cannot deliver yet. It is never empty.
type queue struct {
	byBase map[int64]*window
	order  minHeap[*window]
}

func (q *queue) head() *piece { return &q.order[0].value.pieces[0] }

func (q *queue) windowAt(offset int64) *window {
	base := offset &^ (windowSize - 1)
	w := q.byBase[base]
	if w == nil {
		w = &window{base: base}
		q.byBase[base] = w
		q.order.push(heapEntry[*window]{key: base, value: w})
	}
	return w
}

// enqueue stores the parts of a segment that are new. The first copy of a byte wins.
func (a *Assembler) enqueue(c *connection, from int, p piece, s *decode.Segment) {
	h := &c.halves[from]
	if h.queue == nil {
		h.queue = &queue{byBase: map[int64]*window{}}
	}
	offset := p.start
	captured := offset + int64(len(s.Payload))
	end := captured + int64(min(s.Missing, maxQueuedCut))
	for p.start = max(offset, h.next); p.start < end; p.start = p.end {
		w := h.queue.windowAt(p.start)
		i := sort.Search(len(w.pieces), func(i int) bool { return w.pieces[i].end > p.start })
		if i < len(w.pieces) && w.pieces[i].start <= p.start {
			p.end = w.pieces[i].end
			continue
		}
		p.end = min(end, w.base+windowSize)
		if i < len(w.pieces) {
			p.end = min(p.end, w.pieces[i].start)
		}
		if p.cut = p.start >= captured; !p.cut {
			p.end = min(p.end, captured)
			a.sorter.insert(&w.bytes, int(p.start-w.base), s.Payload[p.start-offset:p.end-offset])
		}
		w.pieces = slices.Insert(w.pieces, i, p)
		c.pages += p.pages()
		a.sorter.pages += p.pages()
	}
	if len(h.queue.order) == 0 {
		h.queue = nil
	}
}

// maxQueuedCut bounds the work that a packet can cause by claiming a huge length. The rest is an ordinary hole.
const maxQueuedCut = 1 << 16

// dequeue delivers the earliest piece, together with the rest of its segment.
func (a *Assembler) dequeue(c *connection, from int) {
	h := &c.halves[from]
	run := *h.head()
	run.end = run.start
	data := a.sorter.scratch[:0]
	for p := h.head(); p != nil && p.start == run.end && p.serial == run.serial && p.cut == run.cut; p = h.head() {
		w := h.queue.order[0].value
		if !p.cut {
			data = append(data, a.sorter.take(&w.bytes, int(p.end-p.start))...)
		}
		run.end = p.end
		c.pages -= p.pages()
		a.sorter.pages -= p.pages()
		if w.pieces = w.pieces[1:]; len(w.pieces) == 0 {
			a.sorter.release(&w.bytes)
			delete(h.queue.byBase, h.queue.order.pop().key)
			if len(h.queue.order) == 0 {
				h.queue = nil
			}
		}
	}
	a.sorter.scratch = data
	if run.cut {
		a.gap(c, from, run.end, run.at)
	} else {
		a.deliver(c, from, data, run.at)
	}
}
