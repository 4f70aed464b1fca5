package words

import (
	"fmt"

	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/stream"
)

// StreamNote returns the rule and the sentence for something that was not read of a connection.
func StreamNote(n *stream.Note) (rule, sentence string) {
	ends := n.Dialer.String() + " > " + n.Listener.String()
	switch n.Kind {
	case stream.MissingBytes:
		return CaptureGap, gap(n)
	case stream.SilentSide:
		return CaptureGap, fmt.Sprintf("none of the %d bytes from the %s are in the capture; capture both directions", n.Count, sender(n))
	case stream.Obstructed:
		rule, sentence = StreamUnreadable, obstacle(n)
		if n.Limit {
			rule = LimitReached
		}
		if n.Connection == 0 {
			sentence = "on " + ends + ", " + sentence
		}
		return rule, sentence
	case stream.JoinedLate:
		return Midstream, "the connection was open before the capture began, so its earlier scopes are only inferred"
	case stream.RecognisedLate:
		return LimitReached, "more than 128 messages went by before any showed the connection to be Diverge, and the earlier ones were not checked; start capturing before the daemons connect"
	case stream.UpgradeRefused:
		return UpgradeRefused, fmt.Sprintf("the WebSocket upgrade on %s was refused with HTTP status %d", ends, n.Count)
	case stream.Undecrypted:
		return TLSUndecrypted, undecrypted(n, ends, n.Reason)
	case stream.LateTLS:
		return TLSUndecrypted, undecrypted(n, ends, "its handshake is not in the capture; start capturing before the connection opens")
	case stream.NoRoomForTLS:
		return LimitReached, "on " + ends + ", memory was used up (--max-memory), so the decryption was given up; raise the limit"
	case stream.UnknownBuild:
		return LaterBuild, "the WebSocket " + ends + " opens with what looks like an auth frame of no known build; if it is Diverge, it is a later build, and it was not checked"
	case stream.HTTP2:
		return StreamUnreadable, ends + " speaks HTTP/2, which is not read; if it carries a WebSocket, capture behind the proxy that speaks it; others like it get no note"
	case stream.LegUnread:
		return LegUnread, fmt.Sprintf("the proxy's leg %s carried %s that the leg that was read did not; to check what it carried, read it alone with --port %d",
			ends, messages(n.Count), n.Dialer.Port())
	default:
		return StreamUnreadable, fmt.Sprintf("%s serves Diverge, and nothing could be checked of its connection from %s: %s; others like it get no note",
			n.Listener, n.Dialer, whyUnreadable(n.Cause))
	}
}

func sender(n *stream.Note) string {
	if n.FromDialer {
		return "dialer"
	}
	return "listener"
}

func gap(n *stream.Note) string {
	text := "at least %d bytes from the %s are not in the capture; capture both directions, with a larger buffer (tcpdump -B 65536)"
	if n.Snapped {
		text = "the snap length cut %d bytes off a packet from the %s; capture whole packets (tcpdump -s 0)"
	}
	if n.LastOfItsKind {
		text += "; further gaps on this connection are only counted"
	}
	return fmt.Sprintf(text, n.Count, sender(n))
}

func obstacle(n *stream.Note) string {
	return fmt.Sprintf("not everything from the %s was read: %s", sender(n), n.Reason)
}

func undecrypted(n *stream.Note, ends, reason string) string {
	if n.ServerName != "" {
		ends += fmt.Sprintf(" (server name %q)", model.Clip(n.ServerName))
	}
	if n.LastOfItsKind {
		reason += "; others like it are only counted, unless --port names their port"
	}
	return fmt.Sprintf("TLS on %s was not decrypted: %s", ends, reason)
}

func messages(count int64) string {
	if count == 1 {
		return "1 message"
	}
	return fmt.Sprint(count, " messages")
}

func whyUnreadable(cause *stream.Note) string {
	switch cause.Kind {
	case stream.HTTP2:
		return "it speaks HTTP/2; capture behind the proxy that does"
	case stream.JoinedLate:
		return "it was open before the capture began; start capturing before the daemons connect"
	case stream.MissingBytes:
		return "bytes of it are missing; capture whole packets both ways, with a larger buffer (tcpdump -B 65536)"
	}
	return obstacle(cause)
}

// Handshake says what became of a later build's handshake. Next is the side whose auth frame was to come next.
func Handshake(progress stream.Progress, frames int, next string) string {
	stage := "after the first auth frame"
	if frames == 2 {
		stage = "after the second auth frame"
	}
	switch progress {
	case stream.HandshakeCompleted:
		return "completed"
	case stream.HandshakeLost:
		return "lost in a gap " + stage
	case stream.HandshakeRefused:
		return fmt.Sprintf("refused: the %s closed the connection %s", next, stage)
	}
	return "stopped " + stage
}
