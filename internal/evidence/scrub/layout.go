package scrub

import (
	"cmp"
	"slices"

	"dvsniff/reassembly"
)

// fullSegment is below any MSS in use, and above a ping or a TLS alert.
const fullSegment = 500

// layout is one direction of a rebuilt socket, and which of its bytes each chunk of the original becomes.
//
// Each message begins and ends in the packets that it did before, so that times, acknowledgements and retransmissions
// carry over. Where the original was plain, the packets keep their sizes too. A packet with no part of a message, such as
// a ping, carries a pong. Lost bytes stay lost, and those that could not be read after them become a text message.
type layout struct {
	chunks []chunk
	ends   []int64 // by chunk, for those that are complete: where it ends in the new stream
	spans  []span
	length int64
	// preamble is how much of the new stream comes before the first chunk, in packets that are added.
	preamble int64

	carriers          map[reassembly.Position]int // the chunk that each packet brought
	masked, encrypted bool
	framesFrom        int64 // the time before which the socket was still opening
	loss              lossState
	cutAt             int64 // where the latest message's captured bytes end, if its last ones are missing
}

// lossState follows a loss until the next message.
type lossState uint8

const (
	intact     lossState = iota
	unrecorded           // the new stream does not show it yet
	recorded
)

func newLayout(chunks []chunk, masked, encrypted bool, framesFrom int64) layout {
	l := layout{chunks: chunks, masked: masked, encrypted: encrypted, framesFrom: framesFrom, carriers: map[reassembly.Position]int{}}
	for i := range chunks {
		if !chunks[i].gap {
			l.carriers[chunks[i].at] = i
		}
	}
	return l
}

func (l *layout) append(s span) *span {
	s.start, s.present, s.end = l.length, l.length+s.present, l.length+s.end
	l.spans, l.length = append(l.spans, s), s.end
	return &l.spans[len(l.spans)-1]
}

func (l *layout) control(opcode byte) span { return frame(finalBit|opcode, filled(), 0, l.masked, 0) }

// endPreamble makes the head so far a packet of its own. A loss after it stands for messages that may be missing.
func (l *layout) endPreamble(lost bool) {
	if lost {
		l.append(absent(1))
		l.loss = recorded
	}
	l.preamble = l.length
}

// startOf returns where a chunk starts in the new stream, once those before it are complete.
func (l *layout) startOf(chunk int) int64 {
	if chunk == 0 {
		return l.preamble
	}
	return l.ends[chunk-1]
}

// place adds the frame that stands for a message.
func (l *layout) place(m *message, frame span) {
	last := max(l.carriers[m.At], len(l.ends))
	first := min(max(l.carriers[m.Start], len(l.ends)), last)
	// While its framing is in doubt, a message that spans packets counts as a loss. The new one will do that by itself.
	if m.lostIn != noLoss && (m.lostIn < first || first == last) {
		l.lose()
	}
	var skipped int64
	switch {
	case l.encrypted && l.loss == intact:
		first = l.recordStart(first, last, frame.end)
	case !l.encrypted && l.loss != intact && first < len(l.chunks):
		first, skipped = l.huntEnd(first, int64(len(frame.header)+m.Ahead))
	}
	l.completeBefore(first)
	shared := l.length > l.startOf(first)
	if l.loss == unrecorded {
		l.append(absent(1))
	}
	if skipped > 0 && !shared {
		l.append(unread(skipped, l.masked))
	}
	l.loss = intact
	l.spread(l.append(frame), last, m.Cut)
	if m.Unsized {
		l.lose()
	}
}

// follows reports whether a chunk comes straight after another that is not complete yet.
func (l *layout) follows(chunk int) bool { return chunk > len(l.ends) && !l.chunks[chunk-1].gap }

// recordStart returns the chunk in which a frame of the given size starts under TLS, where it shows only once its first
// record is whole.
func (l *layout) recordStart(first, last int, size int64) int {
	for l.follows(first) && l.chunks[first-1].size() >= fullSegment && l.chunks[last].end-l.chunks[first].start < size {
		first--
	}
	return first
}

