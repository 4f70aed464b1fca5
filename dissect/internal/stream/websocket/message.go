package websocket

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"dvsniff/reassembly"
)

// message collects what the Handler wants of the message under way.
type message struct {
	Message
	open, binary, compressed bool
	peeked                   bool // the Handler has stated its interest
	digesting                bool

	peek [PeekSize]byte
	keep int
	kept buffer // the payload as sent while compressed is set, and otherwise the leading bytes asked for
	hash *xxhash.Digest
}

func (m *message) start(from reassembly.Side, h *header, at reassembly.Position, ahead int) {
	m.Message = Message{}
	m.From, m.Start, m.Ahead, m.Mask, m.Masked, m.Head = from, at, ahead, uint32(h.key), h.masked, m.peek[:0]
	m.open, m.binary, m.compressed = true, h.opcode() == opBinary, h.compressed()
}

func (m *message) reset(p *Pool) {
	m.open, m.peeked, m.digesting, m.keep, m.Head = false, false, false, 0, nil
	if len(m.kept) > 0 {
		m.kept.reset(p)
	}
}

func (p *Pool) unmask(data []byte, key maskKey) []byte {
	if key == 0 {
		return data
	}
	p.unmasked = slices.Grow(p.unmasked[:0], len(data))[:len(data)]
	key.unmaskLong(p.unmasked, data)
	return p.unmasked
}

// readPayload takes the next bytes of a message, still masked with key.
func (d *direction) readPayload(data []byte, key maskKey) {
	m, pool := &d.message, d.socket.pool
	m.Size += int64(len(data))
	switch {
	case m.Cut:
		return
	case m.compressed:
		d.collectCompressed(data, key)
		return
	case !m.binary:
		return
	}
	if !m.peeked {
		have := len(m.Head)
		n := min(len(data), PeekSize-have)
		m.Head = m.peek[:have+n]
		key.unmask(m.Head[have:], data)
		if len(m.Head) < PeekSize || !d.askInterest() {
			return
		}
		data, key = data[n:], key.after(n)
	}
	if !m.digesting && len(m.kept) >= m.keep {
		return
	}
	data = pool.unmask(data, key)
	if m.digesting {
		_, _ = m.hash.Write(data) // It cannot fail.
	}
	if n := min(len(data), m.keep-len(m.kept)); n > 0 && !m.kept.extend(pool, data[:n]) {
		m.keep = 0
		d.socket.handler.Obstructed(d.from, overBudget, m.At)
	}
}

// askInterest shows the Handler the head of the message. It returns false if that shows a resync to have gone wrong.
func (d *direction) askInterest() bool {
	m, s := &d.message, d.socket
	if d.doubt.active && s.handler.Judge(d.from, m.Head) == Impossible {
		d.lose()
		return false
	}
	interest := s.handler.Interest(d.from, m.Head)
	m.peeked = true
	if interest.Keep > len(m.Head) {
		m.keep = interest.Keep
		m.kept.extend(s.pool, m.Head)
	}
	if interest.DigestFrom > 0 && interest.DigestFrom <= len(m.Head) {
		if m.hash == nil {
			m.hash = new(xxhash.Digest)
		}
		m.hash.Reset()
		_, _ = m.hash.Write(m.Head[interest.DigestFrom:]) // It cannot fail.
		m.digesting = true
	}
	return true
}

func (d *direction) endMessage() {
	m, s := &d.message, d.socket
	if !m.Cut {
		s.Messages++
	}
	if m.compressed {
		d.inflate()
	}
	switch {
	case !m.binary || !m.open:
	case m.Cut && !m.peeked:
		s.handler.Lost(d.from)
	case m.peeked || d.askInterest():
		if len(m.kept) > 0 {
			m.Head = m.kept
		}
		if m.digesting && !m.Cut {
			m.Digest, m.Digested = m.hash.Sum64(), true
		}
		m.Doubtful, m.Aligned = d.doubt.active, d.doubt.inStep()
		s.handler.Message(&m.Message)
	}
	m.reset(s.pool)
}

// isWholeMessage reports whether the frame whose header was just read is an ordinary binary message, all of which is in the
// bytes ahead.
func (d *direction) isWholeMessage(ahead int) bool {
	return d.frame.first == finalBit|opBinary && d.frame.length <= uint64(ahead) && !d.message.open && !d.doubt.active
}

// readWholeMessage delivers such a message from the start of data. Most are of this kind, and need no collecting.
func (d *direction) readWholeMessage(data []byte, at reassembly.Position) {
	s, f := d.socket, &d.frame
	m, payload := &s.pool.whole, data[:f.length]
	m.From, m.At, m.Start, m.Ahead, m.Size = d.from, at, at, len(data), int64(len(payload))
	m.Mask, m.Masked, m.Digest, m.Digested = uint32(f.key), f.masked, 0, false
	m.Head = payload[:min(len(payload), PeekSize)]
	if f.key != 0 {
		m.Head = d.message.peek[:len(m.Head)]
		f.key.unmask(m.Head, payload)
	}
	d.intruded = false
	s.Messages++
	if interest := s.handler.Interest(d.from, m.Head); interest.Keep > 0 || interest.DigestFrom > 0 {
		d.serveInterest(m, interest, payload)
	}
	s.handler.Message(m)
}

// serveInterest gives a whole message the longer head and the digest that were asked for.
func (d *direction) serveInterest(m *Message, interest Interest, payload []byte) {
	s := d.socket
	keep := max(len(m.Head), min(interest.Keep, len(payload)))
	// The limit holds here too, so that no result depends on where segments end.
	if keep > keptCapacity && !s.pool.hasRoom(keep) {
		keep = len(m.Head)
		s.handler.Obstructed(d.from, overBudget, m.At)
	}
	if m.Digested = interest.DigestFrom > 0 && interest.DigestFrom <= len(m.Head); !m.Digested {
		m.Head = s.pool.unmask(payload[:keep], d.frame.key)
		return
	}
	payload = s.pool.unmask(payload, d.frame.key)
	m.Head, m.Digest = payload[:keep], xxhash.Sum64(payload[interest.DigestFrom:])
}
