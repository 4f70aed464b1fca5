package scrub

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
)

// This file is the allow-list: whatever it does not copy from a message is not in the output.

const (
	filler  = 'x' // no frame type, no tag and no JSON
	padding = ' ' // may follow JSON
	// maxTag is above the tag of every response and channel request, and below all text.
	maxTag = 0x1f
	// maxOrdinary bounds the numbers that show a header to be one, where nothing else does.
	maxOrdinary = 1<<16 - 1
)

// standIn replaces a message: its text, and then the fill byte up to the message's size. A message that was shorter
// than the text grows.
type standIn struct {
	text []byte
	fill byte
}

func filled(text ...byte) standIn { return standIn{text, filler} }

// padded encodes JSON after a tag, if there is one.
func padded(value any, tag ...byte) standIn {
	text := bytes.NewBuffer(tag)
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Strings and numbers always encode.
	return standIn{bytes.TrimSuffix(text.Bytes(), []byte("\n")), padding}
}

func (s standIn) after(prefix ...byte) standIn { return standIn{slices.Concat(prefix, s.text), s.fill} }

// standIns makes the stand-ins of one capture.
type standIns struct {
	shown *shown
	modes numbering[string]
	// relayed numbers the inner frames that look alike once scrubbed. There cannot be more of those than the bytes that
	// were taken out could tell apart, so the number always fits in their place.
	relayed map[lookAlike]*numbering[uint64]
	// tunnelled has the inner frames that were seen in a tunnel on some socket, since both must scrub them alike.
	tunnelled map[innerFrame]bool
}

type lookAlike struct {
	text string
	size int64
}

type innerFrame struct {
	digest uint64
	size   int64
}

func newStandIns(shown *shown, sockets []*socket) *standIns {
	a := &standIns{shown: shown, relayed: map[lookAlike]*numbering[uint64]{}, tunnelled: map[innerFrame]bool{}}
	for _, s := range sockets {
		for m, kind := range shown.scopesOf(s) {
			if f, err := codec.DecodeFrame(m.Head); err == nil && m.Digested && (kind == connectScope || kind == acceptScope) {
				_, size := relayedBy(m, f)
				a.tunnelled[innerFrame{m.Digest, size}] = true
			}
		}
	}
	return a
}

// relayedBy returns the start and the size of the inner frame in a channel response or a byte 2 response.
func relayedBy(m *message, f codec.Frame) (head []byte, size int64) {
	if f.Type == codec.Response {
		return f.Payload[1:], m.Size - codec.HeaderSize - 1
	}
	return f.Payload, m.Size - codec.HeaderSize
}

// message returns the stand-in of a message on a scope of the given kind.
func (a *standIns) message(m *message, kind scopeKind, c *dissect.Connection, sender dissect.Party) standIn {
	f, err := codec.DecodeFrame(m.Head)
	if err != nil || c.Build == dissect.Sealed && (f.Type != codec.Auth || f.Scope != 0 || f.Channel != 0) {
		return filled()
	}
	header := codec.Frame{Type: f.Type, Scope: f.Scope, Channel: f.Channel}
	body := filled()
	switch f.Type {
	case codec.Auth:
		body = greeting(m, f.Payload, c.Handshake, sender)
	case codec.Request:
		body = a.request(m, f.Payload)
	case codec.Response:
		body = a.response(m, f, kind)
	case codec.ChannelRequest:
		body = a.channelRequest(f.Payload, kind)
	case codec.ChannelResponse:
		body = a.inner(m, f, kind)
	case codec.Finish, codec.ChannelFinish, codec.Credit:
	default:
		header.Channel = 0 // It may be no frame at all, and a finding shows only the type and the scope.
	}
	return body.after(header.Append(nil)...)
}

func tagOf(payload []byte) standIn {
	if len(payload) == 0 || payload[0] > maxTag {
		return filled()
	}
	return filled(payload[0])
}

// greeting keeps the scheme of an auth payload, and the claims that the report of a later build shows.
func greeting(m *message, payload []byte, handshake *dissect.Handshake, sender dissect.Party) standIn {
	g := codec.DecodeGreeting(payload)
	var token *dissect.Token
	if handshake != nil && g.Claims != nil {
		token = map[dissect.Party]*dissect.Token{dissect.Dialer: handshake.Dialer, dissect.Listener: handshake.Listener}[sender]
	}
	var prefix []byte
	if g.Scheme == codec.Unbrokered || !m.Whole() && len(payload) > 0 && payload[0] == 0 {
		prefix = []byte{0}
	} else if token != nil {
		prefix = bytes.Repeat([]byte{filler}, g.Scheme.TokenOffset(sender == dissect.Listener))
	}
	if token == nil {
		return filled(prefix...)
	}
	claims := padded(struct {
		Issuer  string `json:"iss"`
		Subject string `json:"sub"`
		Expires int64  `json:"exp,omitempty"`
	}{token.Issuer, token.Subject, int64(token.Expires) / int64(time.Second)})
	encode := base64.RawURLEncoding.EncodeToString
	return filled(fmt.Appendf(prefix, "%s.%s.", encode([]byte(`{"alg":"none"}`)), encode(claims.text))...)
}

