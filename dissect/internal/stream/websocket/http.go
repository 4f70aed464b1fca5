package websocket

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"dvsniff/reassembly"
)

// maxPipelined bounds the requests remembered while their responses are outstanding.
const maxPipelined = 64

// request is what the matching response depends on.
type request struct {
	method  string
	upgrade bool
}

// exchange is the state of the HTTP conversation before the upgrade.
type exchange struct {
	unanswered []request
	asked      bool // the latest request asks for a WebSocket and has not been refused
	path       string
	origin     origin
	accept     uint64
	askedAt    reassembly.Position
}

var longHead = Obstacle{Reason: "an HTTP head is longer than 1 MiB", Limit: true}

// readHTTP consumes a part of data and returns the rest.
func (d *direction) readHTTP(data []byte, at reassembly.Position) []byte {
	if s := d.socket; !s.upgraded {
		s.handler.Lost(d.from)
	}
	switch d.state {
	case inBody, inChunk:
		n := min(int64(len(data)), d.remaining)
		d.skipBody(n)
		return data[n:]
	case atChunkSize, atTrailer:
		return d.readChunkLine(data)
	}
	return d.readHead(data, at)
}

func (d *direction) readHead(data []byte, at reassembly.Position) []byte {
	s := d.socket
	searched := len(d.pending)
	if searched > 0 {
		if !d.pending.extend(s.pool, data) {
			s.handler.Obstructed(d.from, overBudget, at)
			d.lose()
			return nil
		}
		data = d.pending
	}
	kind := classify(data)
	length := kind.length(data, searched)
	switch {
	case kind == emptyLines:
		data = data[length:]
	case kind == http2Preface:
		s.http2 = true
		s.giveUp()
	case kind == unrecognised && s.http.asked && d.from == s.dialer && d.anchored:
		// Frames follow the request although no answer was seen.
		s.upgrade(nil, reassembly.Position{})
	case kind == unrecognised:
		d.state = resyncing
	case kind == clientHello:
		s.tls = s.handler.TLS(d.from)
	case length > MaxHead || length == 0 && len(data) > MaxHead:
		s.handler.Obstructed(d.from, longHead, at)
		s.pristine, d.state, data = false, resyncing, nil
	case length == 0:
		if searched == 0 && !d.pending.extend(s.pool, data) {
			d.lose()
		}
		return nil
	default:
		d.takeHead(kind, data[:length], at)
		data = data[length:]
	}
	if searched > 0 {
		data = bytes.Clone(data)
		d.pending.reset(s.pool)
	}
	if d.state == resyncing && len(data) > 0 {
		return d.resync(data, true, at)
	}
	return data
}

func (d *direction) takeHead(kind opening, text []byte, at reassembly.Position) {
	s := d.socket
	if kind == proxyText || kind == proxyBinary {
		if client, ok := proxiedClient(kind, text); ok {
			s.handler.Proxied(client)
		}
		return
	}
	s.pristine = false
	switch parsed, ok := s.pool.heads.parse(kind, text); {
	case !ok:
		d.state = resyncing
	case kind == httpRequest:
		d.takeRequest(&parsed, at)
	default:
		if parsed.webSocket {
			s.http.accept = s.pool.heads.fields.digest(acceptField)
		}
		d.takeResponse(&parsed, at)
	}
}

func (d *direction) takeRequest(r *head, at reassembly.Position) {
	s := d.socket
	s.dialer, s.dialerKnown = d.from, d.anchored || s.dialerKnown && s.dialer == d.from
	s.http.asked, s.http.path = r.webSocket, s.pool.heads.requestPath()
	if r.webSocket {
		s.http.origin, s.http.askedAt = s.pool.heads.fields.origin(), at
		s.handler.Asked(d.from, s.http.origin.host, s.http.path, at)
	}
	if len(s.http.unanswered) < maxPipelined {
		s.http.unanswered = append(s.http.unanswered, request{r.method, s.http.asked})
	}
	d.expectBody(r)
}

func (d *direction) takeResponse(r *head, at reassembly.Position) {
	s := d.socket
	// A head that was found by a resync may be a copy inside a payload, unless the other end has asked for it.
	if d.anchored || len(s.http.unanswered) > 0 && s.dialer != d.from {
		s.dialer, s.dialerKnown = d.from.Peer(), true
	} else if r.status == http.StatusSwitchingProtocols {
		d.state = resyncing
		return
	}
	if r.status == http.StatusSwitchingProtocols {
		if r.webSocket {
			s.upgrade(r, at)
		} else {
			s.http2 = r.http2
			s.giveUp()
		}
		return
	}
	if r.status < http.StatusOK {
		return
	}
	var answered request
	if len(s.http.unanswered) > 0 {
		answered = s.http.unanswered[0]
		s.http.unanswered = slices.Delete(s.http.unanswered, 0, 1)
	}
	if answered.upgrade {
		s.http.asked = false
		s.handler.Refused(r.status, at)
	}
	tunnel := answered.method == http.MethodConnect && r.status < http.StatusMultipleChoices
	if !tunnel && answered.method != http.MethodHead {
		d.expectBody(r)
	}
}

// upgrade switches to frames. The answer is the head of the 101, or nil if frames came without it.
func (s *Socket) upgrade(answer *head, at reassembly.Position) {
	u := Upgrade{Dialer: s.dialer, Path: s.http.path, Key: s.http.origin.key, Accept: s.http.accept, Client: s.http.origin.client, Asked: s.http.askedAt, Answered: at}
	dialer, listener := &s.sides[s.dialer], &s.sides[s.dialer.Peer()]
	if answer != nil {
		u.Deflate = negotiate(answer.extensions, &dialer.deflate, &listener.deflate)
		listener.state = inFrames
	}
	if s.upgraded {
		return
	}
	if dialer.state != resyncing && dialer.state != inFrames {
		dialer.state = inFrames
		u.Intact[dialer.from] = true
	}
	u.Intact[listener.from] = answer != nil
	s.upgraded, s.framed = true, true
	s.handler.Upgraded(u)
}

func (d *direction) expectBody(h *head) {
	switch {
	case h.chunked:
		d.state = atChunkSize
	case h.length > 0:
		d.state, d.remaining = inBody, h.length
	case h.length < 0:
		// The body runs to the close, or this answers a CONNECT that was not captured.
		d.state = resyncing
	}
}

func (d *direction) skipBody(n int64) {
	d.remaining -= n
	if d.remaining > 0 {
		return
	}
	if d.state == inChunk {
		d.state = atChunkSize
	} else {
		d.state = atHead
	}
}

// readChunkLine follows the framing of a chunked body. net/http can only do so by pulling from a reader.
func (d *direction) readChunkLine(data []byte) []byte {
	pool := d.socket.pool
	part, rest, complete := bytes.Cut(data, []byte("\n"))
	if len(d.pending)+len(part) > MaxHead || !d.pending.extend(pool, part) {
		d.lose()
		return nil
	}
	if !complete {
		return nil
	}
	line, _, _ := strings.Cut(strings.TrimSpace(string(d.pending)), ";")
	d.pending.reset(pool)
	size, err := strconv.ParseUint(strings.TrimSpace(line), 16, 62)
	switch {
	case d.state == atTrailer:
		if line == "" {
			d.state = atHead
		}
	case line == "": // the end of the chunk before
	case err != nil:
		d.lose()
	case size == 0:
		d.state = atTrailer
	default:
		d.state, d.remaining = inChunk, int64(size)
	}
	return rest
}
