package dissect

import (
	"encoding/json"
	"net/netip"
	"time"

	"dvsniff/codec"
)

// Time is a capture time in nanoseconds since the Unix epoch. Its text form is RFC 3339 in UTC.
type Time int64

// UTC converts the time.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// MarshalText implements encoding.TextMarshaler.
func (t Time) MarshalText() ([]byte, error) { return t.UTC().MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) error {
	var parsed time.Time
	err := parsed.UnmarshalText(text)
	*t = Time(parsed.UnixNano())
	return err
}

// Millis is a duration in milliseconds.
type Millis float64

// MillisOf converts a duration.
func MillisOf(d time.Duration) Millis { return Millis(d) / Millis(time.Millisecond) }

// Duration converts back.
func (m Millis) Duration() time.Duration { return time.Duration(m*Millis(time.Millisecond) + 0.5) }

// Party is someone who sends frames.
type Party string

// A finding blames one of the first four. Sequence diagrams call the server of a connect or accept scope Provider,
// and a connection whose roles are unknown has a Dialer and a Listener.
const (
	Server    Party = "server"
	Client    Party = "client"
	Connector Party = "connector"
	Acceptor  Party = "acceptor"
	Provider  Party = "provider"
	Dialer    Party = "dialer"
	Listener  Party = "listener"
	Nobody    Party = "unknown"
	ByProxy   Party = "proxy" // only ever ends a socket
)

// Finding is one violation, warning or note.
type Finding struct {
	Rule       RuleID   `json:"rule"`
	Severity   Severity `json:"severity"`
	Connection uint64   `json:"connection,omitempty"`
	// PeerConnection is the other socket of the relay that the finding is about.
	PeerConnection uint64   `json:"peer_connection,omitempty"`
	Scope          *uint32  `json:"scope,omitempty"`
	InnerScope     *uint32  `json:"inner_scope,omitempty"`
	Daemon         string   `json:"daemon,omitempty"`
	Input          string   `json:"input,omitempty"`
	Packet         uint64   `json:"packet,omitempty"`
	Time           Time     `json:"time,omitempty"`
	Blame          Party    `json:"blame,omitempty"`
	Mismatch       Mismatch `json:"mismatch,omitempty"` // of a relay-mismatch
	// Source is the tunnel on which a crossed frame entered the provider.
	Source *TunnelEnd `json:"source,omitempty"`
	// Count is how many frames the finding stands for, if more than one. The packet is that of the first.
	Count   uint64    `json:"count,omitempty"`
	Message string    `json:"message"`
	Related []Related `json:"related"`
	Filter  string    `json:"filter,omitempty"` // a Wireshark display filter
	Context []Step    `json:"context,omitempty"`

	// InputIndex and InputPacket are Input and Packet as a reassembly.Position has them, whatever Options.Locate says.
	InputIndex  int    `json:"-"`
	InputPacket uint64 `json:"-"`
	// Partial marks a finding that says that some Diverge traffic was not read, or could not be judged.
	Partial bool `json:"-"`
}

// Mismatch is how a frame left the provider otherwise than it entered.
type Mismatch string

// The mismatches.
const (
	Altered   Mismatch = "altered"
	Repeated  Mismatch = "repeated"
	Reordered Mismatch = "reordered"
	Crossed   Mismatch = "crossed" // it left on another tunnel
	Skipped   Mismatch = "skipped" // it never left, though later frames did
	Invented  Mismatch = "invented"
)

// TunnelEnd names a tunnel on one of its sockets.
type TunnelEnd struct {
	Connection   uint64  `json:"connection"`
	Scope        uint32  `json:"scope"`
	ConnectionID *uint32 `json:"connection_id,omitempty"` // on the acceptor's socket, if it was announced in the capture
}

// Related is another packet that a finding rests on.
type Related struct {
	Input  string `json:"input"`
	Packet uint64 `json:"packet"`
	What   string `json:"what"`
}

// Step is one of the frames that led to a finding.
type Step struct {
	Connection uint64 `json:"connection"`
	Input      string `json:"input"`
	Packet     uint64 `json:"packet"`
	Time       Time   `json:"time"`
	From       Party  `json:"from"`
	To         Party  `json:"to"`
	What       string `json:"what"`
	Omitted    uint64 `json:"omitted_before,omitempty"` // frames of the scope between the previous step and this one
	Offending  bool   `json:"offending,omitempty"`
}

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
	Daemon  string          `json:"daemon,omitempty"`
	Outcome Outcome         `json:"outcome"`
	Error   json.RawMessage `json:"error,omitempty"`
	Span
	// Idle is the last part of an open or cut scope's duration, in which it carried no frame.
	Idle *Millis `json:"idle_ms,omitempty"`
	// Problems are those that a wait on this scope counts towards.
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

	Start Time `json:"start,omitempty"`
	// Age is how long an unfinished call had been in flight when its tunnel or the capture ended.
	Age *Millis `json:"age_ms,omitempty"`
	// LastResponseTag is the first byte of its last response, which says whether that was a result or an error.
	LastResponseTag *uint8     `json:"last_response_tag,omitempty"`
	Split           *CallSplit `json:"split,omitempty"`
}

// Accepted is one connection that was announced on an accept scope: the acceptor's end of a tunnel.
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
	ByOrder   Pairing = "by-order"  // in reports of earlier releases only: the nth connect was taken for the nth announcement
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

// Build says whether a connection speaks the revision that is checked.
type Build string