// huntEnd returns where the first frame after a loss starts, given how far that is before the end of the chunk in which
// it was found.
func (l *layout) huntEnd(found int, before int64) (chunk int, offset int64) {
	start := l.chunks[found].end - before
	for l.follows(found) && start < l.chunks[found].start {
		found--
	}
	return found, start - l.chunks[found].start
}

func (l *layout) lose() {
	if l.loss == intact {
		l.loss = unrecorded
	}
}

// spread shares a frame out among the chunks up to its last one.
func (l *layout) spread(s *span, last int, cut bool) {
	// The part of a cut message that was captured has to hold what its stand-in says.
	essential := s.start + 1
	if cut {
		essential = s.start + int64(len(s.header)+len(s.body.text))
	}
	endOf := func(i int) int64 {
		start := l.startOf(i)
		return max(start, min(max(start+l.chunks[i].size(), essential), s.end-1))
	}
	holed := false
	for i := len(l.ends); i < last; i++ {
		end := endOf(i)
		if l.chunks[i].gap && !cut {
			end = l.startOf(i) // The gap took only a control frame between two fragments.
		}
		holed = holed || l.chunks[i].gap && end > l.startOf(i)
		l.ends = append(l.ends, end)
	}
	if cut && last < len(l.chunks) && (!holed || l.startOf(last)+l.chunks[last].size() < s.end) {
		s.present = endOf(last)
		l.cutAt = s.present
	}
}

// completeBefore completes the chunks before the given one, in which no further message starts.
func (l *layout) completeBefore(next int) {
	for i := len(l.ends); i < next; i++ {
		c, used := &l.chunks[i], l.length-l.startOf(i)
		switch {
		case l.cutAt != 0:
			// The missing bytes belong to what follows, which at the end of the capture is nothing.
			l.ends, l.cutAt = append(l.ends, l.cutAt), 0
			continue
		case l.loss != intact && c.gap:
			l.append(absent(max(c.size()-used, 1)))
			l.loss = recorded
		case l.loss != intact && used == 0:
			if l.loss == unrecorded {
				l.append(absent(1))
			}
			l.append(unread(c.size(), l.masked))
			l.loss = recorded
		case used == 0 && !c.gap && c.at.Time >= l.framesFrom:
			l.append(l.control(opPong))
		}
		l.ends = append(l.ends, l.length)
	}
	l.cutAt = 0
}

// finish completes the layout after the last message.
func (l *layout) finish(lost bool) {
	if lost {
		l.lose()
	}
	l.completeBefore(len(l.chunks))
	l.carriers = nil
}

// translate returns the new offset of an old one. It counts from a chunk's end, since a keep-alive repeats the last byte
// and a FIN follows it.
func (l *layout) translate(offset int64) int64 {
	if offset <= 0 {
		return max(l.preamble+offset, -1)
	}
	i, _ := slices.BinarySearchFunc(l.chunks, offset, func(c chunk, offset int64) int { return cmp.Compare(c.end, offset) })
	if i < len(l.chunks) {
		return max(l.startOf(i), l.ends[i]-(l.chunks[i].end-offset))
	}
	if i > 0 {
		offset -= l.chunks[i-1].end
	}
	return l.startOf(i) + offset
}

// read appends the bytes from an offset on, until the limit or the first that is left out. It also returns how many are
// left out from there.
func (l *layout) read(dst []byte, from, limit int64) (data []byte, missing int64) {
	i, _ := slices.BinarySearchFunc(l.spans, from+1, func(s span, offset int64) int { return cmp.Compare(s.end, offset) })
	for ; i < len(l.spans) && from >= 0 && from < limit; i++ {
		s := &l.spans[i]
		if from < s.present {
			if missing > 0 {
				return dst, missing
			}
			until := min(s.present, limit)
			dst, from = s.appendRange(dst, from, until), until
		}
		until := min(s.end, limit)
		missing, from = missing+until-from, until
	}
	return dst, missing + limit - from
}
