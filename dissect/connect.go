package dissect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

const (
	// vouchingFrames is how many well-formed relayed frames in a row show a scope to be an open connect.
	vouchingFrames = 2
	// maxShownError bounds the errors that may appear in a report.
	maxShownError = 1024
)

// connect is the state of a daemons::connect scope.
type connect struct {
	*detail
	state   connectState
	channel uint32 // the frames channel, in state streaming
	tunnel  *tunnel
	end     *tunnelEnd // nil if the scope cannot be paired

	// Positions are zero until the frame was seen.
	connectedAt, errorAt, channelAt, hungUpAt, finishAt reassembly.Position

	errorKind string
	errorJSON json.RawMessage

	vouched    losses // the losses when the scope was last known to be this connect
	steady     int    // relayed frames since steadyFrom
	steadyFrom losses
}

func seen(at reassembly.Position) bool { return at.Packet != 0 }

func (c *conn) newConnect(s *scope, state connectState) *connect {
	k := &connect{detail: s.detail, state: state, vouched: c.tracker.lost, steadyFrom: c.tracker.lost}
	s.detail.connect, s.detail.blind, s.detail.trail.client = k, false, Connector
	c.d.totals.ConnectScopes++
	c.d.totals.OpenConnects++
	return k
}

func (c *conn) startConnect(s *scope, request codec.ConnectRequest) {
	k := c.newConnect(s, awaiting)
	k.daemon = clip(request.Daemon)
	if request.Mode != nil {
		k.end = c.d.matcher.addConnect(k, request, s.first)
	}
}

// inferConnect takes a scope for a connect on the strength of what it carries. It stays shaky until vouched for.
func (c *conn) inferConnect(s *scope, state connectState) {
	k := c.newConnect(s, state)
	s.known, s.shaky, s.lenient = true, true, false
	if state == connected {
		k.openTunnel(s).loseAll()
	}
}

func (k *connect) opened() bool { return k.state == connected || k.state == streaming }

func (k *connect) openTunnel(s *scope) *tunnel {
	if k.tunnel == nil {
		k.tunnel = newTunnel(k.detail, &k.trail, codec.Client, s.lostAtOpen, k.end)
	}
	return k.tunnel
}

// excuse returns why the scope may not be in the state that was tracked, or "".
func (k *connect) excuse(s *scope) string {
	switch lost := k.conn.tracker.lost; {
	case lost[codec.Client] != k.vouched[codec.Client] && lost[codec.Server] != k.vouched[codec.Server]:
		return excuseLostBoth
	case s.shaky:
		return excuseGuess
	}
	return ""
}

// serverFrame applies the sequence. It returns false if the frame makes sense only as part of another scope.
func (k *connect) serverFrame(s *scope, f *frame) bool {
	c := k.conn
	event, body := onChannel, []byte(nil)
	switch f.Type {
	case codec.ChannelRequest:
	case codec.Response:
		response, err := codec.DecodeConnectResponse(f.Payload)
		if errors.Is(err, codec.ErrEmptyResponse) {
			return k.broke(s, ResponseEmpty, "got a response with no bytes", nil)
		} else if err != nil {
			return k.broke(s, ResponseUnknownTag, fmt.Sprintf("got a response that starts with the byte %d, which is none of 0, 1 and 2", f.Payload[0]), nil)
		}
		event, body = connectEvent(response.Tag), response.Body
	default:
		return true
	}
	c.current.step.meaning = eventMeanings[event]

	if k.state == awaiting && event >= onRelayed && s.lostAtOpen[codec.Server] != c.tracker.lost[codec.Server] {
		k.state = connected // The byte 0 may be among the lost bytes.
		k.end.answered(f.at, true)
	}
	move := sequence[k.state][event]
	if move.breaks != "" {
		text, related := k.explain(move.breaks, event, f)
		if event == onRelayed {
			k.openTunnel(s).lose(codec.Server)
		}
		return k.broke(s, move.breaks, text, related)
	}
	s.shaky = s.shaky || f.doubtful && move.next != k.state
	if k.state = move.next; k.opened() {
		k.openTunnel(s)
	}

	switch event {
	case onConnected:
		k.connectedAt = f.at
		if tell := c.d.events.Connected; tell != nil && s.requested {
			tell(elapsed(s.first.Time, f.at.Time).Duration())
		}
		k.end.answered(f.at, true)
		if extra := f.size - codec.HeaderSize - 1; extra > 0 {
			c.breach(&breach{rule: TrailingBytes, scope: s, number: s.number, sender: codec.Server, text: fmt.Sprintf("has %d bytes after the byte 0", extra)})
		}
	case onError:
		k.errorAt = f.at
		k.takeError(s, f, body)
		k.end.answered(f.at, k.errorKind != codec.KindMissing)
	case onChannel:
		k.channel, k.channelAt = f.Channel, f.at
	case onRelayed:
		excuse := k.excuse(s)
		if k.tunnel.carry(f, body, codec.Server, excuse, tracked) && (excuse != "" || !s.requested) {
			k.vouch(s, f)
		}
	}
	return true
}

// vouch counts a relayed frame towards showing that the scope is, after all, an open connect.
func (k *connect) vouch(s *scope, f *frame) {
	lost := k.conn.tracker.lost
	if k.steadyFrom != lost {
		k.steady, k.steadyFrom = 0, lost
	}
	if k.steady++; k.steady < vouchingFrames || f.doubtful {
		return
	}
	if k.excuse(s) != "" {
		k.state = connected // If it is a new tunnel, its frames channel may be yet to come.
	}
	k.vouched, s.shaky = lost, false
	if !s.requested {
		s.lostAtOpen[codec.Client] = lost[codec.Client]
	}
}

