package words

import (
	"fmt"
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/reassembly"
)

// The notes that need no facts.
const (
	JoinedLate      = "the connection was open before the capture began, so its earlier scopes are only inferred; to have everything judged, start capturing before the daemons connect"
	RecognisedLate  = "more than 128 messages went by before any showed the connection to be Diverge, and the earlier ones were not checked; start capturing before the daemons connect"
	ClosedAfterAuth = "the listener closed the connection right after the auth frame and sent no frame, so it probably rejected the credential"
	LateTLS         = "its handshake is not in the capture; start capturing before the connection opens"
	TooManyUnpaired = "too many tunnels were waiting for their other socket (--max-unpaired), so the oldest are not audited even if it turns up; raise the limit"

	ListsShortened       = "memory was short (--max-memory), so tunnels list fewer of their latest calls, and accept scopes fewer connections; that costs no checking"
	NoRoomForConnections = "memory was used up (--max-memory), so new connections were not read until some was free again; raise the limit, or narrow the traffic with --port or --host"
	NoRoomForTLS         = "memory was used up (--max-memory), so the decryption was given up; raise the limit"
)

var scopeLimits = [...]string{
	endpoint.TooManyScopes:   "too many scopes were open (--max-scopes), so the oldest are no longer followed; raise the limit",
	endpoint.TooManyAccepted: "too many scopes were open (--max-scopes), so new accepted connections were not followed; raise the limit",
	endpoint.TooManyRelayed:  "too many relayed frames were waiting for the other socket (--max-relay-frames), so some were not compared; raise the limit",
	endpoint.RequestTooLarge: "a request is larger than --max-message, so its endpoint can only be inferred; raise the limit",
	endpoint.ErrorTooLarge:   "a connect's error is larger than --max-message, so its JSON was not checked; raise the limit",
	endpoint.ErrorTooDeep:    "a connect's error is nested more than 10,000 levels deep, so its JSON was not checked",
}

// memoryLimits words the same losses where it was memory that ran out.
var memoryLimits = [...]string{
	endpoint.TooManyScopes:   "memory was used up (--max-memory), so the oldest open scopes are no longer followed; raise the limit",
	endpoint.TooManyAccepted: "memory was used up (--max-memory), so new accepted connections were not followed; raise the limit",
	endpoint.TooManyRelayed:  "memory was used up (--max-memory), so some relayed frames were not compared; raise the limit",
}

// ScopeLimit says what a limit of the scopes has cost, and whether it was memory that ran out.
func ScopeLimit(limit endpoint.Limit, memoryFull bool) string {
	if memoryFull && int(limit) < len(memoryLimits) {
		return memoryLimits[limit]
	}
	return scopeLimits[limit]
}

var tcpLimits = [...]string{
	reassembly.ConnectionLimit: "the connection table was full (--max-connections, or its share of --max-memory)",
	reassembly.QueueLimit:      "too many segments were waiting for earlier bytes (--max-queued, or their share of --max-memory)",
	reassembly.IdleLimit:       "nothing was sent for too long (--idle-timeout)",
}

// TCPLimit is about a Diverge connection that was given up.
func TCPLimit(limit reassembly.Limit) string {
	what := "the connection was given up"
	if limit == reassembly.QueueLimit {
		what = "the wait for this connection's missing bytes was given up"
	}
	return fmt.Sprintf("%s: %s; raise the limit, or narrow the traffic with --port or --host", what, tcpLimits[limit])
}

// TCPLimitElsewhere is about other connections.
func TCPLimitElsewhere(limit reassembly.Limit) string {
	return tcpLimits[limit] + ", so connections not known to carry Diverge were given up first; narrow the traffic with --port or --host"
}

// Gap is about missing bytes. Snapped says that the snap length cut them off.
func Gap(length int64, from string, snapped, lastNote bool) string {
	text := "at least %d bytes from the %s are not in the capture; capture both directions, with a larger buffer (tcpdump -B 65536)"
	if snapped {
		text = "the snap length cut %d bytes off a packet from the %s; capture whole packets (tcpdump -s 0)"
	}
	if lastNote {
		text += "; further gaps on this connection are only counted"
	}
	return fmt.Sprintf(text, length, from)
}

