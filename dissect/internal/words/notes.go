package words

import (
	"fmt"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/reassembly"
)

// The notes that need no facts.
const (
	ClosedAfterAuth = "the listener closed the connection right after the auth frame and sent no frame, so it probably rejected the credential"
	TooManyUnpaired = "too many tunnels were waiting for their other socket (--max-unpaired), so the oldest are not audited even if it turns up; raise the limit"

	ListsShortened       = "memory was short (--max-memory), so tunnels list fewer of their latest calls, and accept scopes fewer connections; that costs no checking"
	NoRoomForConnections = "memory was used up (--max-memory), so new connections were not read until some was free again; raise the limit, or narrow the traffic with --port or --host"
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