// request keeps the tag, whether a JSON object follows, and the daemon of a connect.
func (a *standIns) request(m *message, payload []byte) standIn {
	if len(payload) == 0 {
		return filled()
	}
	tag := payload[0]
	switch request, err := decodeConnect(m, payload); {
	case err == nil:
		return padded(codec.ConnectRequest{Daemon: request.Daemon, Mode: a.mode(request.Mode)}, tag)
	case errors.Is(err, codec.ErrLaterConnect):
		return padded(json.RawMessage(`{"daemon":0}`), tag)
	case bytes.HasPrefix(payload[1:], []byte("{")) && m.Size > codec.HeaderSize+2:
		return padded(struct{}{}, tag)
	}
	return filled(tag)
}

func decodeConnect(m *message, payload []byte) (codec.ConnectRequest, error) {
	if m.Whole() {
		return codec.DecodeConnectRequest(payload)
	}
	if daemon, ok := codec.DecodeConnectPrefix(payload); ok {
		return codec.ConnectRequest{Daemon: daemon}, nil
	}
	return codec.ConnectRequest{}, codec.ErrNotConnect
}

// mode keeps only which modes are the same, since that pairs a connect with its announcement.
func (a *standIns) mode(mode json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"unbrokered":{"credential":"%d"}}`, a.modes.of(codec.ModeKey(mode)))
}

func (a *standIns) response(m *message, f codec.Frame, kind scopeKind) standIn {
	if len(f.Payload) == 0 || kind == otherScope {
		return tagOf(f.Payload)
	}
	switch tag := f.Payload[0]; codec.ResponseTag(tag) {
	case codec.Connected:
		if identity, ok := codec.DecodeAccepting(f.Payload); ok && kind == acceptScope {
			return padded(struct {
				Identity string `json:"identity"`
			}{identity}, tag)
		}
	case codec.Refused:
		if m.Whole() {
			return a.refusal(f.Payload[1:]).after(tag)
		}
	case codec.Relayed:
		return a.inner(m, f, kind).after(tag)
	default:
		if kind == connectScope {
			return filled(tag)
		}
	}
	return tagOf(f.Payload)
}

// refusal keeps an error that a report shows. Of any other it keeps whether it is JSON, and a kind that the protocol
// defines.
func (a *standIns) refusal(body []byte) standIn {
	switch err := codec.CheckJSON(body); {
	case errors.Is(err, codec.ErrTooDeep):
		return standIn{fill: '['}
	case err != nil:
		return filled()
	}
	var compact bytes.Buffer
	if json.Compact(&compact, body) == nil && a.shown.errors[compact.String()] {
		return standIn{compact.Bytes(), padding}
	}
	if kind := codec.ErrorKind(body); kind == codec.KindMissing || kind == codec.KindDenied || kind == codec.KindHeld {
		return padded(json.RawMessage(`{"kind":"` + kind + `"}`))
	}
	return padded(0)
}

func (a *standIns) channelRequest(payload []byte, kind scopeKind) standIn {
	if announcement, ok := codec.DecodeAnnouncement(payload); ok && kind == acceptScope {
		address, _ := announcement.Address.MarshalText() // It cannot fail.
		return padded(struct {
			ConnectionID uint32          `json:"connection_id"`
			Identity     string          `json:"identity"`
			Address      string          `json:"address"`
			Mode         json.RawMessage `json:"mode"`
		}{announcement.ConnectionID, announcement.Identity, string(address), a.mode(announcement.Mode)})
	}
	if id, ok := codec.DecodeTake(payload); ok && (kind == acceptScope || kind == unknownScope && id <= maxOrdinary) {
		return filled(binary.BigEndian.AppendUint32([]byte{0}, id)...)
	}
	return tagOf(payload)
}

// inner keeps the header of a relayed frame and the tag of a request or a response. A number follows, so that frames
// which were equal stay equal, and those which differed still differ.
func (a *standIns) inner(m *message, outer codec.Frame, kind scopeKind) standIn {
	if kind == otherScope {
		return filled()
	}
	head, size := relayedBy(m, outer)
	inTunnel := kind != unknownScope || m.Digested && a.tunnelled[innerFrame{m.Digest, size}]
	var text []byte
	switch f, err := codec.DecodeFrame(head); {
	case err != nil:
	case f.Type > codec.Credit && inTunnel:
		text = []byte{byte(f.Type)}
	case f.Type <= codec.Credit && (inTunnel || f.Scope <= maxOrdinary && f.Channel <= maxOrdinary):
		text = codec.Frame{Type: f.Type, Scope: f.Scope, Channel: f.Channel}.Append(nil)
		if len(f.Payload) > 0 && (f.Type == codec.Request || f.Type == codec.Response) {
			text = append(text, f.Payload[0])
		}
	default:
		text = []byte{filler}
	}
	if !m.Digested {
		return filled(text...)
	}
	like := lookAlike{string(text), size}
	if a.relayed[like] == nil {
		a.relayed[like] = new(numbering[uint64])
	}
	text = binary.LittleEndian.AppendUint64(text, a.relayed[like].of(m.Digest))
	return filled(text[:min(int64(len(text)), size)]...)
}
