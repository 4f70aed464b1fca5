package dissect

import (
	"fmt"

	"dvsniff/codec"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

// shownPayload is how much of each payload is kept when payloads are listed.
const shownPayload = 64 << 10

// current is the outer frame being checked.
type current struct {
	frame
	message  *websocket.Message
	step     step
	trail    *trail // where the step belongs, once that is known
	daemon   string
	findings []RuleID
}

// Interest keeps the few payloads that are decoded, and hashes those that a relay audit waits for.
func (c *conn) Interest(from reassembly.Side, head []byte) websocket.Interest {
	var interest websocket.Interest
	if c.d.options.Payloads {
		interest.Keep = shownPayload
	}
	var f codec.Frame
	if f.Decode(head) != nil {
		return interest
	}
	opensJSON := func(at int) bool {
		return len(f.Payload) > at && (f.Payload[at] == '{' || f.Payload[at] == ' ' || f.Payload[at] >= '\t' && f.Payload[at] <= '\r')
	}
	switch {
	case f.Type == codec.ChannelResponse:
		if c.audited(&f, from) {
			interest.DigestFrom = codec.HeaderSize
		}
	case f.Type == codec.Response && len(f.Payload) > 0 && codec.ResponseTag(f.Payload[0]) == codec.Relayed:
		if c.audited(&f, from) {
			interest.DigestFrom = codec.HeaderSize + 1
		}
	case f.Type == codec.Response:
		if s := c.tracker.find(f.Scope); s != nil && s.detail.connect != nil {
			interest.Keep = c.d.sockets.MaxMessage
		} else if s == nil || !s.responded || s.finished {
			interest.Keep = max(interest.Keep, shortKeep)
		}
	case f.Type == codec.Auth && !c.spoke[from], f.Type == codec.Request && opensJSON(1), f.Type == codec.ChannelRequest && opensJSON(0):
		interest.Keep = c.d.sockets.MaxMessage
	}
	return interest
}

// audited reports whether the frame belongs to a tunnel whose frames are being compared with another socket's.
func (c *conn) audited(f *codec.Frame, from reassembly.Side) bool {
	if c.d.matcher.logging == 0 {
		return false
	}
	switch s := c.tracker.find(f.Scope); {
	case s == nil:
	case s.detail.connect != nil:
		return s.detail.connect.end.isLogging()
	case s.detail.accept != nil:
		a := s.detail.accept.halves[channel{c.roleOf(from).Peer(), f.Channel}]
		return a != nil && a.end.isLogging()
	}
	return false
}

// check takes one message of a connection that is known to be Diverge.
func (c *conn) check(m *websocket.Message, opensAuth bool) {
	c.frames++
	c.d.totals.Frames++
	c.traffic[m.From].Frames++
	c.traffic[m.From].Bytes += uint64(m.Size)

	cur := &c.current
	err := cur.Decode(m.Head)
	cur.at, cur.size, cur.sender, cur.whole = m.At, m.Size, c.roleOf(m.From), m.Whole()
	cur.step = step{}
	cur.step.at, cur.step.sender, cur.step.outer = m.At, cur.sender, cur.Type
	cur.message, cur.trail, cur.daemon, cur.findings = m, nil, "", nil
	cur.doubtful = (m.Doubtful || c.hunted[m.From]) && c.doubts(m, cur.Frame)
	if err != nil {
		cur.step.meaning = tooShort
	}
	if c.build == Checked {
		c.d.totals.CheckedFrames++
		c.checkFrame(&cur.frame, err != nil, opensAuth)
		if c.laterSign != "" {
			c.actOnLaterSign()
		}
	}
	if cur.trail != nil {
		cur.trail.add(&cur.step)
	}
	if c.d.events.Frame != nil {
		c.d.events.Frame(c.listFrame(opensAuth))
	}
	cur.message, cur.Payload, c.decoded = nil, nil, nil
}

func (c *conn) checkFrame(f *frame, short, opensAuth bool) {
	switch {
	case short:
		c.breachOutsideScope(FrameShort, fmt.Sprintf("sent a message of %d bytes, too short for a frame's nine-byte header", f.size))
	case f.Type == codec.Credit:
		if !f.doubtful {
			c.seeLaterSign(signCredit, f.at)
		}
	case f.Type > codec.Credit:
		c.breachOutsideScope(FrameBadType, fmt.Sprintf("sent a frame of type %d, which does not exist", f.Type))
	case f.Type == codec.Auth:
		if !opensAuth {
			c.breachOutsideScope(AuthMisplaced, "sent an auth frame, which only the dialer's first frame may be")
		}
	case !c.rolesKnown:
	case !f.Type.AllowedFrom(f.sender):
		c.breachOutsideScope(FrameBadType, fmt.Sprintf("sent a %s, which only the %s may", words(f.Type), f.sender.Peer()))
	case f.Type == codec.Request:
		c.request(f)
	case f.sender == codec.Client:
		c.clientFrame(f)
	default:
		c.serverFrame(f)
	}
}

// doubts decides about a message whose framing was found by hunting. Where only segment boundaries have vouched for
// that, a frame that could not be is still taken for a look-alike.
func (c *conn) doubts(m *websocket.Message, f codec.Frame) bool {
	c.hunted[m.From] = !c.provesFraming(m.From, f)
	return c.hunted[m.From] && (m.Doubtful || c.Judge(m.From, m.Head) == websocket.Impossible)
}

// provesFraming reports whether a side's hunted framing is known to be real, by this frame or an earlier one.
func (c *conn) provesFraming(from reassembly.Side, f codec.Frame) bool {
	if c.proven[from] || !c.rolesKnown || c.roleOf(from) != codec.Server {
		return c.proven[from]
	}
	since := c.sides[from].gapAfterFrame
	answers := c.tracker.answersFreshRequest(f, since)
	if s := c.tracker.find(f.Scope); !answers && s != nil && s.detail.connect != nil && s.detail.connect.tunnel != nil && relaysInnerFrame(f) {
		inner, _ := codec.DecodeFrame(f.Payload[1:])
		answers = s.detail.connect.tunnel.tracker.answersFreshRequest(inner, since)
	}
	if answers {
		c.prove(from)
		c.hunted[from.Peer()] = false
	}
	return answers
}

func (c *conn) prove(side reassembly.Side) {
	c.proven[side], c.hunted[side] = true, false
	c.socket.Confirm(side)
}
