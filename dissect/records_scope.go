package dissect

import (
	"encoding/json"
	"net/netip"
)

// Span is the stretch of the capture that something took.
type Span struct {
	Input       string `json:"input"`
	FirstPacket uint64 `json:"first_packet"`
	LastInput   string `json:"last_input,omitempty"` // set when it differs from Input
	LastPacket  uint64 `json:"last_packet"`
	Start       Time   `json:"start"`
	Duration    Millis `json:"duration_ms"`
}

// Traffic counts the frames that one party sent, and their bytes, headers included.
type Traffic struct {
	Frames uint64 `json:"frames"`
	Bytes  uint64 `json:"bytes"`
}

// Outcome is how a scope ended.
type Outcome string

// The outcomes.
const (
	Closed   Outcome = "closed"   // answered, then finished
	Refused  Outcome = "refused"  // an error, finished or not
	Unserved Outcome = "unserved" // a bare finish
	Cut      Outcome = "cut"      // the socket ended first
	Open     Outcome = "open"     // the capture ended first
	Unknown  Outcome = "unknown"  // lost bytes hide it
	Declined Outcome = "declined" // of an Accepted only: the acceptor did not take it
)

// Ender is who or what ended a tunnel.
type Ender string

// The enders. FarSide is as much as can be said when the other socket is not in the capture, or not known for certain.
const (
	ByConnector   Ender = "connector"
	ByAcceptor    Ender = "acceptor"
	ByAcceptScope Ender = "accept-scope"
	ByFarSide     Ender = "far-side"
	ByProvider    Ender = "provider"
	BySocketClose Ender = "socket-close"
	BySocketReset Ender = "socket-reset"
)

