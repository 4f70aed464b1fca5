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

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/spill"
)

// This file is the allow-list, with parts.go: whatever it does not copy from a message is not in the output.

const (
	filler  = 'x' // no frame type, no tag and no JSON
	padding = ' ' // may follow JSON
	// maxTag is above the tag of every response and channel request, and below all text.
	maxTag = 0x1f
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
	shown    *shown
	modes    numbering
	withheld numbering // header fields that no report shows
	// relayed numbers the inner frames that look alike once scrubbed, and lookalikes counts them. There cannot be more of
	// those than the bytes that were taken out could tell apart, so the number always fits in their place.
	relayed, lookalikes spill.Map[uint32]
	// tunnelled has the digests of inner frames that were seen in a tunnel on some socket, since both must scrub them alike.
	tunnelled spill.Map[struct{}]
}

func newStandIns(shown *shown, store *spill.Store) *standIns {
	return &standIns{
		shown: shown, modes: newNumbering(store), withheld: newNumbering(store),
		relayed: spill.NewMap[uint32](store), lookalikes: spill.NewMap[uint32](store), tunnelled: spill.NewMap[struct{}](store),
	}
}

// survey takes every message before the first stand-in is made.
func (a *standIns) survey(m *message) {
	f, err := codec.DecodeFrame(m.head)
	if err != nil || !m.digested || m.kind != connectScope && m.kind != acceptScope {
		return
	}
	if head, _ := relayedBy(m, f); !isOrdinary(head) {
		a.tunnelled.Set(m.digest, struct{}{})
	}
}

// isOrdinary reports whether bytes start with a header that needs nothing else to show that it is one.
func isOrdinary(head []byte) bool {
	f, err := codec.DecodeFrame(head)
	return err == nil && f.Type <= codec.Credit && f.Scope <= codec.MaxSmallNumber && f.Channel <= codec.MaxSmallNumber
}

// relayedBy returns the start and the size of the inner frame in a channel response or a byte 2 response.
func relayedBy(m *message, f codec.Frame) (head []byte, size int64) {
	if f.Type == codec.Response {
		return f.Payload[1:], m.size - codec.HeaderSize - 1
	}
	return f.Payload, m.size - codec.HeaderSize
}

// message returns the stand-in of a message.
func (a *standIns) message(m *message, sender dissect.Party) standIn {
	f, err := codec.DecodeFrame(m.head)
	if err != nil || m.socket.diverge.build == dissect.Sealed && (f.Type != codec.Auth || f.Scope != 0 || f.Channel != 0) {
		return filled()
	}
	body := filled()
	switch f.Type {
	case codec.Auth:
		body = greeting(m, f.Payload, m.socket.diverge.handshake, sender)
	case codec.Request:
		body = a.request(m, f)
	case codec.Response:
		body = a.response(m, f, m.kind)
	case codec.ChannelRequest:
		body = a.channelRequest(m, f)
	case codec.ChannelResponse:
		body = a.inner(m, f, m.kind)
	}
	return body.after(a.header(f)...)
}

// header keeps the fields that a report shows, and those too small to be a payload's bytes.
func (a *standIns) header(f codec.Frame) []byte {
	h := codec.Frame{Type: f.Type, Scope: a.number(f.Scope), Channel: a.number(f.Channel)}
	switch {
	case f.Type == codec.Auth && f.Scope|f.Channel != 0:
		return append([]byte{byte(codec.Auth)}, bytes.Repeat([]byte{filler}, codec.HeaderSize-1)...)
	case f.Type > codec.Credit && !f.ShowsHeader():
		h.Type = filler
	}
	return h.Append(nil)
}

