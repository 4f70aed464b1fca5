package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// ConnectRequest is the payload of a daemons::connect request.
type ConnectRequest struct {
	Tag    byte            `json:"-"`
	Daemon string          `json:"daemon"`
	Mode   json.RawMessage `json:"mode"` // holds a credential
}

// The ways in which a request is not a connect of this revision.
var (
	ErrNotConnect   = errors.New("request is not a daemons::connect")
	ErrLaterConnect = errors.New("request is a daemons::connect of a later build")
)

const (
	// firstDaemonOnlyTag is above every provider table. From there on, `daemon` and `mode` mean something else.
	firstDaemonOnlyTag = 40
	// Later builds gave the connect these tags.
	firstLaterConnectTag, lastLaterConnectTag = 23, 27
)

// DecodeConnectRequest recognises a connect by its shape, because its tag differs between builds: a JSON object with
// the members daemon and mode.
func DecodeConnectRequest(payload []byte) (ConnectRequest, error) {
	if len(payload) == 0 || payload[0] >= firstDaemonOnlyTag {
		return ConnectRequest{}, ErrNotConnect
	}
	var found [2]value
	count := members(payload[1:], []string{"daemon", "mode"}, found[:])
	tag, daemon, mode := payload[0], found[0], found[1]
	switch {
	case daemon != nil && mode != nil:
		return ConnectRequest{Tag: tag, Daemon: daemon.text(), Mode: json.RawMessage(mode)}, nil
	case daemon != nil && count == 1 && tag >= firstLaterConnectTag && tag <= lastLaterConnectTag:
		return ConnectRequest{}, ErrLaterConnect
	}
	return ConnectRequest{}, ErrNotConnect
}

// DecodeConnectPrefix recognises a connect of which only the start was captured, and returns the daemon asked for.
func DecodeConnectPrefix(prefix []byte) (daemon string, ok bool) {
	if len(prefix) < 2 || prefix[0] >= firstDaemonOnlyTag || prefix[1] != '{' {
		return "", false
	}
	name := gjson.GetBytes(prefix[1:], "daemon")
	return strings.Clone(name.Str), name.Type == gjson.String && gjson.GetBytes(prefix[1:], "mode").Exists()
}

// Append appends the request's payload to dst. It fails if Mode is not JSON.
func (r ConnectRequest) Append(dst []byte) ([]byte, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return dst, fmt.Errorf("mode: %w", ErrNotJSON)
	}
	return append(append(dst, r.Tag), body...), nil
}

// ResponseTag is the first byte of a connect response.
type ResponseTag byte

// The three connect responses.
const (
	Connected ResponseTag = iota
	Refused
	Relayed
)

// ConnectResponse is the payload of a response on a connect scope.
type ConnectResponse struct {
	Tag ResponseTag
	// Body is nothing for Connected, one JSON value for Refused (see CheckJSON), and an inner server frame for
	// Relayed (see Frame.DecodeInner).
	Body []byte
}

// The ways in which a connect response fails to decode.
var (
	ErrEmptyResponse = errors.New("connect response is empty")
	ErrResponseTag   = errors.New("connect response starts with none of 0, 1 and 2")
)

// DecodeConnectResponse splits a response into tag and body. It does not look into the body, so a prefix will do.
func DecodeConnectResponse(payload []byte) (ConnectResponse, error) {
	switch {
	case len(payload) == 0:
		return ConnectResponse{}, ErrEmptyResponse
	case ResponseTag(payload[0]) > Relayed:
		return ConnectResponse{}, ErrResponseTag
	}
	return ConnectResponse{Tag: ResponseTag(payload[0]), Body: payload[1:]}, nil
}

// Append appends the response's payload to dst.
func (r ConnectResponse) Append(dst []byte) []byte {
	return append(append(dst, byte(r.Tag)), r.Body...)
}

// The error kinds that a provider sends.
const (
	KindMissing = "missing" // no accept scope is open under the identity
	KindDenied  = "denied"  // the acceptor declined, or its accept scope ended first
	KindHeld    = "held"    // on an accept scope: the identity is already accepting
)

// ErrorKind returns the `kind` member of an error, or "" if it has none. An error may be any JSON value.
func ErrorKind(body []byte) string {
	var kind [1]value
	members(body, []string{"kind"}, kind[:])
	return kind[0].text()
}

// Relayed returns the inner frame of a response that holds the byte 2 and a well-formed server frame.
func (f Frame) Relayed() (inner Frame, ok bool) {
	if f.Type != Response || len(f.Payload) == 0 || ResponseTag(f.Payload[0]) != Relayed {
		return Frame{}, false
	}
	err := inner.DecodeInner(f.Payload[1:], Server)
	return inner, err == nil
}
