package tlsstream

import (
	"crypto/tls"
	"fmt"
)

// The reasons that Observer.Undecrypted gives. Each says what to do, since the manual does not list them.
const (
	reasonNoKeylog = "no key log was given; run the client or server with SSLKEYLOGFILE set and pass that file with --keylog"
	reasonNoEntry  = "the key log has no entry for this session; use the one that its client or server wrote during the capture"
	reasonEvicted  = "the key log has no entry for this session among its newest 500,000 secrets; cut it down to the time of the capture"

	reasonNoTrafficSecret = "the key log names this session but lacks a traffic secret; check that the handshake succeeded and that the key log is complete"
	reasonWrongSecret     = "the key log's secret for this session does not decrypt it; check that the key log and the capture are unaltered"
	reasonNoEarlySecret   = "the key log lacks a secret that the 0-RTT data needs; log the early and handshake secrets too, or turn 0-RTT off"
	reasonRenegotiated    = "the session renegotiated, and the new keys cannot be worked out; use a complete key log and capture, or turn renegotiation off"

	reasonHelloLost      = "part of the handshake is missing from the capture; capture whole packets from before the connection opens"
	reasonNoServerHello  = "the capture has no hello from the server; check that the handshake succeeds and that both directions are captured"
	reasonMalformedHello = "the handshake is not well-formed TLS; check that this port carries TLS and that the capture is undamaged"
	reasonRecordsLost    = "too much is missing or damaged to find the records again; capture whole packets, with a larger buffer"
	reasonCompressed     = "the records are compressed; turn TLS compression off"
	reasonNoMemory       = "there was no memory left for its records; raise --max-memory"
)

// unsupported returns the reason why a session with this hello cannot be decrypted, or "" if it can.
func (h serverHello) unsupported() string {
	switch {
	case suites[h.version] == nil:
		return fmt.Sprintf("protocol version %s is not supported; have the peers use TLS 1.2 or 1.3", h.version)
	case suites[h.version][h.suite] == nil:
		return fmt.Sprintf("cipher suite %s is not supported; have the peers use AES-GCM or ChaCha20-Poly1305",
			tls.CipherSuiteName(h.suite))
	case h.compression != 0:
		return reasonCompressed
	default:
		return ""
	}
}

// whyMissing returns the reason why the key log has no usable secret under l for a session.
func (k *Keys) whyMissing(session clientRandom, l label) string {
	switch {
	case !k.hasSource():
		return reasonNoKeylog
	case k.lookup(session, l) != nil:
		return reasonWrongSecret
	case k.mentions(session):
		return reasonNoTrafficSecret
	case k.evicted:
		return reasonEvicted
	default:
		return reasonNoEntry
	}
}
