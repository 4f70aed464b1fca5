package recognise

import (
	"errors"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// roles is evidence that a WebSocket is Diverge which also tells who its client is.
type roles struct {
	client  reassembly.Side
	connect *codec.ConnectRequest
	// twoSockets says that another socket bears it out, so that doubt about this one's framing does not matter.
	twoSockets bool
}

// basis is what the roles rest on. A later frame can reverse all but the last.
type basis uint8

const (
	doubtfulFrames basis = iota
	anotherSocket        // which carried the same calls, and may be a proxy's other leg
	aSureFrame
)

func basisOf(doubtful bool) basis {
	if doubtful {
		return doubtfulFrames
	}
	return aSureFrame
}

// evidenceOfRoles returns false if the message is none.
func (r *Recogniser) evidenceOfRoles(m *websocket.Message) (roles, bool) {
	f, err := codec.DecodeFrame(m.Head)
	if err != nil {
		return roles{}, false
	}
	var shown bool
	client := m.From.Peer()
	switch f.Type {
	case codec.Request:
		return r.evidenceInRequest(m, f)
	case codec.ChannelRequest:
		_, shown = codec.DecodeAnnouncement(f.Payload)
	case codec.Response, codec.Finish:
		shown = r.credible() && r.followsHeld(m.From, f)
	case codec.ChannelResponse:
		if client, relays := r.relaysCalls(m); relays && r.credible() {
			return roles{client: client, twoSockets: true}, true
		}
		client, shown = m.From, r.credible() && r.answersInTunnel(m.From, f)
	}
	if !shown {
		return roles{}, false
	}
	return roles{client: client}, true
}

func (r *Recogniser) evidenceInRequest(m *websocket.Message, f codec.Frame) (roles, bool) {
	if !m.Whole() {
		if _, ok := codec.DecodeConnectPrefix(f.Payload); ok {
			return roles{client: m.From}, true
		}
		return roles{}, false
	}
	request, err := codec.DecodeConnectRequest(f.Payload)
	switch {
	case err == nil:
		r.pool.connect = request
		return roles{client: m.From, connect: &r.pool.connect}, true
	case errors.Is(err, codec.ErrLaterConnect) && !outOfStep(m) && (r.stage != Undecided || r.backlog.junk == 0):
		r.builds.see(ConnectWithoutMode, m.At)
		return roles{client: m.From}, true
	}
	return roles{}, false
}

// credible guards against another protocol that hits on a matching pair by chance: much of what that sends is no frame.
func (r *Recogniser) credible() bool {
	b := &r.backlog
	return r.stage != Undecided || 4*b.junk <= len(b.held)+b.dropped
}

// heldOnScope reports whether a held frame on a scope passes a test.
func (r *Recogniser) heldOnScope(number uint32, test func(from reassembly.Side, f codec.Frame) bool) bool {
	return slices.ContainsFunc(r.backlog.held, func(h held) bool {
		f, err := codec.DecodeFrame(h.Head)
		return err == nil && f.Scope == number && test(h.From, f)
	})
}

// followsHeld looks for the request that a frame answers, or an earlier relayed frame on the same scope.
func (r *Recogniser) followsHeld(from reassembly.Side, f codec.Frame) bool {
	_, relays := f.Relayed()
	return r.heldOnScope(f.Scope, func(earlierFrom reassembly.Side, earlier codec.Frame) bool {
		if earlierFrom != from {
			return earlier.Type == codec.Request && len(earlier.Payload) > 0
		}
		_, relayed := earlier.Relayed()
		return relays && relayed
	})
}

// answersInTunnel recognises an acceptor's socket that was joined late, and so has only channel frames. They show it by
// what they carry: an inner answer that follows its request from the other side, or another answer on the same call.
func (r *Recogniser) answersInTunnel(from reassembly.Side, f codec.Frame) bool {
	inner, answers := innerAnswer(f)
	return answers &&
		r.heldOnScope(f.Scope, func(earlierFrom reassembly.Side, earlier codec.Frame) bool {
			call, err := codec.DecodeFrame(earlier.Payload)
			if err != nil || earlier.Type != codec.ChannelResponse || call.Scope != inner.Scope || call.Channel != 0 {
				return false
			}
			if earlierFrom != from {
				return call.Type == codec.Request && len(call.Payload) > 0
			}
			return call.Type == codec.Response && earlier.Channel == f.Channel
		})
}

// reviewRoles tests roles that no sure frame has shown. A payload may hold a copy of what the other end sends.
func (r *Recogniser) reviewRoles(m *websocket.Message, inDoubt bool) {
	switch client, shown := impliedClient(m); {
	case !shown || outOfStep(m):
	case client == r.client:
		r.rolesBy = max(r.rolesBy, basisOf(inDoubt))
	default:
		r.client, r.rolesBy = client, doubtfulFrames
		r.consumer.RolesReversed()
		r.loseBothWays()
	}
}

// impliedClient returns who the client is, if only one party would send such a frame.
func impliedClient(m *websocket.Message) (client reassembly.Side, shown bool) {
	f, _ := codec.DecodeFrame(m.Head)
	switch f.Type {
	case codec.Request:
		return m.From, true
	case codec.Response, codec.Finish:
		return m.From.Peer(), true
	case codec.ChannelRequest:
		_, announces := codec.DecodeAnnouncement(f.Payload)
		return m.From.Peer(), announces
	case codec.ChannelResponse:
		_, answers := innerAnswer(f)
		return m.From, answers
	}
	return 0, false
}

// innerAnswer decodes the answer to a call, as an acceptor sends it.
func innerAnswer(f codec.Frame) (codec.Frame, bool) {
	inner, err := codec.DecodeFrame(f.Payload)
	return inner, err == nil && (inner.Type == codec.Response || inner.Type == codec.Finish) && inner.Channel == 0
}

// vote goes by who sent which types, when nothing has shown the roles.
func (r *Recogniser) vote(messages []held) (client reassembly.Side, decided bool) {
	var votes [2]int
	for i := range messages {
		switch f, _ := codec.DecodeFrame(messages[i].Head); f.Type {
		case codec.Request:
			votes[messages[i].From]++
		case codec.Response, codec.Finish:
			votes[messages[i].From.Peer()]++
		}
	}
	if other := r.dialer.Peer(); votes[other] > votes[r.dialer] {
		return other, true
	}
	return r.dialer, votes[r.dialer] > 0
}
