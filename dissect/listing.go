package dissect

import (
	"bytes"
	"encoding/hex"
	"encoding/json"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/words"
)

const (
	// shownPayload is how much of each payload is kept when payloads are listed.
	shownPayload = 64 << 10
	// shownHex bounds the hex dump of a payload that is not JSON.
	shownHex = 256
)

// frameRecord describes a frame that was just checked, and the rules that it broke.
func (c *conn) frameRecord(m *recognise.Frame, f *endpoint.Frame, did *endpoint.Result, broke []RuleID) *Frame {
	input, packet := c.d.locate(m.At)
	r := &Frame{
		Input: input, Packet: packet, Time: c.d.time(m.At), Connection: c.stream.TCP.ID,
		From: c.sideName(m.From), To: c.sideName(m.From.Peer()), Daemon: did.Exchange.Daemon(), Bytes: m.Size, Cut: m.Cut,
		Type: f.Type.String(), Meaning: words.Step(&did.Step, &c.scopes.Naming), Findings: append([]RuleID{}, broke...),
		LateChannel: did.LateChannel,
	}
	if did.Meaning == endpoint.Asked && did.Exchange.Subject != "" {
		r.Meaning += " " + did.Exchange.Subject
	}
	if c.stream.Recogniser.Stage() == recognise.RolesKnown {
		client := endpoint.AnyClient
		switch x := did.Exchange; {
		case x == nil:
		case x.Endpoint() == codec.EndpointAccept:
			client = endpoint.Acceptor
		default:
			client = x.Trail.Client
		}
		r.From, r.To = party(&c.scopes, client, f.Sender), party(&c.scopes, client, f.Sender.Peer())
	}
	if t := did.Tunnel; t != nil && t.Accepted != nil {
		r.ConnectionID, r.InRun = new(t.Accepted.ID), t.Exchange.Run != nil
	}
	body := f.Payload
	switch {
	case c.stream.Recogniser.Build() == recognise.Sealed && !m.Greeting:
		r.Type, r.Meaning, body = "sealed", "encrypted", m.Head
	case m.Size < codec.HeaderSize:
		r.Type, body = "short", m.Head
	case f.Type == codec.Auth:
	case did.Withheld:
		r.Type, body = "withheld", m.Head
	default:
		r.Scope, r.Channel = new(f.Scope), channelOf(f.Frame.Frame)
	}
	if did.Meaning == endpoint.Relayed && f.Type == codec.Response {
		body = body[1:]
	}
	if did.Meaning == endpoint.Relayed && !did.InnerWithheld {
		inner, _ := codec.DecodeFrame(body)
		r.Inner, body = &InnerFrame{Type: inner.Type.String(), Scope: inner.Scope, Channel: channelOf(inner)}, inner.Payload
		if did.Tag.Known {
			r.Inner.Endpoint = codec.Endpoint(codec.DaemonProtocol, c.scopes.Layout, did.Tag.Byte)
		}
	}
	if size := m.Size - int64(len(m.Head)-len(body)); c.d.options.Payloads && size > 0 {
		r.Payload = showPayload(body, size)
	}
	return r
}

// channelOf returns nil where the type ignores the field, or where it may be payload that follows half a header.
func channelOf(f codec.Frame) *uint32 {
	if f.Type < codec.ChannelRequest || f.Type > codec.ChannelFinish || f.ChannelIsText() {
		return nil
	}
	return &f.Channel
}

// showPayload gives JSON, bare or behind a tag byte, as JSON, and anything else as hex.
func showPayload(body []byte, size int64) *Payload {
	for skip := 0; skip <= 1 && skip < len(body) && int64(len(body)) == size; skip++ {
		var compact bytes.Buffer
		// A tag may happen to be white space, which is never how senders start their JSON.
		if body[skip] > ' ' && codec.PortableJSON(body[skip:]) && json.Compact(&compact, body[skip:]) == nil {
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
