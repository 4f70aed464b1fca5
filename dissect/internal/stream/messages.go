package stream

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// Need is how much of a frame is needed beyond its headers.
type Need uint8

// The needs.
const (
	NeedsNothing Need = iota
	NeedsStart        // enough to recognise the scope by
	NeedsAll
	NeedsDigest // of the inner frame
)

// messageHandler is a connection as the websocket.Handler. It passes messages through the proxy's leg to the recogniser.
type messageHandler struct{ *Conn }

func (c *Conn) openSocket(fromStart bool) *websocket.Socket {
	var handler websocket.Handler = messageHandler{c}
	if show := c.pool.options.Wire; show != nil {
		handler = &wireTap{Handler: handler, connection: c.TCP.ID, show: show}
	}
	return c.pool.sockets.Open(handler, fromStart)
}

func (c messageHandler) Proxied(client netip.AddrPort) { c.proxied = &client }

func (c messageHandler) Foreign() {
	c.content = max(c.content, foreignContent)
	c.noteHTTP2()
	if !c.consumer.WorthWatching() {
		c.TCP.Ignore()
	}
}

func (c messageHandler) Refused(status int, at reassembly.Position) {
	c.consumer.Refused(status, at)
	c.note(Note{Kind: UpgradeRefused, At: at, Count: int64(status)})
}

func (c messageHandler) Upgraded(u websocket.Upgrade) {
	c.Upgrade = &u
	if u.Answered == (reassembly.Position{}) {
		c.consumer.Answering()
	} else {
		c.consumer.Admitted(u.Answered)
	}
	c.Recogniser.Upgraded(u)
	c.countWebSocket()
	if !c.pool.options.SeparateLegs {
		c.leg.Upgraded(c.Upgrade)
	}
}

func (c *Conn) countWebSocket() {
	if c.content != webSocket {
		c.content = webSocket
		c.pool.WebSockets++
	}
}

func (c messageHandler) Judge(from reassembly.Side, head []byte) websocket.Likelihood {
	return c.Recogniser.Judge(from, head)
}

// Interest keeps the few payloads that are decoded, and hashes those that are compared.
func (c messageHandler) Interest(from reassembly.Side, head []byte) (interest websocket.Interest) {
	if c.Reader != nil {
		return interest
	}
	interest.Keep = c.pool.options.Keep
	f := &c.pool.header
	if f.Decode(head) != nil {
		return interest
	}
	switch need := c.consumer.Needs(f); {
	case need == NeedsAll, f.Type == codec.Auth && !c.Recogniser.HasSpoken(from):
		interest.Keep = c.pool.options.MaxMessage
	case need == NeedsStart:
		interest.Keep = max(interest.Keep, recognise.ShortKeep)
	case need == NeedsDigest && f.Type == codec.Response:
		interest.DigestFrom = codec.HeaderSize + 1
	case need == NeedsDigest:
		interest.DigestFrom = codec.HeaderSize
	}
	return interest
}

func (c messageHandler) Message(m *websocket.Message) {
	c.parting.noteMessage(m)
	if c.pool.options.SeparateLegs || c.leg.Message(m) {
		c.Recogniser.Message(m)
	}
	c.pool.clock.Relieve()
}

func (c messageHandler) Lost(from reassembly.Side) {
	c.answering(from, upgradeRequest)
	if c.leg.Lost(from) {
		c.Recogniser.Lost(from)
	}
}

func (c messageHandler) Closing(from reassembly.Side, code uint16, at reassembly.Position) {
	if c.closing == nil {
		c.closing = &CloseFrame{By: from, Code: code, At: at}
	}
}

func (messageHandler) Heartbeat(reassembly.Side, websocket.Beat, reassembly.Position) {}

// frameRelay is a connection as the recognise.Owner. It passes all but FramingProven on to the Consumer.
type frameRelay struct{ *Conn }

func (c frameRelay) Recognised(dropped int) {
	c.TCP.Pin()
	c.countWebSocket()
	c.consumer.Recognised(dropped)
	c.noteRecognised(dropped)
	c.markServing(c.Dialer().Peer())
	c.adoptLegs()
}

func (c frameRelay) Frame(f *recognise.Frame) recognise.Sign {
	traffic := &c.Traffic[f.From]
	traffic.Frames++
	traffic.Bytes += uint64(f.Size)
	return c.consumer.Frame(f)
}

func (c frameRelay) RolesReversed() {
	c.consumer.RolesReversed()
	c.markServing(c.Dialer().Peer())
}

func (c frameRelay) FramingProven(side reassembly.Side) {
	if c.socket != nil {
		c.socket.Confirm(side)
	}
}

func (c frameRelay) Lost(sender codec.Role)      { c.consumer.Lost(sender) }
func (c frameRelay) HasScope(number uint32) bool { return c.consumer.HasScope(number) }
func (c frameRelay) Untouched() bool             { return c.consumer.Untouched() }

func (c frameRelay) LaterBuild(build recognise.Build, sign recognise.Sign, at reassembly.Position) {
	c.consumer.LaterBuild(build, sign, at)
}

func (c frameRelay) AnswersFreshRequest(f codec.Frame, after uint64) bool {
	return c.consumer.AnswersFreshRequest(f, after)
}
