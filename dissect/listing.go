package dissect

import (
	"bytes"
	"encoding/hex"
	"encoding/json"

	"dvsniff/codec"
)

// shownHex bounds the hex dump of a payload that is not JSON.
const shownHex = 256

// listFrame describes the frame that was just checked.
func (c *conn) listFrame(opensAuth bool) *Frame {
	cur := &c.current
	m := cur.message
	r := &Frame{
		Input: c.d.inputName(m.At), Packet: m.At.Packet, Time: Time(m.At.Time), Connection: c.tcp.ID,
		From: c.sideName(m.From), To: c.sideName(m.From.Peer()), Daemon: cur.daemon, Bytes: m.Size, Cut: m.Cut,
		Type: cur.Type.String(), Meaning: c.describe(&cur.step), Findings: append([]RuleID{}, cur.findings...),
	}
	if c.rolesKnown {
		r.From, r.To = cur.trail.party(cur.sender), cur.trail.party(cur.sender.Peer())
	}
	body := cur.Payload
	switch {
	case c.build == Sealed && !opensAuth:
		r.Type, r.Meaning, body = "sealed", "encrypted", m.Head
	case cur.step.meaning == tooShort:
		r.Type, body = "short", m.Head
	case cur.Type != codec.Auth:
		r.Scope, r.Channel = new(cur.Scope), channelOf(cur.Frame)
	}
	if cur.step.meaning == relayedFrame {
		if cur.Type == codec.Response {
			body = body[1:]
		}
		inner, _ := codec.DecodeFrame(body)
		r.Inner, body = &InnerFrame{Type: inner.Type.String(), Scope: inner.Scope, Channel: channelOf(inner)}, inner.Payload
		if cur.step.tagged {
			r.Inner.Endpoint = codec.Endpoint(codec.DaemonProtocol, c.layout, cur.step.tag)
		}
	}
	if size := m.Size - int64(len(m.Head)-len(body)); c.d.options.Payloads && size > 0 {
		r.Payload = showPayload(body, size)
	}
	return r
}

func channelOf(f codec.Frame) *uint32 {
	if f.Type < codec.ChannelRequest || f.Type > codec.ChannelFinish {
		return nil
	}
	return &f.Channel
}

// showPayload gives JSON, bare or behind a tag byte, as JSON, and anything else as hex.
func showPayload(body []byte, size int64) *Payload {
	for skip := 0; skip <= 1 && skip < len(body) && int64(len(body)) == size; skip++ {
		var compact bytes.Buffer
		// A tag may happen to be white space, which is never how senders start their JSON.
		if body[skip] > ' ' && codec.CheckJSON(body[skip:]) == nil && json.Compact(&compact, body[skip:]) == nil {
			p := &Payload{JSON: compact.Bytes()}
			if skip == 1 {
				p.Tag = new(body[0])
			}
			return p
		}
	}
	body = body[:min(len(body), shownHex)]
	return &Payload{Hex: hex.EncodeToString(body), Omitted: size - int64(len(body))}
}
