package recognise

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

// ordinaryNumbers bounds the scope and channel numbers that make a hunted frame likely.
const ordinaryNumbers = 1 << 16

// trust is how sure it is that a side's messages are real, and not look-alikes inside a payload.
type trust uint8

const (
	followed trust = iota // as sure as the WebSocket layer is
	hunted                // the framing was found by hunting, and nothing in the frames has proved it
	proven                // the frames have proved it, and nothing was lost since
)

// Judge guides the WebSocket layer's hunt for a frame.
func (r *Recogniser) Judge(from reassembly.Side, head []byte) websocket.Likelihood {
	f, err := codec.DecodeFrame(head)
	switch {
	case err != nil, f.Type > codec.Credit, r.builds.build == Sealed,
		r.stage == RolesKnown && !f.Type.AllowedFrom(r.Role(from)),
		f.Type == codec.Auth && (f.Scope != 0 || f.Channel != 0),
		(f.Type == codec.Finish || f.Type == codec.ChannelFinish) && len(f.Payload) > 0:
		return websocket.Impossible
	case f.Type == codec.Auth || f.Type == codec.Credit || f.Channel >= ordinaryNumbers:
		return websocket.Possible
	case f.Scope > 0 && f.Scope < ordinaryNumbers || r.consumer.HasScope(f.Scope):
		return websocket.Likely
	}
	return websocket.Possible
}

// inDoubt decides about a message whose framing was found by hunting. Where only segment boundaries have vouched for
// that, a frame that could not be is still taken for a look-alike.
func (r *Recogniser) inDoubt(m *websocket.Message) bool {
	s := &r.sides[m.From]
	if s.trust == proven || s.trust == followed && !m.Doubtful {
		return false
	}
	if r.answersFreshRequest(m) {
		r.prove(m.From)
		if peer := &r.sides[m.From.Peer()]; peer.trust == hunted {
			peer.trust = followed
		}
		return false
	}
	s.trust = hunted
	return m.Doubtful || r.Judge(m.From, m.Head) == websocket.Impossible
}

func (r *Recogniser) answersFreshRequest(m *websocket.Message) bool {
	f, err := codec.DecodeFrame(m.Head)
	return err == nil && r.stage == RolesKnown && r.Role(m.From) == codec.Server && r.consumer.AnswersFreshRequest(f, r.sides[m.From].gapAfter)
}

// Prove says that a side has sent a frame that chance would not produce.
func (r *Recogniser) Prove(role codec.Role) { r.prove(r.Side(role)) }

func (r *Recogniser) prove(side reassembly.Side) {
	r.sides[side].trust = proven
	r.consumer.FramingProven(side)
}