// SilentSide is about a direction that was not captured at all.
func SilentSide(length uint64, from string) string {
	return fmt.Sprintf("none of the %d bytes from the %s are in the capture; capture both directions", length, from)
}

// Obstacle is about captured bytes that were not read.
func Obstacle(from string, reason string) string {
	return fmt.Sprintf("not everything from the %s was read: %s", from, reason)
}

// OnConnection names a connection that the report does not list.
func OnConnection(endpoints, text string) string {
	return fmt.Sprintf("on %s, %s", endpoints, text)
}

// Undecrypted is about TLS that was not read.
func Undecrypted(endpoints, serverName, reason string) string {
	if serverName != "" {
		endpoints += fmt.Sprintf(" (server name %q)", model.Clip(serverName))
	}
	return fmt.Sprintf("TLS on %s was not decrypted: %s", endpoints, reason)
}

// RefusedUpgrade is about an answer other than 101.
func RefusedUpgrade(endpoints string, status int) string {
	return fmt.Sprintf("the WebSocket upgrade on %s was refused with HTTP status %d", endpoints, status)
}

// UnknownBuild is about a WebSocket that may be Diverge.
func UnknownBuild(endpoints string) string {
	return fmt.Sprintf("the WebSocket %s opens with what looks like an auth frame of no known build; if it is Diverge, it is a later build, and it was not checked", endpoints)
}

// Sealed is about a build that encrypts its frames.
func Sealed(scheme codec.Scheme) string {
	return fmt.Sprintf("the connection is from a later Diverge release, which encrypts every frame after its %s handshake; no key can open it, so only the handshake and the message sizes were read", scheme)
}

var signs = [...]string{
	recognise.CreditFrame:        "a credit frame (type 7)",
	recognise.ConnectWithoutMode: "a connect request without a mode",
	recognise.AnsweredAuth:       "an auth frame from the listener",
	recognise.TokenInAuth:        "a token in its auth frame",
	recognise.UnknownAuth:        "an auth frame of no known layout",
}

// SignOfLaterBuild is about a build that is not checked.
func SignOfLaterBuild(sign recognise.Sign) string {
	return fmt.Sprintf("the connection shows %s, so it is from a later Diverge build than dvsniff checks; its frames from here on are only counted", signs[sign])
}

// HandshakeProgress is what became of a later build's handshake.
type HandshakeProgress uint8

// The outcomes of a handshake.
const (
	HandshakeStopped HandshakeProgress = iota
	HandshakeCompleted
	HandshakeLost
	HandshakeRefused
)

// Handshake is given the side whose auth frame was to come next.
func Handshake(progress HandshakeProgress, frames int, next string) string {
	stage := "after the first auth frame"
	if frames == 2 {
		stage = "after the second auth frame"
	}
	switch progress {
	case HandshakeCompleted:
		return "completed"
	case HandshakeLost:
		return "lost in a gap " + stage
	case HandshakeRefused:
		return fmt.Sprintf("refused: the %s closed the connection %s", next, stage)
	}
	return "stopped " + stage
}

// Unreadable is about an unread connection to a listener that serves Diverge.
func Unreadable(dialer, listener, why string) string {
	return fmt.Sprintf("%s serves Diverge, and nothing could be checked of its connection from %s: %s; others like it get no note", listener, dialer, why)
}

// HTTP2 is about the first connection that speaks it.
func HTTP2(endpoints string) string {
	return fmt.Sprintf("%s speaks HTTP/2, which is not read; if it carries a WebSocket, capture behind the proxy that speaks it; others like it get no note", endpoints)
}

// UnreadLeg is about messages that only one leg of a proxy carried.
func UnreadLeg(messages int, dialer, listener netip.AddrPort) string {
	what := "1 message"
	if messages > 1 {
		what = fmt.Sprint(messages, " messages")
	}
	return fmt.Sprintf("the proxy's leg %s > %s carried %s that the leg that was read did not; to check what it carried, read it alone with --port %d",
		dialer, listener, what, dialer.Port())
}