// Scope is one use of a scope number on a connection.
type Scope struct {
	Connection uint64 `json:"connection"`
	Scope      uint32 `json:"scope"`
	Endpoint   string `json:"endpoint,omitempty"`
	Tag        *uint8 `json:"tag,omitempty"`
	// Inferred is set when the request was not read, so that all else comes from what the scope carried.
	Inferred bool `json:"inferred,omitempty"`
	// Address is the host that the connection's client is on, as far as proxies tell.
	Address string `json:"address,omitempty"`
	// OtherAddresses are those under which that host was captured as well, before or after NAT.
	OtherAddresses []netip.Addr `json:"-"`
	// Caller is the name under which the provider announces this connection's connects, once that is certain.
	Caller string `json:"caller,omitempty"`
	// Daemon is the identity that a connect asked for, or that an accept scope accepts under.
	Daemon string `json:"daemon,omitempty"`
	// Subject is the name of the volume or image that a request to a provider is about, clipped to 128 characters.
	Subject string  `json:"subject,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Result is what the caller got, and Reason names a refusal, where the endpoint's row is known.
	Result WorkResult `json:"result,omitempty"`
	Reason string     `json:"reason,omitempty"`
	// Failed is as in Work: false for an ordinary refusal, and for work that was abandoned within a second.
	Failed bool `json:"failed,omitempty"`
	// Error is a connect's or an accept's error, reduced to its kind, and absent unless that is one short word. If bodies
	// were asked for, it is the whole body, where that is portable JSON of at most 64 KiB.
	Error json.RawMessage `json:"error,omitempty"`
	// ErrorText has any other body that was asked for: its first 64 KiB, with backslash escapes for what is not printable.
	ErrorText string `json:"error_text,omitempty"`
	// ErrorBytes is the size of the body. It is there for every error.
	ErrorBytes *int64 `json:"error_bytes,omitempty"`
	// ErrorDigest is equal for equal bodies, within one process.
	ErrorDigest uint64 `json:"-"`
	Span
	// Idle is the last part of an open or cut scope's duration, in which it carried no frame.
	Idle *Millis `json:"idle_ms,omitempty"`
	// Problems are those that this scope or a call in it counts towards, and their causes.
	Problems []int `json:"problems,omitempty"`
	// These two are for scopes other than connects and accepts.
	TimeToFirstResponse *Millis `json:"time_to_first_response_ms,omitempty"`
	LastResponseTag     *uint8  `json:"last_response_tag,omitempty"`

	Split         *ConnectSplit `json:"split,omitempty"`
	TimeToConnect *Millis       `json:"time_to_connect_ms,omitempty"`
	FromClient    Traffic       `json:"from_client"`
	FromServer    Traffic       `json:"from_server"`
	Channels      Channels      `json:"channels,omitzero"`
	Violations    int           `json:"violations,omitempty"` // found before the scope was reported
	EndedBy       Ender         `json:"ended_by,omitempty"`
	Ending        string        `json:"ending,omitempty"` // the same in a sentence, with what else the capture shows

	Calls        []Call `json:"calls,omitzero"`
	CallsOmitted uint64 `json:"calls_omitted,omitempty"`
	Relay        *Relay `json:"relay,omitempty"`

	Accepted        []*Accepted `json:"accepted,omitzero"`
	AcceptedOmitted uint64      `json:"accepted_omitted,omitempty"`

	// Order rises with each scope that a connection opens. Scopes are reported as they end.
	Order uint64 `json:"-"`
}

// Channels counts the channels that each side opened on a scope, and those that were never finished.
type Channels struct {
	ByClient   uint32 `json:"opened_by_client"`
	ByServer   uint32 `json:"opened_by_server"`
	Unfinished uint32 `json:"unfinished"`
}

// Call is one scope inside a tunnel: a request in the daemon protocol.
type Call struct {
	InnerScope          uint32   `json:"inner_scope"`
	Endpoint            string   `json:"endpoint,omitempty"`
	Tag                 *uint8   `json:"tag,omitempty"`
	Inferred            bool     `json:"inferred,omitempty"`
	FirstPacket         uint64   `json:"first_packet"`
	LastPacket          uint64   `json:"last_packet"`
	TimeToFirstResponse *Millis  `json:"time_to_first_response_ms,omitempty"`
	FromConnector       Traffic  `json:"from_connector"`
	FromAcceptor        Traffic  `json:"from_acceptor"`
	Channels            Channels `json:"channels,omitzero"`
	Finished            bool     `json:"finished"`
	// These three are as in Scope.
	Result WorkResult `json:"result,omitempty"`
	Reason string     `json:"reason,omitempty"`
	Failed bool       `json:"failed,omitempty"`

	Start Time `json:"start,omitempty"`
	// Age is how long an unfinished call had been in flight when its tunnel or the capture ended.
	Age *Millis `json:"age_ms,omitempty"`
	// LastResponseTag is the first byte of its last response, which says whether that was a result or an error.
	LastResponseTag *uint8     `json:"last_response_tag,omitempty"`
	Split           *CallSplit `json:"split,omitempty"`
}

// Accepted is one connection that was announced on an accept scope: the acceptor's end of a tunnel. On a
// containers::tools::run scope it is one that the container made to its daemon, and Connector is "container".
type Accepted struct {
	ConnectionID uint32  `json:"connection_id"`
	Connector    string  `json:"connector"`
	Address      string  `json:"address,omitempty"`
	Outcome      Outcome `json:"outcome"`
	EndedBy      Ender   `json:"ended_by,omitempty"`
	Span
	// Idle is the last part of an open or cut connection's duration, in which it carried no frame.
	Idle          *Millis `json:"idle_ms,omitempty"`
	FromConnector Traffic `json:"from_connector"`
	FromAcceptor  Traffic `json:"from_acceptor"`
	Calls         []Call  `json:"calls"`
	CallsOmitted  uint64  `json:"calls_omitted,omitempty"`
	// The connect scope that it was paired with.
	PeerConnection uint64  `json:"peer_connection,omitempty"`
	PeerScope      *uint32 `json:"peer_scope,omitempty"`
}

// Pairing says how surely a connect scope and an accepted connection are two ends of one tunnel.
type Pairing string

// The kinds of Pairing.
const (
	Certain   Pairing = "certain"   // no other pairing fits
	Ambiguous Pairing = "ambiguous" // other pairings fit too, and the end that is named is only one of those
)

// Relay is the audit of a tunnel that was seen on both its sockets.
type Relay struct {
	Connection   uint64 `json:"connection"` // the acceptor's
	Scope        uint32 `json:"scope"`      // its accept scope
	ConnectionID uint32 `json:"connection_id"`
	// JoinedLate says that the tunnel was announced before the capture began, so that ConnectionID is unknown, and 0.
	JoinedLate  bool    `json:"joined_late,omitempty"`
	Pairing     Pairing `json:"pairing"`
	ToAcceptor  Leg     `json:"to_acceptor"`
	ToConnector Leg     `json:"to_connector"`
	// LateChannels has the Frame.LateChannel of each direction on the acceptor's socket, if the pairing is certain.
	LateChannels [2]uint64 `json:"-"`
}

// Leg is one direction of a Relay.
type Leg struct {
	Matched    uint64 `json:"matched"`
	Mismatched uint64 `json:"mismatched"`
	Unverified uint64 `json:"unverified"` // seen on one socket only: in flight at the end, or next to a loss
	// Delay is what the provider added. It is absent when the two sockets' clocks disagree.
	Delay *Spread `json:"delay,omitempty"`
}

// Spread summarises durations.
type Spread struct {
	Median Millis `json:"median_ms"`
	P99    Millis `json:"p99_ms"`
	Worst  Millis `json:"worst_ms"`
}

// Overflow carries an entry that has dropped out of a scope's capped lists. Either Call or Accepted is set.
type Overflow struct {
	Connection uint64    `json:"connection"`
	Scope      uint32    `json:"scope"`
	Daemon     string    `json:"daemon,omitempty"`
	Call       *Call     `json:"call,omitempty"`
	Accepted   *Accepted `json:"accepted,omitempty"`
}