func (k *connect) broke(s *scope, rule RuleID, text string, related []mark) bool {
	excuse := k.excuse(s)
	k.conn.breach(&breach{rule: rule, scope: s, number: s.number, sender: codec.Server, text: text, related: related, excuse: excuse})
	return excuse == "" || k.conn.current.doubtful
}

// explain words a step that the sequence forbids.
func (k *connect) explain(rule RuleID, event connectEvent, f *frame) (string, []mark) {
	earlier, what := k.connectedAt, "the byte 0"
	switch {
	case k.state == refused:
		earlier, what = k.errorAt, "the error"
	case k.state == streaming && event == onChannel:
		earlier, what = k.channelAt, "the first frames channel"
	case rule == ConnectedTwice:
		what = "the first byte 0"
	}
	where, related := "a packet that was not captured", []mark(nil)
	if seen(earlier) {
		where, related = k.conn.d.packet(earlier, f.at), []mark{{earlier, what}}
	}
	got := [...]string{onConnected: "the byte 0", onError: "an error", onRelayed: "a relayed frame", onChannel: "a frames channel"}[event]
	switch {
	case k.state == awaiting:
		return fmt.Sprintf("got %s before it was told it is connected", got), nil
	case k.state == refused:
		return fmt.Sprintf("got %s after it was refused in %s", got, where), related
	case event == onConnected:
		return "was told it is connected a second time; the first was in " + where, related
	case event == onChannel:
		return "got a second frames channel; the first was in " + where, related
	}
	return "got an error after it was told it is connected in " + where, related
}

func (k *connect) takeError(s *scope, f *frame, body []byte) {
	c := k.conn
	if !f.whole {
		if f.size > int64(c.d.sockets.MaxMessage) {
			c.noteOnce(LimitReached, f.at, "a connect's error is larger than --max-message, so its JSON was not checked; raise the limit")
		}
		return
	}
	// A provider's own errors need no parsing, and a refused client may retry thousands of times a second.
	for _, kind := range [...]string{codec.KindMissing, codec.KindDenied} {
		if string(body) == `{"kind":"`+kind+`"}` {
			k.errorJSON, k.errorKind = bytes.Clone(body), kind
			return
		}
	}
	switch err := codec.CheckJSON(body); {
	case errors.Is(err, codec.ErrTooDeep):
		c.noteOnce(LimitReached, f.at, "a connect's error is nested more than 10,000 levels deep, so its JSON was not checked")
	case err != nil:
		k.broke(s, ErrorNotJSON, fmt.Sprintf("was refused with %d bytes that are not exactly one JSON value in UTF-8", len(body)), nil)
	default:
		k.errorJSON, k.errorKind = shownError(body), codec.ErrorKind(body)
		if k.errorKind != codec.KindMissing && k.errorKind != codec.KindDenied {
			k.errorKind = ""
			c.breach(&breach{rule: ErrorKindUnknown, scope: s, number: s.number, sender: codec.Server, text: "was refused with an error whose kind is neither missing nor denied"})
		}
	}
}

// shownError returns an error as a report may show it, or nil.
func shownError(body []byte) json.RawMessage {
	var compact bytes.Buffer
	if len(body) > maxShownError || codec.CheckJSON(body) != nil || json.Compact(&compact, body) != nil {
		return nil
	}
	return compact.Bytes()
}

func (k *connect) clientFrame(s *scope, f *frame) {
	switch {
	case f.Type == codec.ChannelRequest || k.state == refused:
	case k.state == streaming && f.Channel != k.channel:
		// Nobody should be reading that channel, but the provider may have opened it.
		k.openTunnel(s).lose(codec.Client)
	case f.Type == codec.ChannelFinish:
		k.conn.current.step.meaning = hangUp
		if !seen(k.hungUpAt) {
			k.hungUpAt = f.at
			k.openTunnel(s).hangUp()
		}
	case seen(k.hungUpAt):
		k.openTunnel(s).carry(f, f.Payload, codec.Client, k.excuse(s), optional)
	default:
		k.openTunnel(s).carry(f, f.Payload, codec.Client, k.excuse(s), tracked)
	}
}

// ended fills in the record as far as this socket shows it.
func (k *connect) ended(s *scope) {
	c, r := k.conn, k.record
	c.d.totals.OpenConnects--
	r.Endpoint, r.Error, r.Calls, k.finishAt = codec.EndpointConnect, k.errorJSON, []Call{}, s.finish
	switch {
	case k.state == refused:
		if !seen(s.finish) && r.Outcome == Cut && c.socketEnded() {
			k.warnUnfinished(s)
		}
		r.Outcome = Refused
	case k.state != awaiting && seen(s.finish):
		r.Outcome = Closed
	case r.Outcome == Closed:
		r.Outcome = Unserved // Its only responses broke rules, and so changed nothing.
	}
	if seen(k.connectedAt) && s.requested {
		r.TimeToConnect = new(elapsed(s.first.Time, k.connectedAt.Time))
	}
	if k.tunnel != nil {
		r.Calls, r.CallsOmitted = k.tunnel.close()
		k.tunnel = nil
	}
	k.end.ended()
}

func (k *connect) warnUnfinished(s *scope) {
	c := k.conn
	f := c.scopeFinding(ErrorWithoutFinish, c.end.At, k.detail, s.number, fmt.Sprintf(
		"scope %d was refused in %s, and the %s ended the socket before the finish", s.number, c.d.packet(k.errorAt, c.end.At), c.roleOf(c.end.By)),
		mark{k.errorAt, "the error"})
	f.Blame, f.Context = Server, c.context(&k.trail, nil)
	c.d.emit(f)
}
