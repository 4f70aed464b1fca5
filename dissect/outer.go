package dissect

import (
	"errors"
	"fmt"

	"dvsniff/codec"
)

// detail is what a scope on a socket has beyond the common state.
type detail struct {
	conn   *conn
	number uint32
	daemon string
	trail  trail

	connect *connect
	accept  *accept
	// blind is set while the request is unread and nothing has shown what the scope is.
	blind   bool
	relayed int  // well-formed relayed frames seen while blind
	sawZero bool // a bare byte 0 was seen while blind

	violations int
	record     *Scope // set when the scope has ended
	holds      int    // the open scope itself, and each tunnel end that is not settled
}

func (c *conn) scopeOpened(s *scope) {
	s.detail = &detail{conn: c, number: s.number, blind: true, holds: 1}
	c.unreported++
}

func (c *conn) enter(s *scope) {
	c.current.trail, c.current.daemon = &s.detail.trail, s.detail.daemon
}

func (c *conn) request(f *frame) {
	s, opened := c.tracker.request(f)
	if !opened {
		c.enter(s)
		return
	}
	request, err := c.decodeRequest(f)
	switch {
	case err == nil:
		c.prove(c.sideOf(codec.Client))
		c.sawMode = true
		c.learnLayout(codec.EndpointConnect, s.tag)
		c.startConnect(s, request)
	case errors.Is(err, codec.ErrLaterConnect) && !c.sawMode && c.protocol != codec.DaemonProtocol:
		c.seeLaterSign(signNoMode, f.at)
	case s.tagged:
		c.learnProtocol(f)
		bodyIsJSON := len(f.Payload) > 1 && f.Payload[1] == '{'
		s.detail.blind = bodyIsJSON && !f.whole
		if c.protocol != codec.DaemonProtocol && c.protocol != codec.ProxyProtocol {
			s.lenient = codec.MayBeRun(s.tag) || codec.MayBeAccept(s.tag) && !bodyIsJSON
		}
		if s.detail.blind && f.size > int64(c.d.sockets.MaxMessage) {
			c.noteOnce(LimitReached, f.at, "a request is larger than --max-message, so its endpoint can only be inferred; raise the limit")
		}
	}
	c.current.step.meaning, c.current.step.tag, c.current.step.tagged = asked, s.tag, s.tagged
	if s.detail.connect != nil {
		c.current.step.meaning = askedConnect
	}
	c.enter(s)
}

func (c *conn) decodeRequest(f *frame) (codec.ConnectRequest, error) {
	if c.decoded != nil {
		return *c.decoded, nil
	}
	if f.whole {
		return codec.DecodeConnectRequest(f.Payload)
	}
	if daemon, ok := codec.DecodeConnectPrefix(f.Payload); ok {
		return codec.ConnectRequest{Daemon: daemon}, nil
	}
	return codec.ConnectRequest{}, codec.ErrNotConnect
}

func (c *conn) clientFrame(f *frame) {
	if s := c.tracker.clientFrame(f); s != nil {
		c.enter(s)
		switch d := s.detail; {
		case d.connect != nil:
			d.connect.clientFrame(s, f)
		case d.accept != nil:
			d.accept.clientFrame(f)
		}
	}
	c.checkTrailing(c.tracker.find(f.Scope), f)
}

func (c *conn) serverFrame(f *frame) {
	s := c.tracker.serverFrame(f)
	if s == nil {
		return
	}
	if d := s.detail; d.connect == nil && d.accept == nil {
		c.identify(s, f)
	}
	c.enter(s)
	switch d := s.detail; {
	case d.connect != nil:
		if !d.connect.serverFrame(s, f) {
			// The number may have been reused unseen, so what follows is a scope of its own.
			s = c.tracker.start(f)
			c.identify(s, f)
			c.enter(s)
		}
	case d.accept != nil:
		d.accept.serverFrame(f)
	}
	c.checkTrailing(s, f)
	c.tracker.accept(s, f)
}

func (c *conn) checkTrailing(s *scope, f *frame) {
	if (f.Type == codec.Finish || f.Type == codec.ChannelFinish) && f.size > codec.HeaderSize {
		c.breach(&breach{rule: TrailingBytes, scope: s, number: f.Scope, sender: f.sender,
			text: fmt.Sprintf("has %d bytes after the header of a %s", f.size-codec.HeaderSize, words(f.Type))})
	}
}

// identify recognises accept scopes by their answers and announcements, and connects whose request was not read by
// what they carry.
func (c *conn) identify(s *scope, f *frame) {
	d := s.detail
	kind, firstResponse := "", f.Type == codec.Response && !s.responded
	mayAccept := !s.tagged || codec.MayBeAccept(s.tag) && s.lenient
	if firstResponse && f.whole && len(f.Payload) > 1 && codec.ResponseTag(f.Payload[0]) == codec.Refused && (d.blind || mayAccept) {
		kind = codec.ErrorKind(f.Payload[1:])
	}
	switch {
	case firstResponse && mayAccept && (kind == codec.KindHeld || isAccepting(f)),
		f.Type == codec.ChannelRequest && isAnnouncement(f):
		c.startAccept(s)
	case !d.blind:
		if firstResponse && f.whole && !codec.MayBeRun(s.tag) && s.lostAtOpen[codec.Server] == c.tracker.lost[codec.Server] {
			s.lenient = false
		}
	case kind == codec.KindMissing || kind == codec.KindDenied:
		c.inferConnect(s, awaiting)
	case f.Type == codec.ChannelRequest && d.sawZero && f.size == codec.HeaderSize:
		c.inferConnect(s, connected)
	case relaysInnerFrame(f.Frame):
		if d.relayed++; d.relayed == vouchingFrames {
			c.inferConnect(s, connected)
			d.connect.steady = vouchingFrames - 1
		}
	case f.Type == codec.Response:
		d.sawZero = firstResponse && f.size == codec.HeaderSize+1 && codec.ResponseTag(f.Payload[0]) == codec.Connected
	}
}

func isAccepting(f *frame) bool {
	_, ok := codec.DecodeAccepting(f.Payload)
	return ok
}

func isAnnouncement(f *frame) bool {
	_, ok := codec.DecodeAnnouncement(f.Payload)
	return ok
}

func (c *conn) scopeEnded(s *scope, outcome Outcome) {
	d := s.detail
	if outcome == Closed && !s.responded {
		outcome = Unserved
		if !s.requested || s.lostAtOpen[codec.Server] != c.tracker.lost[codec.Server] {
			outcome = Unknown
		}
	}
	r := &Scope{
		Connection: c.tcp.ID, Scope: s.number, Inferred: !s.requested, Daemon: d.daemon, Outcome: outcome,
		Span: c.d.span(s.first, s.last), Order: s.order, Channels: s.channels(),
		FromClient: s.traffic[codec.Client], FromServer: s.traffic[codec.Server],
	}
	if s.tagged {
		r.Tag = new(s.tag)
	}
	d.record = r
	switch {
	case d.connect != nil:
		d.connect.ended(s)
	case d.accept != nil:
		d.accept.ended(s)
	}
	d.release()
}

// release drops one hold on the scope, and reports it with the last.
func (d *detail) release() {
	if d.holds--; d.holds > 0 {
		return
	}
	c, r := d.conn, d.record
	r.Violations = d.violations
	switch {
	case d.connect != nil:
		d.connect.complete(r)
	case r.Endpoint == "" && r.Tag != nil:
		r.Endpoint = endpointName(c.knownProtocol(), c.layout, *r.Tag)
	}
	if d.record = nil; c.d.events.Scope != nil {
		c.d.events.Scope(r)
	}
	c.reported()
}
