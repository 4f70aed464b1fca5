package dissect

import (
	"fmt"
	"maps"

	"dvsniff/reassembly"
)

// complete adds to a connect's record what takes the other socket to know.
func (k *connect) complete(r *Scope) {
	var far *accepted
	if k.end != nil && k.end.relay != nil {
		far = k.end.relay.acceptor.accepted
		if k.state != refused {
			r.Relay = k.end.relay.record()
		}
	}
	r.EndedBy, r.Ending = k.ending(r.Outcome, far)
	k.end = nil
}

func (k *connect) ending(outcome Outcome, far *accepted) (Ender, string) {
	c := k.conn
	packet := func(at reassembly.Position) string { return c.d.packet(at, k.trail.opening[0].at) }
	switch {
	case outcome == Refused:
		return k.refusal(far, packet)
	case outcome == Unserved:
		return ByProvider, "the provider finished the scope without an answer, which means that it did not serve the request"
	case far != nil && far.endedFirst(k.hungUpAt) && (outcome == Closed || !c.socketEnded() || far.endedAt.Time <= c.end.At.Time):
		return far.endedBy, fmt.Sprintf("%s in %s, on connection %d", far.how, packet(far.endedAt), far.conn.tcp.ID)
	case seen(k.hungUpAt):
		return ByConnector, "the connector hung up in " + packet(k.hungUpAt)
	case outcome == Closed && far != nil:
		return ByProvider, "the provider finished it in " + packet(k.finishAt) + ", and neither socket shows a hang-up before that"
	case outcome == Closed:
		return ByFarSide, "the provider finished it in " + packet(k.finishAt) + " with no hang-up seen from the connector: the acceptor hung up, or its accept scope ended"
	case outcome == Cut && c.socketEnded():
		ender, verb := c.socketEnder()
		return ender, fmt.Sprintf("the %s %s the socket in %s", k.trail.party(c.roleOf(c.end.By)), verb, packet(c.end.At))
	case outcome == Cut:
		return BySocketClose, "a new connection took over the socket's ports, so it had ended unseen"
	}
	return "", ""
}

func (c *conn) socketEnder() (ender Ender, verb string) {
	if c.end.Cause == reassembly.Reset {
		return BySocketReset, "reset"
	}
	return BySocketClose, "closed"
}

func (k *connect) refusal(far *accepted, packet func(reassembly.Position) string) (Ender, string) {
	if k.errorKind == "" || k.daemon == "" {
		return ByProvider, "the provider refused it in " + packet(k.errorAt)
	}
	if far != nil && far.endedFirst(reassembly.Position{}) {
		return far.endedBy, fmt.Sprintf("%s in %s, on connection %d", far.how, packet(far.endedAt), far.conn.tcp.ID)
	}
	span := k.conn.d.acceptors.at(k.daemon, k.errorAt.Time)
	switch {
	case span == nil:
		return ByProvider, "the capture shows no accept scope for this identity up to then"
	case span.opened.Time > k.errorAt.Time:
		return ByProvider, fmt.Sprintf("the identity's accept scope opened only afterwards, in %s on connection %d", packet(span.opened), span.connection)
	case seen(span.ended) && span.ended.Time <= k.errorAt.Time:
		return ByProvider, fmt.Sprintf("the identity's accept scope on connection %d had ended in %s", span.connection, packet(span.ended))
	}
	return ByProvider, fmt.Sprintf("the identity had an accept scope open on connection %d, since %s", span.connection, packet(span.opened))
}

const (
	maxIdentities    = 1 << 16
	spansPerIdentity = 4
)

// acceptSpan is the life of one accept scope.
type acceptSpan struct {
	connection    uint64
	opened, ended reassembly.Position
}

// acceptorHistory remembers each identity's latest accept scopes, to explain refusals.
type acceptorHistory struct {
	spans map[string][]*acceptSpan
}

func (h *acceptorHistory) add(identity string, span *acceptSpan) {
	if h.spans == nil {
		h.spans = map[string][]*acceptSpan{}
	}
	if len(h.spans) >= maxIdentities {
		maps.DeleteFunc(h.spans, func(_ string, spans []*acceptSpan) bool { return seen(spans[len(spans)-1].ended) })
		if len(h.spans) > maxIdentities/2 {
			clear(h.spans)
		}
	}
	spans := h.spans[identity]
	h.spans[identity] = append(spans[max(0, len(spans)-spansPerIdentity+1):], span)
}

// at returns the accept scope that had opened last by the given time, or else the first to open after it.
func (h *acceptorHistory) at(identity string, time int64) *acceptSpan {
	var best *acceptSpan
	for _, span := range h.spans[identity] {
		if best == nil || span.opened.Time <= time {
			best = span
		}
	}
	return best
}
