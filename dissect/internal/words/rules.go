// Package words has the rule table, and the sentences of findings and records. It decides nothing.
package words

// The severities.
const (
	Violation = "violation"
	Warning   = "warning"
	Note      = "note"
)

// The names of the rules.
const (
	FrameShort             = "frame-short"
	FrameBadType           = "frame-bad-type"
	AuthMisplaced          = "auth-misplaced"
	FrameAfterFinish       = "frame-after-finish"
	UnknownScope           = "unknown-scope"
	ResponseEmpty          = "response-empty"
	ResponseUnknownTag     = "response-unknown-tag"
	ResponseAfterError     = "response-after-error"
	ConnectedTwice         = "connected-twice"
	ErrorAfterConnected    = "error-after-connected"
	FrameBeforeConnected   = "frame-before-connected"
	ErrorNotJSON           = "error-not-json"
	FramesChannelMisplaced = "frames-channel-misplaced"
	InnerFrameMalformed    = "inner-frame-malformed"
	InnerAuth              = "inner-auth"
	RelayMismatch          = "relay-mismatch"
	ConnectMisrouted       = "connect-misrouted"

	ErrorKindUnknown   = "error-kind-unknown"
	TrailingBytes      = "trailing-bytes"
	ErrorWithoutFinish = "error-without-finish"
	ScopeInUse         = "scope-in-use"
	ResponseUnexpected = "response-unexpected"
	ConnectedEarly     = "connected-early"
	RefusalUnexplained = "refusal-unexplained"
	FinishUnexplained  = "finish-unexplained"

	CaptureGap       = "capture-gap"
	Midstream        = "midstream"
	InputTruncated   = "input-truncated"
	LimitReached     = "limit-reached"
	TLSUndecrypted   = "tls-undecrypted"
	SealedBuild      = "sealed"
	LaterBuild       = "later-build"
	StreamUnreadable = "stream-unreadable"
	LegUnread        = "leg-unread"
	ClockJump        = "clock-jump"
	PacketsUndecoded = "packets-undecoded"
	InputSkipped     = "input-skipped"
	UpgradeRefused   = "upgrade-refused"
	AuthRejected     = "auth-rejected"
)

