package websocket

import (
	"errors"
	"io"
	"strings"
)

type deflateMode uint8

const (
	// unknownTerms holds when the 101 was not seen. A message that inflates from the bytes seen since the last loss
	// is exact, because a reference to anything earlier fails.
	unknownTerms deflateMode = iota
	notNegotiated
	sharedContext
	freshContext
	brokenContext
)

var (
	bigMessage  = Obstacle{Reason: "a compressed message is larger than --max-message", Limit: true}
	badDeflate  = Obstacle{Reason: "a compressed message does not inflate"}
	lostContext = Obstacle{Reason: "its messages are compressed against earlier ones, some of which were not read"}
)

// deflate is one direction's permessage-deflate state.
type deflate struct {
	mode    deflateMode
	history buffer
	told    bool // the Handler knows that the context is lost
}

// negotiate sets both directions from the server's answer, and reports whether it took the extension.
func negotiate(terms string, dialer, listener *deflate) bool {
	dialer.mode, listener.mode = notNegotiated, notNegotiated
	if !strings.Contains(terms, "permessage-deflate") {
		return false
	}
	dialer.mode, listener.mode = sharedContext, sharedContext
	if strings.Contains(terms, "client_no_context_takeover") {
		dialer.mode = freshContext
	}
	if strings.Contains(terms, "server_no_context_takeover") {
		listener.mode = freshContext
	}
	return true
}

func (z *deflate) lose(p *Pool) {
	z.history.reset(p)
	if z.mode == sharedContext {
		z.mode = brokenContext
	}
}

func (z *deflate) remember(p *Pool, data []byte) bool {
	if z.mode == freshContext {
		return true
	}
	// The slack spares most messages a move. The data is at most one window.
	if excess := len(z.history) + len(data) - deflateWindow; excess > deflateWindow/8 {
		z.history = z.history[:copy(z.history, z.history[excess:])]
		p.count(-excess)
	}
	return z.history.extend(p, data)
}

func (d *direction) collectCompressed(data []byte, key maskKey) {
	m, s := &d.message, d.socket
	switch {
	case d.deflate.mode == brokenContext:
		m.Cut = true
	case len(m.kept)+len(data) > s.pool.MaxMessage:
		m.Cut = true
		s.handler.Obstructed(d.from, bigMessage, m.At)
	case !m.kept.extend(s.pool, s.pool.unmask(data, key)):
		m.Cut = true
		s.handler.Obstructed(d.from, overBudget, m.At)
	}
}

// inflate replaces the collected message with its content, as if that had been sent plain.
func (d *direction) inflate() {
	m, s, z := &d.message, d.socket, &d.deflate
	var source []byte
	if !m.Cut {
		source = append(append(s.pool.unmasked[:0], m.kept...), deflateTail...)
		s.pool.unmasked = source
	}
	m.kept.reset(s.pool)
	m.compressed, m.Size = false, 0
	if !m.Cut {
		obstacle, ok := d.inflateFrom(source)
		if ok {
			return
		}
		if !d.doubt.active {
			s.handler.Obstructed(d.from, obstacle, m.At)
		}
		if !obstacle.Limit {
			m.peeked = false // The stream is corrupt, so what was inflated of it is discarded.
		}
		m.Cut, m.Unsized = true, true
	}
	z.lose(s.pool)
	d.tellLostContext(m.At)
}

func (d *direction) inflateFrom(source []byte) (Obstacle, bool) {
	m, pool := &d.message, d.socket.pool
	pool.inflater.start(source, d.deflate.history)
	for m.open {
		content, err := pool.inflater.next()
		d.readPayload(content, 0)
		switch {
		case m.Size > int64(pool.MaxMessage):
			return bigMessage, false
		case errors.Is(err, io.EOF) && m.open:
			return overBudget, d.deflate.remember(pool, pool.inflater.recent())
		case err != nil && m.open:
			return badDeflate, false
		}
	}
	d.deflate.lose(pool)
	return Obstacle{}, true
}
