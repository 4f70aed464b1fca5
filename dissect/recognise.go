package dissect

import (
	"bytes"
	"errors"

	"dvsniff/codec"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

const (
	// maxHeld bounds the messages that one connection keeps until it is known what they are, and maxHeldInAll those
	// of all connections together.
	maxHeld      = 128
	maxHeldInAll = 50_000
	// shortKeep is enough for every payload that is decoded only to recognise something.
	shortKeep = 2048
	// ordinaryNumbers bounds the scope and channel numbers that make a hunted frame likely.
	ordinaryNumbers = 1 << 16
)

// recognition decides whether a WebSocket is Diverge and who is its client. Messages are held until both are known,
// and then checked in order, so that an early bad frame cannot decide the roles.
type recognition struct {
	builds
	diverge    bool
	rolesKnown bool
	client     reassembly.Side

	held      []heldMessage
	unseen    [2]bool // by side: messages may have been lost since the last one
	proven    [2]bool // by side: the frames have shown their framing to be real, and nothing was lost since
	hunted    [2]bool // by side: it was found by hunting, and nothing in the frames has proved it yet
	junk      int     // held or dropped messages that are no frames
	dropped   int
	replaySet bool
	// decoded is the request that showed the roles, so that it is not parsed twice.
	decoded *codec.ConnectRequest
}

type heldMessage struct {
	websocket.Message
	lostBefore [2]bool
	opensAuth  bool
}

func (c *conn) Lost(from reassembly.Side) {
	c.proven[from] = false
	c.noteLoss(from)
	c.countLoss(from)
}

func (c *conn) countLoss(from reassembly.Side) {
	if c.rolesKnown {
		c.tracker.lost[c.roleOf(from)]++
	} else {
		c.unseen[from] = true
	}
}

func (c *conn) Judge(from reassembly.Side, head []byte) websocket.Likelihood {
	f, err := codec.DecodeFrame(head)
	switch {
	case err != nil, f.Type > codec.Credit, c.build == Sealed,
		c.rolesKnown && !f.Type.AllowedFrom(c.roleOf(from)),
		f.Type == codec.Auth && (f.Scope != 0 || f.Channel != 0),
		(f.Type == codec.Finish || f.Type == codec.ChannelFinish) && len(f.Payload) > 0:
		return websocket.Impossible
	case f.Type == codec.Auth || f.Type == codec.Credit || f.Channel >= ordinaryNumbers:
		return websocket.Possible
	case f.Scope > 0 && f.Scope < ordinaryNumbers || c.tracker.find(f.Scope) != nil:
		return websocket.Likely
	}
	return websocket.Possible
}

func (c *conn) Message(m *websocket.Message) {
	if c.upgrade == nil && !c.diverge {
		if c.dialer = m.From; !m.Masked {
			c.dialer = m.From.Peer()
		}
	}
	if side := &c.sides[m.From]; side.losing {
		side.losing, side.lostUntil = false, m.At.Time
	}
	c.lastFrame[m.From] = m.At.Time
	opensAuth := c.greet(m)
	if !c.rolesKnown && c.build != Later && c.build != Sealed {
		client, shown := c.showsRoles(m)
		if !shown {
			c.hold(m, opensAuth)
			return
		}
		decoded := c.decoded
		c.client, c.rolesKnown, c.decoded = client, true, nil
		c.recognise()
		c.replayHeld()
		c.decoded = decoded
	}
	c.check(m, opensAuth)
	c.d.schedule.relieve()
}

// showsRoles looks for the kinds of evidence that also tell who the client is.
func (c *conn) showsRoles(m *websocket.Message) (client reassembly.Side, shown bool) {
	f, err := codec.DecodeFrame(m.Head)
	if err != nil {
		return 0, false
	}
	switch f.Type {
	case codec.Request:
		if !m.Whole() {
			_, ok := codec.DecodeConnectPrefix(f.Payload)
			return m.From, ok
		}
		request, err := codec.DecodeConnectRequest(f.Payload)
		if err == nil {
			c.decoded = &request
		} else if errors.Is(err, codec.ErrLaterConnect) && (c.diverge || c.junk == 0) {
			c.seeLaterSign(signNoMode, m.At)
			return m.From, true
		}
		return m.From, err == nil
	case codec.ChannelRequest:
		_, ok := codec.DecodeAnnouncement(f.Payload)
		return m.From.Peer(), ok
	case codec.Response, codec.Finish:
		// Another protocol may hit on a matching pair by chance, but then much of what it sends is no frame.
		credible := c.diverge || 4*c.junk <= len(c.held)+c.dropped
		return m.From.Peer(), credible && c.heldPrecursor(m.From, f)
	}
	return 0, false
}

// heldPrecursor looks for the request that a frame answers, or an earlier relayed frame on the same scope.
func (c *conn) heldPrecursor(from reassembly.Side, f codec.Frame) bool {
	relays := relaysInnerFrame(f)
	for i := range c.held {
		h := &c.held[i]
		earlier, err := codec.DecodeFrame(h.Head)
		if err == nil && earlier.Scope == f.Scope &&
			(h.From != from && earlier.Type == codec.Request && len(earlier.Payload) > 0 || h.From == from && relays && relaysInnerFrame(earlier)) {
			return true
		}
	}
	return false
}

func relaysInnerFrame(f codec.Frame) bool {
	response, err := codec.DecodeConnectResponse(f.Payload)
	if f.Type != codec.Response || err != nil || response.Tag != codec.Relayed {
		return false
	}
	return new(codec.Frame).DecodeInner(response.Body, codec.Server) == nil
}

func (c *conn) hold(m *websocket.Message, opensAuth bool) {
	f, err := codec.DecodeFrame(m.Head)
	if err != nil || f.Type > codec.Credit {
		c.junk++
	}
	if len(c.held) >= maxHeld || c.d.heldMessages >= maxHeldInAll && len(c.held) >= handshakeFrames {
		if c.diverge {
			if c.replayHeld(); c.rolesKnown {
				c.check(m, opensAuth)
				return
			}
		} else {
			c.dropped += len(c.held)
			c.releaseHeld()
			c.unseen = [2]bool{true, true}
		}
	}
	h := heldMessage{Message: *m, lostBefore: c.unseen, opensAuth: opensAuth}
	h.Head = bytes.Clone(m.Head[:min(len(m.Head), shortKeep)])
	h.Cut = h.Cut || len(h.Head) < len(m.Head)
	c.held, c.unseen = append(c.held, h), [2]bool{}
	c.d.heldMessages++

	// A frame that may be a fault must not wait for ever on a quiet link.
	if c.diverge && !opensAuth && f.Type != codec.Request && !c.replaySet {
		c.replaySet = true
		c.d.schedule.later(func() {
			c.replaySet = false
			c.replayHeld()
		})
	}
}

func (c *conn) releaseHeld() []heldMessage {
	held := c.held
	c.held = nil
	c.d.heldMessages -= len(held)
	return held
}

// replayHeld checks the held messages. If nothing has shown the roles, it goes by who sent which types.
func (c *conn) replayHeld() {
	held, lostAfter := c.releaseHeld(), c.unseen
	guessed := !c.rolesKnown
	if guessed {
		c.client, c.rolesKnown = c.vote(held)
	}
	for i := range held {
		if f, err := codec.DecodeFrame(held[i].Head); err == nil && f.Type == codec.Credit && !held[i].Doubtful {
			c.seeLaterSign(signCredit, held[i].At)
		}
	}
	c.actOnLaterSign()
	c.unseen = [2]bool{}
	for i := range held {
		c.applyLosses(held[i].lostBefore)
		c.check(&held[i].Message, held[i].opensAuth)
	}
	c.applyLosses(lostAfter)
	if guessed && c.tracker.scopes == nil && c.tracker.lost == (losses{}) {
		c.rolesKnown = false // Only stray responses voted, and they may be the very fault.
	}
}

func (c *conn) applyLosses(lost [2]bool) {
	for side, yes := range lost {
		if yes {
			c.countLoss(reassembly.Side(side))
		}
	}
}

func (c *conn) vote(held []heldMessage) (client reassembly.Side, decided bool) {
	var votes [2]int
	for i := range held {
		switch f, _ := codec.DecodeFrame(held[i].Head); f.Type {
		case codec.Request:
			votes[held[i].From]++
		case codec.Response, codec.Finish:
			votes[held[i].From.Peer()]++
		}
	}
	if other := c.dialer.Peer(); votes[other] > votes[c.dialer] {
		return other, true
	}
	return c.dialer, votes[c.dialer] > 0
}

// recognise marks the connection as Diverge, and reports what was waiting for that.
func (c *conn) recognise() {
	if c.diverge {
		return
	}
	c.diverge, c.build = true, Checked
	c.tcp.Pin()
	c.countWebSocket()
	c.d.totals.DivergeConnections++
	c.d.totals.OpenConnections++
	if c.joinedLate() {
		c.noteOnce(Midstream, c.tcp.Start, "the connection was open before the capture began, so its earlier scopes are only inferred; to have everything judged, start capturing before the daemons connect")
	}
	if c.dropped > 0 {
		c.d.totals.Frames += uint64(c.dropped)
		c.noteOnce(LimitReached, c.tcp.Start, "more than 128 messages went by before any showed the connection to be Diverge, and the earlier ones were not checked; start capturing before the daemons connect")
	}
	for _, note := range c.waitingNotes {
		c.emitPartial(note())
	}
	c.waitingNotes = nil
}