// The builds.
const (
	Checked Build = "2.3.0"
	Later   Build = "later"
	Sealed  Build = "sealed"
)

// Connection is one WebSocket that carries Diverge.
type Connection struct {
	ID       uint64 `json:"id"`
	Dialer   string `json:"dialer"`
	Listener string `json:"listener"`
	// Aliases are its other addresses: across NAT or an overlay, and on the other legs of a proxy.
	Aliases *Aliases `json:"aliases,omitempty"`
	// TrueClient is who is behind a proxy that dialled: from a PROXY protocol header, X-Forwarded-For or Forwarded, or
	// else from the proxy's other leg. It has a port where that is known.
	TrueClient string         `json:"true_client,omitempty"`
	Client     Party          `json:"client"` // Dialer, Listener or Nobody
	Build      Build          `json:"build"`
	Protocol   codec.Protocol `json:"protocol,omitempty"`
	Layout     codec.Layout   `json:"layout,omitempty"`
	TLS        *TLS           `json:"tls,omitempty"`
	Deflate    bool           `json:"deflate,omitempty"`
	Midstream  bool           `json:"midstream,omitempty"`
	Span
	FromDialer   Traffic `json:"from_dialer"`
	FromListener Traffic `json:"from_listener"`
	Gaps         uint64  `json:"gaps"`
	MissingBytes uint64  `json:"missing_bytes"`
	// End is closed, reset, open, replaced, expired or evicted.
	End              string     `json:"end"`
	EndedBy          Party      `json:"ended_by,omitempty"`
	ProbablyRejected bool       `json:"probably_rejected,omitempty"`
	Handshake        *Handshake `json:"handshake,omitempty"`
	Proxy            *Proxy     `json:"proxy,omitempty"`
	TCP              *TCPHealth `json:"tcp,omitempty"`
	Filter           string     `json:"filter"`
}

// Aliases is a list. A Connection points to it, so as to stay comparable.
type Aliases []Alias

// Proxy describes a WebSocket that was captured on both sides of a proxy.
type Proxy struct {
	Legs []ProxyLeg `json:"legs"` // from the dialer's to the listener's
}

// ProxyLeg is one socket of a WebSocket that passes through a proxy.
type ProxyLeg struct {
	Dialer   string `json:"dialer"`
	Listener string `json:"listener"`
	// Read marks the leg whose packets the connection's frames, scopes and findings refer to.
	Read bool `json:"read"`
	TLS  *TLS `json:"tls,omitempty"`
	// End is as for a Connection, but by TCP alone.
	End         string `json:"end"`
	EndedBy     Party  `json:"ended_by,omitempty"` // Dialer, Listener or ByProxy
	ClosedFirst bool   `json:"closed_first,omitempty"`
	Filter      string `json:"filter"`

	// Socket is the reassembly.Conn.ID of the leg.
	Socket uint64 `json:"-"`
}

// TLS describes a decrypted connection.
type TLS struct {
	Version    string `json:"version"`
	ServerName string `json:"server_name,omitempty"`
}

// Alias is another pair of addresses of a Connection.
type Alias struct {
	Dialer   string `json:"dialer"`
	Listener string `json:"listener"`
}

// Handshake is what the auth frames of a later build show.
type Handshake struct {
	Scheme   codec.Scheme `json:"scheme"`
	Frames   int          `json:"frames"`
	Progress string       `json:"progress"` // how far it got, in a sentence
	Dialer   *Token       `json:"dialer,omitempty"`
	Listener *Token       `json:"listener,omitempty"`
}

// Token holds the unverified claims of a party's token.
type Token struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	Expires Time   `json:"expires,omitempty"`
	Expired bool   `json:"expired,omitempty"` // already when it was sent
}

// Frame is one outer frame, for a listing.
type Frame struct {
	Input      string      `json:"input"`
	Packet     uint64      `json:"packet"`
	Time       Time        `json:"time"`
	Connection uint64      `json:"connection"`
	From       Party       `json:"from"`
	To         Party       `json:"to"`
	Type       string      `json:"type"` // a codec.Type, or short or sealed
	Scope      *uint32     `json:"scope,omitempty"`
	Channel    *uint32     `json:"channel,omitempty"`
	Daemon     string      `json:"daemon,omitempty"`
	Bytes      int64       `json:"bytes"`
	Cut        bool        `json:"cut,omitempty"` // some of its bytes are missing from the capture
	Meaning    string      `json:"meaning"`
	Inner      *InnerFrame `json:"inner,omitempty"`
	Findings   []RuleID    `json:"findings"`
	Payload    *Payload    `json:"payload,omitempty"`
	// ConnectionID is the announced connection that a frame of an accept scope belongs to.
	ConnectionID *uint32 `json:"connection_id,omitempty"`
	// LateChannel stands in for that where the announcement was not captured, as in Relay.LateChannels. Zero is none.
	LateChannel uint64 `json:"-"`
}

// InnerFrame is the header of a relayed frame.
type InnerFrame struct {
	Type     string  `json:"type"`
	Scope    uint32  `json:"scope"`
	Channel  *uint32 `json:"channel,omitempty"`
	Endpoint string  `json:"endpoint,omitempty"`
}

// Payload is the body of a frame, or of the inner frame that it relays. It may hold credentials.
type Payload struct {
	Tag     *uint8          `json:"tag,omitempty"` // the byte before JSON
	JSON    json.RawMessage `json:"json,omitempty"`
	Hex     string          `json:"hex,omitempty"`
	Omitted int64           `json:"omitted_bytes,omitempty"`
}
