package scrub

import (
	"encoding/binary"

	"dvsniff/internal/spill"
	"dvsniff/internal/wire"
)

// fullSegment is below any MSS in use, and above a ping or a TLS alert.
const fullSegment = 500

// layout is one direction of a rebuilt socket, and which of its bytes each chunk of the original becomes.
//
// Each message begins and ends in the packets that it did before, so that times, acknowledgements and retransmissions
// carry over. Where the original was plain, the packets keep their sizes too. A packet with no part of a message, such as
// a TLS alert, carries a pong. Lost bytes stay lost, and those that could not be read after them become a text message.
type layout struct {
	store  *spill.Store
	chunks *spill.List[chunk]
	ends   spill.List[int64] // by chunk, for those that are complete: where it ends in the new stream
	spans  spill.List[placedSpan]
	length int64
	// preamble is how much of the new stream comes before the first chunk, in packets that are added.
	preamble int64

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

func newLayout(store *spill.Store, chunks *spill.List[chunk], masked, encrypted bool, framesFrom int64) layout {
	return layout{
		store: store, chunks: chunks, ends: spill.NewList[int64](store), spans: spill.NewList[placedSpan](store),
		masked: masked, encrypted: encrypted, framesFrom: framesFrom,
	}
}

func (l *layout) append(s span) {
	l.spans.Append(s.placed(l.length, l.store))
	l.length += s.size
}

func (l *layout) control(opcode byte) span { return frame(finalBit|opcode, filled(), 0, l.masked, 0) }

// controlFor returns the frame that stands for a ping, a pong or a Close frame. Of their payloads only a close code is kept.
func (l *layout) controlFor(m *message) span {
	switch {
	case m.event == wire.Ping:
		return l.control(opPing)
	case m.event == wire.Pong:
		return l.control(opPong)
	case m.code == 0:
		return l.control(opClose)
	}
	return frame(finalBit|opClose, filled(binary.BigEndian.AppendUint16(nil, m.code)...), 0, l.masked, 0)
}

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
	return l.ends.At(chunk - 1)
}

// place adds the frame that stands for a message.
func (l *layout) place(m *message, frame span) {
	last := max(m.last, l.ends.Len())
	first := min(max(m.first, l.ends.Len()), last)
	// While its framing is in doubt, a message that spans packets counts as a loss. The new one will do that by itself.
	if m.lostIn != noLoss && (m.lostIn < first || first == last) {
		l.lose()
	}
	var skipped int64
	switch {
	case l.encrypted && l.loss == intact:
		first = l.recordStart(first, last, frame.size)
	case !l.encrypted && l.loss != intact && first < l.chunks.Len():
		first, skipped = l.resyncEnd(first, int64(len(frame.header))+int64(m.ahead))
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
	l.spread(frame, last, m.cut)
	if m.unsized {
		l.lose()
	}
}

// follows reports whether a chunk comes straight after another that is not complete yet.
func (l *layout) follows(chunk int) bool { return chunk > l.ends.Len() && !l.chunks.At(chunk-1).gap }

// recordStart returns the chunk in which a frame of the given size starts under TLS, where it shows only once its first
// record is whole.
func (l *layout) recordStart(first, last int, size int64) int {
	for l.follows(first) && l.chunks.At(first-1).size() >= fullSegment && l.chunks.At(last).end-l.chunks.At(first).start < size {
		first--
	}
	return first
}

// resyncEnd returns where the first frame after a loss starts, given how far that is before the end of the chunk in which
// it was found.
func (l *layout) resyncEnd(found int, before int64) (chunk int, offset int64) {
	start := l.chunks.At(found).end - before
	for l.follows(found) && start < l.chunks.At(found).start {
		found--
	}
	return found, start - l.chunks.At(found).start
}

func (l *layout) lose() {
	if l.loss == intact {
		l.loss = unrecorded
	}
}

// spread appends a frame, and shares it out among the chunks up to its last one.
func (l *layout) spread(s span, last int, cut bool) {
	frameEnd := l.length + s.size
	// The part of a cut message that was captured has to hold what its stand-in says.
	essential := l.length + 1
	if cut {
		essential = l.length + int64(len(s.header)+len(s.body.text))
	}
	endOf := func(i int) int64 {
		start := l.startOf(i)
		return max(start, min(max(start+l.chunks.At(i).size(), essential), frameEnd-1))
	}
	holed := false
	for i := l.ends.Len(); i < last; i++ {
		end := endOf(i)
		if l.chunks.At(i).gap && !cut {
			end = l.startOf(i) // The gap took only a control frame between two fragments.
		}
		holed = holed || l.chunks.At(i).gap && end > l.startOf(i)
		l.ends.Append(end)
	}
	if cut && last < l.chunks.Len() && (!holed || l.startOf(last)+l.chunks.At(last).size() < frameEnd) {
		l.cutAt = endOf(last)
		s.present = l.cutAt - l.length
	}
	l.append(s)
}

// completeBefore completes the chunks before the given one, in which no further message starts.
func (l *layout) completeBefore(next int) {
	for i := l.ends.Len(); i < next; i++ {
		c, used := l.chunks.At(i), l.length-l.startOf(i)
		switch {
		case l.cutAt != 0:
			// The missing bytes belong to what follows, which at the end of the capture is nothing.
			l.ends.Append(l.cutAt)
			l.cutAt = 0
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
		l.ends.Append(l.length)
	}
	l.cutAt = 0
}

// finish completes the layout after the last message.
func (l *layout) finish(lost bool) {
	if lost {
		l.lose()
	}
	l.completeBefore(l.chunks.Len())
}

// translate returns the new offset of an old one. It counts from a chunk's end, since a keep-alive repeats the last byte
// and a FIN follows it.
func (l *layout) translate(offset int64) int64 {
	if offset <= 0 {
		return max(l.preamble+offset, -1)
	}
	i := l.chunks.Search(func(c chunk) bool { return c.end >= offset })
	if i < l.chunks.Len() {
		return max(l.startOf(i), l.ends.At(i)-(l.chunks.At(i).end-offset))
	}
	if i > 0 {
		offset -= l.chunks.At(i - 1).end
	}
	return l.startOf(i) + offset
}

// read appends the bytes from an offset on, until the limit or the first that is left out. It also returns how many are
// left out from there.
func (l *layout) read(dst []byte, from, limit int64) (data []byte, missing int64) {
	i := l.spans.Search(func(s placedSpan) bool { return s.end > from })
	for ; i < l.spans.Len() && from >= 0 && from < limit; i++ {
		s := l.spans.At(i)
		if from < s.present {
			if missing > 0 {
				return dst, missing
			}
			until := min(s.present, limit)
			dst, from = s.appendRange(dst, from, until, l.store), until
		}
		until := min(s.end, limit)
		missing, from = missing+until-from, until
	}
	return dst, missing + limit - from
}
