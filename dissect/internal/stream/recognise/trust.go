package recognise

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// ordinaryNumbers bounds the scope and channel numbers that make a resynced frame likely.
const ordinaryNumbers = 1 << 16

// trust is how sure it is that a side's messages are real, and not look-alikes inside a payload.
type trust uint8

const (
	followed trust = iota // as sure as the WebSocket layer is
	stray                 // it was found by a resync, and was out of step with the sender's writes, or lost, when last seen
	resynced              // it is in step, but nothing in the frames has proved it
	proven                // the frames have proved it, and nothing was lost since
)

func (t trust) isSure() bool { return t == followed || t == proven }

// Judge guides the WebSocket layer's resync for a frame.
func (r *Recogniser) Judge(from reassembly.Side, head []byte) websocket.Likelihood {
	f, err := codec.DecodeFrame(head)
	switch {
	case err != nil, f.Type > codec.Credit, r.builds.build == Sealed,
		r.rolesBy == aSureFrame && !f.Type.AllowedFrom(r.Role(from)),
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

// outOfStep reports whether nothing speaks for a message but its content, which a payload can forge.
func outOfStep(m *websocket.Message) bool { return m.Doubtful && !m.Aligned }

// framingInDoubt decides about a message whose framing was found by a resync. Where only the ends of writes have vouched
// for that, a frame that could not be is still taken for a look-alike.
func (r *Recogniser) framingInDoubt(m *websocket.Message) bool {
	own, peer := &r.sides[m.From], &r.sides[m.From.Peer()]
	switch {
	case outOfStep(m):
		own.trust = stray
		return true
	case own.trust == proven:
	case m.Doubtful || own.trust == stray:
		own.trust = resynced
	}
	// A copy of other traffic may well hold an answer on the right scope, but not at the right time and place too.
	if (own.trust == resynced || peer.trust == resynced) && r.answersFreshRequest(m) {
		own.trust, r.rolesBy, r.newlyProven = proven, aSureFrame, true
		if peer.trust == resynced {
			peer.trust = proven
		}
	}
	return own.trust == resynced && (m.Doubtful || r.Judge(m.From, m.Head) == websocket.Impossible)
}

func (r *Recogniser) answersFreshRequest(m *websocket.Message) bool {
	f, err := codec.DecodeFrame(m.Head)
	return err == nil && r.stage == RolesKnown && r.Role(m.From) == codec.Server && r.consumer.AnswersFreshRequest(f, r.sides[m.From].gapAfter)
}

// tellProven waits until held messages have been passed on, since the framing that one of them proves may be lost by now.
func (r *Recogniser) tellProven() {
	r.newlyProven = false
	for side := range r.sides {
		if r.sides[side].trust == proven {
			r.consumer.FramingProven(reassembly.Side(side))
		}
	}
}
