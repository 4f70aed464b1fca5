package websocket

import "dvsniff/reassembly"

type state uint8

const (
	atHead state = iota // an HTTP head, a PROXY header or a ClientHello comes next
	inBody
	atChunkSize
	inChunk
	atTrailer
	inFrames
	resyncing
)

// foreignBytes is how long a stream that was seen from its start may go on as neither HTTP nor frames. It leaves room
// for a preamble such as SOCKS.
const foreignBytes = 4096

// Socket is the reassembly.Stream that reads one connection.
type Socket struct {
	pool    *Pool
	handler Handler
	sides   [2]direction
	tls     reassembly.Stream // takes over everything once set
	http    exchange

	dialer      reassembly.Side
	dialerKnown bool
	upgraded    bool
	framed      bool // upgraded, or confirmed by the Handler
	foreign     bool
	http2       bool // which is one way of being foreign
	pristine    bool // every byte so far was seen, and none was HTTP
	skipped     int

	// Messages counts the complete text and binary messages.
	Messages uint64
}

// direction is the state of what one side sends.
type direction struct {
	socket *Socket
	from   reassembly.Side
	state  state
	// anchored says that every byte since the connection's first has been parsed, so a head here cannot be part of a payload.
	anchored bool

	pending   buffer // an unfinished HTTP head or line, or a frame that the resync cannot judge yet
	remaining int64  // of the current body, chunk or frame

	frame   frame
	message message
	deflate deflate
	// intruded says that a segment inside the current frame was a ping or a pong, by the look of it.
	intruded bool
	pinged   int64 // when it was sent the oldest ping that it is known to have left without a pong, or 0

	doubt      doubt
	segments   segments // while the framing is not trusted
	afterWrite bool     // the current segment follows the end of a write
}

// Open returns a Socket for a new connection. fromStart says that the streams begin at the connection's first bytes.
func (p *Pool) Open(handler Handler, fromStart bool) *Socket {
	var s *Socket
	if last := len(p.spare) - 1; last >= 0 {
		s, p.spare = p.spare[last], p.spare[:last]
	} else {
		s = new(Socket)
	}
	s.pool, s.handler, s.pristine = p, handler, fromStart
	for i := range s.sides {
		s.sides[i].socket, s.sides[i].from = s, reassembly.Side(i)
		s.sides[i].anchored = fromStart
	}
	return s
}

// Recycle takes back a closed Socket that nothing will use again.
func (p *Pool) Recycle(s *Socket) {
	if len(p.spare) < maxSpareSockets {
		first, second, unanswered := s.sides[0].message.kept, s.sides[1].message.kept, s.http.unanswered[:0]
		*s = Socket{}
		s.sides[0].message.kept, s.sides[1].message.kept, s.http.unanswered = first, second, unanswered
		p.spare = append(p.spare, s)
	}
}

// Confirm says that the Handler has proof that it is getting one side's real messages.
func (s *Socket) Confirm(side reassembly.Side) {
	s.framed = true
	if d := &s.sides[side]; d.state == inFrames {
		d.endDoubt()
	}
}

// HTTP2 reports whether the connection speaks HTTP/2, whose streams may hold WebSockets that are not read.
func (s *Socket) HTTP2() bool { return s.http2 }

// PlainHTTP reports whether the connection has spoken HTTP, and has not asked for a WebSocket or been given one.
func (s *Socket) PlainHTTP() bool { return s.dialerKnown && !s.framed && !s.http.asked }

// Data implements reassembly.Stream.
func (s *Socket) Data(from reassembly.Side, data []byte, at reassembly.Position) {
	d := &s.sides[from]
	switch {
	case d.doubt.active || d.state != inFrames:
		d.startDoubtfulSegment(len(data))
		d.pinged = 0 // The pong may go unread.
	case d.frame.inPayload:
		d.intruded = d.intruded || d.frame.intrudedBy(data)
	case d.frame.have == 0 && s.tls == nil && !s.foreign && !s.pool.interrupted.Load():
		// The commonest segment is one message.
		if size := d.frame.parse(data); size > 0 && d.frame.length == uint64(len(data)-size) && d.isWholeMessage(len(data)-size) {
			d.readWholeMessage(data[size:], at)
			return
		}
	}
	d.read(data, at)
}

func (d *direction) read(data []byte, at reassembly.Position) {
	s, from := d.socket, d.from
	for start := true; len(data) > 0 && !s.foreign; start = false {
		switch {
		case s.tls != nil:
			s.tls.Data(from, data, at)
			return
		case s.pool.interrupted.Load():
			s.handler.Obstructed(from, interruption, at)
			d.lose()
			return
		case d.state == inFrames:
			data = d.readFrames(data, at)
		case d.state == resyncing:
			data = d.resync(data, start, at)
		default:
			data = d.readHTTP(data, at)
		}
	}
	if d.doubt.active {
		d.endDoubtfulSegment()
	}
}

// Gap implements reassembly.Stream.
func (s *Socket) Gap(from reassembly.Side, length int64, at reassembly.Position) {
	d := &s.sides[from]
	s.pristine = false
	switch {
	case s.foreign:
	case s.tls != nil:
		s.tls.Gap(from, length, at)
	case d.state == inFrames:
		d.skipFrames(length)
	case (d.state == inBody || d.state == inChunk) && length >= 0 && length <= d.remaining:
		d.skipBody(length)
	default:
		d.lose()
		d.segments = segments{}
	}
}

// Close implements reassembly.Stream. A message that the end cuts short is delivered as far as it was captured.
func (s *Socket) Close(end reassembly.End) {
	if s.tls != nil {
		s.tls.Close(end)
	}
	for i := range s.sides {
		d := &s.sides[i]
		if d.message.open && d.message.peeked {
			d.abandonMessage()
		}
		d.message.reset(s.pool)
		d.pending.reset(s.pool)
		d.deflate.history.reset(s.pool)
	}
}

// lose gives up the place in the stream.
func (d *direction) lose() {
	s := d.socket
	d.state, d.frame, d.doubt = resyncing, frame{}, doubt{score: min(d.doubt.score, 0), misses: d.doubt.misses}
	d.intruded, d.pinged = false, 0
	d.pending.reset(s.pool)
	d.message.reset(s.pool)
	d.deflate.lose(s.pool)
	s.handler.Lost(d.from)
}

func (s *Socket) giveUp() {
	s.foreign = true
	s.handler.Foreign()
}