// Rules is the rule table. Next says what to look at.
var Rules = []struct{ ID, Severity, Meaning, Next string }{
	{FrameShort, Violation, "A binary message is shorter than the nine-byte frame header.",
		"The receiver drops it silently. Look for a sender that splits one frame over several WebSocket messages."},
	{FrameBadType, Violation, "A frame's type is above 7, or is a request from the server, or a response or finish from the client.",
		"The receiver drops it silently. Check that both ends agree on who is the client, and run the same build."},
	{AuthMisplaced, Violation, "An auth frame is not the dialer's first frame.",
		"The receiver ends the connection. Look for reconnect logic that authenticates again on a live socket."},
	{FrameAfterFinish, Violation, "The server sent a frame on a scope that it had finished and that no request has reopened. This holds inside tunnels too.",
		"The client never sees the frame. Look for a task that goes on writing after the finish. On accept and container-run scopes the reference provider does so, and it is a warning."},
	{UnknownScope, Violation, "The server sent a frame on a scope that was never requested. This holds inside tunnels too.",
		"Look for answers that go to the wrong connection or carry the wrong scope number."},
	{ResponseEmpty, Violation, "A connect response has no bytes, so not even a tag.",
		"The connector cannot decode it. Check the provider's response encoder."},
	{ResponseUnknownTag, Violation, "A connect response starts with none of 0, 1 and 2.",
		"Check whether the provider forwards inner frames without the byte 2, or runs another build."},
	{ResponseAfterError, Violation, "A connect response follows the error. Only the finish may.",
		"Look for a race in the provider between refusing a connect and the acceptor taking it."},
	{ConnectedTwice, Violation, "The byte 0 came a second time on one connect scope.",
		"Look for a provider that answers again when the acceptor opens its half twice, or after a retry."},
	{ErrorAfterConnected, Violation, "An error follows the byte 0. An open tunnel ends with a plain finish.",
		"Look at what happened to the acceptor at that moment; the provider reported it the wrong way."},
	{FrameBeforeConnected, Violation, "A relayed frame, byte 2, came before the byte 0.",
		"Look for a provider that starts forwarding before it has answered the connector."},
	{ErrorNotJSON, Violation, "What follows an error's byte 1 is not exactly one JSON value in UTF-8.",
		"It still counts as the refusal. See the bytes with --frames --show-payloads."},
	{FramesChannelMisplaced, Violation, "The server opened a channel on a connect scope before the byte 0, after an error, or for the second time.",
		"The connector may be sending on a channel that nobody reads. Compare the channel numbers with --frames."},
	{InnerFrameMalformed, Violation, "A relayed frame is under nine bytes, has a type above 7, or has a type that its direction may not carry.",
		"The provider relays frames unread, so look at the daemon that is blamed."},
	{InnerAuth, Violation, "An auth frame was sent through a tunnel.",
		"The connect request carries the credential. The blamed daemon may be treating the tunnel as a socket."},
	{RelayMismatch, Violation, "A frame left the provider altered, twice, out of order or on another tunnel, or never entered it, or was skipped while later ones were forwarded.",
		"Compare the packets named on the two sockets. The fault is in the provider's forwarding, and a crossed frame is a leak. As a warning, it means that the two sockets may not show the same tunnel."},
	{ConnectMisrouted, Violation, "A connect was told it is connected, and the daemon that took it has another identity than the one asked for.",
		"That daemon has the connector's credential now, so replace it. Look at how the provider finds an acceptor by identity."},

	{ErrorKindUnknown, Warning, "A connect's error is valid JSON, but its kind is neither missing nor denied.",
		"The connector may not handle it. Check whether the provider runs another build."},
	{TrailingBytes, Warning, "Bytes follow the byte 0, or the header of a finish.",
		"Receivers ignore them. Check that the sender does not expect them to be read."},
	{ErrorWithoutFinish, Warning, "A connect's error had no finish: the socket closed first, or --stall passed.",
		"A connector that leaves at the error is harmless. If the socket stayed open, look at how the provider ends a refused connect."},
	{ScopeInUse, Warning, "The client sent a request on a scope that is still open. The first scope goes on.",
		"The server ignores the request unless it crossed the finish. Check how the client picks scope numbers."},
	{ResponseUnexpected, Warning, "A provider's endpoint other than connect sent a response that its row in the table of endpoints does not allow.",
		"Check that the provider runs the build that its tags suggest, then its handler for that endpoint. Tags have moved between builds."},
	{ConnectedEarly, Warning, "The byte 0 came although the acceptor had not taken the connection, or had not been sent an announcement of it.",
		"The connector may send to a daemon that goes on to decline. Look for a provider that answers before the acceptor has decided."},
	{RefusalUnexplained, Warning, "A connect was refused as missing while its daemon was accepting, or as denied although the daemon neither declined nor stopped accepting.",
		"Compare the provider's table of acceptors with the accept scope that the finding names."},
	{FinishUnexplained, Warning, "The provider finished a connect although nobody hung up, and neither the accept scope nor a socket ended.",
		"Look in the provider's log for a timeout, or a failed task, at that moment."},

	{CaptureGap, Note, "Bytes of a Diverge connection are missing from the capture, or the kernel dropped packets.",
		"Capture both directions with whole packets and a larger buffer: tcpdump -s 0 -B 65536, or --ring-size."},
	{Midstream, Note, "A connection was open before the capture began. Its earlier scopes are inferred from what they carry.",
		"Nothing: that is normal on a running system. Scopes that open during the capture are judged in full."},
	{InputTruncated, Note, "A file is cut or damaged. Everything before that point is reported.",
		"The note gives the likely cause. Stop tcpdump with Ctrl-C rather than by killing it, and copy captures as files."},
	{LimitReached, Note, "One of dvsniff's limits was reached, so something was not read or not kept.",
		"The note names the limit. Raise it if it has a flag, or narrow the traffic with --port and --host."},
	{TLSUndecrypted, Note, "A TLS connection could not be decrypted. It may or may not carry Diverge.",
		"Pass its secrets with --keylog, or capture behind the proxy that ends TLS."},
	{SealedBuild, Note, "A connection belongs to a later Diverge release that encrypts every frame, so none can be checked.",
		"No key can open it. The report has both identities and how far the handshake got."},
	{LaterBuild, Note, "A connection shows signs of a build after the one that is checked. Checking stops there.",
		"Check which release the two ends run. This is not a fault."},
	{StreamUnreadable, Note, "Captured bytes that are or may be Diverge could not be read as WebSocket messages.",
		"If a deflate context was lost, capture from the start of the connection and without loss."},
	{LegUnread, Note, "One leg of a proxy carried messages that the other, which was read, did not. They were not checked.",
		"The proxy dropped, changed or still held them. To check them, read that leg alone, with --port or --host."},
	{ClockJump, Note, "A packet's time is wrong, or the capturing host's clock was set. Waits are measured without the jump.",
		"Packets are still listed with the times that their file has. Look in that host's log for NTP setting the clock."},
	{PacketsUndecoded, Note, "Some packets could not be decoded down to TCP. They are counted by reason.",
		"If they may hold Diverge, capture where the traffic is plain: on the host, or inside the tunnel."},
	{InputSkipped, Note, "A folder holds something that is not a capture file.",
		"If it is an archive or a mangled capture, the note says how to get it read."},
	{UpgradeRefused, Note, "A WebSocket upgrade was answered with something other than 101. It may or may not have been meant for Diverge.",
		"Look at the listener and any proxy before it. A container proxy answers 409 once it has had its one connection."},
	{AuthRejected, Note, "The listener closed the connection right after the auth frame and sent nothing, which is how a rejection looks.",
		"Check the dialer's credential, and the listener's log."},
}