// number replaces a field that may be a payload's bytes. Text stays text, since the dissector treats that differently.
func (a *standIns) number(n uint32) uint32 {
	if n <= codec.MaxSmallNumber {
		return n
	}
	if _, shown := a.shown.numbers.Get(uint64(n)); shown {
		return n
	}
	count := a.withheld.of(uint64(n))
	if f := (codec.Frame{Scope: n}); !f.ScopeIsText() {
		return 0xffff0000 - count
	}
	const letters = 'z' - '0' + 1
	var text uint32
	for range 4 {
		text, count = text<<8|('0'+count%letters), count/letters
	}
	return text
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
	if g.Scheme == codec.Unbrokered || !m.whole() && len(payload) > 0 && payload[0] == 0 {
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

// request keeps the tag, whether a JSON object follows, the daemon of a connect, and the subject that a report shows.
func (a *standIns) request(m *message, f codec.Frame) standIn {
	payload := f.Payload
	if len(payload) == 0 {
		return filled()
	}
	if named, ok := a.shown.subject(m, f); ok {
		return named
	}
	tag := payload[0]
	switch request, err := decodeConnect(m, payload); {
	case err == nil:
		return padded(codec.ConnectRequest{Daemon: request.Daemon, Mode: a.mode(request.Mode)}, tag)
	case errors.Is(err, codec.ErrLaterConnect):
		return padded(json.RawMessage(`{"daemon":0}`), tag)
	case a.number(f.Scope) != f.Scope:
		return filled() // With no header before it, the first byte is no tag.
	case bytes.HasPrefix(payload[1:], []byte("{")) && m.size > codec.HeaderSize+2:
		return padded(struct{}{}, tag)
	case m.size > codec.HeaderSize+1:
		return filled(tag, 0) // The filler alone would read as a name, after its length.
	}
	return filled(tag)
}

func decodeConnect(m *message, payload []byte) (codec.ConnectRequest, error) {
	if m.whole() {
		return codec.DecodeConnectRequest(payload)
	}
	if daemon, ok := codec.DecodeConnectPrefix(payload); ok {
		return codec.ConnectRequest{Daemon: daemon}, nil
	}
	return codec.ConnectRequest{}, codec.ErrNotConnect
}

// mode keeps only which modes are the same, since that pairs a connect with its announcement.
func (a *standIns) mode(mode json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"unbrokered":{"credential":"%d"}}`, a.modes.of(xxhash.Sum64String(codec.ModeKey(mode))))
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
		if m.whole() {
			return refusal(f.Payload[1:], kind).after(tag)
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

// refusal keeps whether an error is JSON, and the kind that a report shows.
func refusal(body []byte, scope scopeKind) standIn {
	switch err := codec.CheckJSON(body); {
	case errors.Is(err, codec.ErrTooDeep):
		return standIn{fill: '['}
	case err != nil:
		return filled()
	}
	kind := codec.ShownKind(body)
	if kind == "" || scope == unknownScope && kind != codec.KindMissing && kind != codec.KindDenied && kind != codec.KindHeld {
		return padded(0)
	}
	return padded(codec.ErrorOfKind(kind))
}

func (a *standIns) channelRequest(m *message, f codec.Frame) standIn {
	payload, kind := f.Payload, m.kind
	if kind == otherScope && a.shown.opensHalf(m, f) {
		return filled(slices.Clone(payload)...)
	}
	if announcement, ok := codec.DecodeAnnouncement(payload); ok && kind == acceptScope {
		address, _ := announcement.Address.MarshalText() // It cannot fail.
		return padded(struct {
			ConnectionID uint32          `json:"connection_id"`
			Identity     string          `json:"identity"`
			Address      string          `json:"address"`
			Mode         json.RawMessage `json:"mode"`
		}{announcement.ConnectionID, announcement.Identity, string(address), a.mode(announcement.Mode)})
	}
	if id, ok := codec.DecodeTake(payload); ok && (kind == acceptScope || kind == unknownScope && id <= codec.MaxSmallNumber) {
		return filled(binary.BigEndian.AppendUint32([]byte{0}, a.number(id))...)
	}
	return tagOf(payload)
}

// inner keeps the header of a relayed frame and the tag of a request or a response. A number follows, so that frames
// which were equal stay equal, and those which differed still differ.
func (a *standIns) inner(m *message, outer codec.Frame, kind scopeKind) standIn {
	if kind == otherScope && !a.shown.carriesInner(m, outer) {
		return filled()
	}
	head, size := relayedBy(m, outer)
	var text []byte
	switch f, err := codec.DecodeFrame(head); {
	case err != nil:
	case isOrdinary(head) || kind != unknownScope || a.wasTunnelled(m):
		text = a.header(f)
		if len(f.Payload) > 0 && (f.Type == codec.Request || f.Type == codec.Response) && a.number(f.Scope) == f.Scope {
			text = append(text, f.Payload[0])
		}
		if f.Type > codec.Credit || f.Type == codec.Auth {
			text = text[:1] // The number below may need the rest.
		}
	default:
		text = []byte{filler}
	}
	if !m.digested {
		return filled(text...)
	}
	text = binary.LittleEndian.AppendUint64(text, uint64(a.variant(text, size, m.digest)))
	return filled(text[:min(int64(len(text)), size)]...)
}

func (a *standIns) wasTunnelled(m *message) bool {
	_, found := a.tunnelled.Get(m.digest)
	return m.digested && found
}

// variant returns a frame's number among those of its size that are scrubbed to the same text.
func (a *standIns) variant(text []byte, size int64, digest uint64) uint32 {
	lookalike := xxhash.Sum64(binary.LittleEndian.AppendUint64(slices.Clip(text), uint64(size)))
	number, known := a.relayed.Get(lookalike ^ digest)
	if !known {
		number, _ = a.lookalikes.Get(lookalike)
		a.lookalikes.Set(lookalike, number+1)
		a.relayed.Set(lookalike^digest, number)
	}
	return number
}
