package dissect

import (
	"fmt"
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/reassembly"
)

const (
	sayMidstream       = "the connection was open before the capture began, so its earlier scopes are only inferred; to have everything judged, start capturing before the daemons connect"
	sayRecognisedLate  = "more than 128 messages went by before any showed the connection to be Diverge, and the earlier ones were not checked; start capturing before the daemons connect"
	sayAuthRejected    = "the listener closed the connection right after the auth frame and sent no frame, so it probably rejected the credential"
	sayLateTLS         = "its handshake is not in the capture; start capturing before the connection opens"
	sayTooManyUnpaired = "too many tunnels were waiting for their other socket (--max-unpaired), so the oldest are not audited even if it turns up; raise the limit"

	sayListsShortened       = "memory was short (--max-memory), so tunnels list fewer of their latest calls, and accept scopes fewer connections; that costs no checking"
	sayNoRoomForConnections = "memory was used up (--max-memory), so new connections were not read until some was free again; raise the limit, or narrow the traffic with --port or --host"
	sayNoRoomForTLS         = "memory was used up (--max-memory), so the decryption was given up; raise the limit"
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

var tcpLimits = [...]string{
	reassembly.ConnectionLimit: "the connection table was full (--max-connections, or its share of --max-memory)",
	reassembly.QueueLimit:      "too many segments were waiting for earlier bytes (--max-queued, or their share of --max-memory)",
	reassembly.IdleLimit:       "nothing was sent for too long (--idle-timeout)",
}

func wordTCPLimit(limit reassembly.Limit) string {
	what := "the connection was given up"
	if limit == reassembly.QueueLimit {
		what = "the wait for this connection's missing bytes was given up"
	}
	return fmt.Sprintf("%s: %s; raise the limit, or narrow the traffic with --port or --host", what, tcpLimits[limit])
}

func wordTCPLimitElsewhere(limit reassembly.Limit) string {
	return tcpLimits[limit] + ", so connections not known to carry Diverge were given up first; narrow the traffic with --port or --host"
}

func wordGap(length int64, from Party, snapped, lastNote bool) string {
	text := "at least %d bytes from the %s are not in the capture; capture both directions, with a larger buffer (tcpdump -B 65536)"
	if snapped {
		text = "the snap length cut %d bytes off a packet from the %s; capture whole packets (tcpdump -s 0)"
	}
	if lastNote {
		text += "; further gaps on this connection are only counted"
	}
	return fmt.Sprintf(text, length, from)
}

func wordSilentSide(length uint64, from Party) string {
	return fmt.Sprintf("none of the %d bytes from the %s are in the capture; capture both directions", length, from)
}

func wordObstacle(from Party, reason string) string {
	return fmt.Sprintf("not everything from the %s was read: %s", from, reason)
}

func wordOnConnection(endpoints, text string) string {
	return fmt.Sprintf("on %s, %s", endpoints, text)
}

func wordUndecrypted(endpoints, serverName, reason string) string {
	if serverName != "" {
		endpoints += fmt.Sprintf(" (server name %q)", model.Clip(serverName))
	}
	return fmt.Sprintf("TLS on %s was not decrypted: %s", endpoints, reason)
}

func wordUpgradeRefused(endpoints string, status int) string {
	return fmt.Sprintf("the WebSocket upgrade on %s was refused with HTTP status %d", endpoints, status)
}

func wordUnknownBuild(endpoints string) string {
	return fmt.Sprintf("the WebSocket %s opens with what looks like an auth frame of no known build; if it is Diverge, it is a later build, and it was not checked", endpoints)
}

func wordSealed(scheme codec.Scheme) string {
	return fmt.Sprintf("the connection is from a later Diverge release, which encrypts every frame after its %s handshake; no key can open it, so only the handshake and the message sizes were read", scheme)
}

var signs = [...]string{
	recognise.CreditFrame:        "a credit frame (type 7)",
	recognise.ConnectWithoutMode: "a connect request without a mode",
	recognise.AnsweredAuth:       "an auth frame from the listener",
	recognise.TokenInAuth:        "a token in its auth frame",
	recognise.UnknownAuth:        "an auth frame of no known layout",
}

func wordLaterBuild(sign recognise.Sign) string {
	return fmt.Sprintf("the connection shows %s, so it is from a later Diverge build than dvsniff checks; its frames from here on are only counted", signs[sign])
}

// handshakeProgress is what became of a later build's handshake.
type handshakeProgress uint8

const (
	handshakeStopped handshakeProgress = iota
	handshakeCompleted
	handshakeLost
	handshakeRefused
)

// wordHandshake is given the side whose auth frame was to come next.
func wordHandshake(progress handshakeProgress, frames int, next Party) string {
	stage := "after the first auth frame"
	if frames == 2 {
		stage = "after the second auth frame"
	}
	switch progress {
	case handshakeCompleted:
		return "completed"
	case handshakeLost:
		return "lost in a gap " + stage
	case handshakeRefused:
		return fmt.Sprintf("refused: the %s closed the connection %s", next, stage)
	}
	return "stopped " + stage
}

func wordUnreadable(dialer, listener, why string) string {
	return fmt.Sprintf("%s serves Diverge, and nothing could be checked of its connection from %s: %s; others like it get no note", listener, dialer, why)
}

func wordHTTP2(endpoints string) string {
	return fmt.Sprintf("%s speaks HTTP/2, which is not read; if it carries a WebSocket, capture behind the proxy that speaks it; others like it get no note", endpoints)
}

func wordLegUnread(messages int, dialer, listener netip.AddrPort) string {
	what := "1 message"
	if messages > 1 {
		what = fmt.Sprint(messages, " messages")
	}
	return fmt.Sprintf("the proxy's leg %s > %s carried %s that the leg that was read did not; to check what it carried, read it alone with --port %d",
		dialer, listener, what, dialer.Port())
}
