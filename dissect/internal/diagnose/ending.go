package diagnose

import (
	"net/netip"

	"dvsniff/reassembly"
)

// largeMessage is the lowest limit that WebSocket libraries commonly set.
const largeMessage = 1 << 20

// Ending is how a socket ended.
type Ending struct {
	Cause reassembly.Cause
	By    reassembly.Side
	At    reassembly.Position
	// LastFrame is the time of its last Diverge frame that could be read.
	LastFrame int64
	Scopes    Scopes
	// Host is the daemon's address, where a proxy has told it.
	Host netip.Addr

	Farewell Farewell
	Closer   reassembly.Side // who sent the first Close frame
	Code     CloseCode
	Forged   bool // as in reassembly.End
	Sides    [2]LastWords
}

// Farewell is what came before a socket's end.
type Farewell uint8

// The farewells.
const (
	NoFarewell Farewell = iota
	CloseFrame
	LikelyFarewell // a FIN before the RST, or what may be a Close frame under TLS
)

// LastWords is as in package stream.
type LastWords struct {
	Pinged              int64
	Size                int64
	Unfinished          bool
	Misframed, Intruded bool
}

// Scopes says whether a socket had any open.
type Scopes uint8

// The states of Scopes.
const (
	NoScopes Scopes = iota
	ScopesOpen
	ScopesUnread // they cannot be seen, and a daemon nearly always has one
)

// CloseCode is that of a WebSocket Close frame, or 0.
type CloseCode uint16

// The close codes that bear on the diagnosis or the advice.
const (
	NormalClosure  CloseCode = 1000
	GoingAway      CloseCode = 1001
	ProtocolError  CloseCode = 1002
	NoStatus       CloseCode = 1005
	MessageTooBig  CloseCode = 1009
	ServiceRestart CloseCode = 1012
)

// IsError reports whether a code tells of a failure.
func (c CloseCode) IsError() bool {
	return c > GoingAway && c != NoStatus && c != ServiceRestart
}

// Means is what ended a socket.
type Means uint8

// The means.
const (
	ByFIN Means = iota + 1
	ByCloseFrame
	ByReset
	ByForgedReset // a middlebox's, in the name of Manner.By
)

// Prelude is what the other end did just before.
type Prelude uint8

// The preludes.
const (
	NoPrelude Prelude = iota
	NoPong
	Pinged // and got the end of the socket for an answer; only for an idle cut
	LargeMessage
	BadFrame
	PingInsideFrame
)

// Manner is who ended a socket, and how. The zero value is for one that is open.
type Manner struct {
	By, Other Party
	Means     Means
	Code      CloseCode
	Prelude   Prelude
}

// debtor returns who answers for the end.
func (m Manner) debtor() Party {
	if m.Means == ByForgedReset {
		return Network
	}
	return m.By
}

// isCrash reports whether an acceptor reset its socket for no reason that shows, as its host does when it dies.
func (m Manner) isCrash() bool {
	return m.Means == ByReset && m.By == Acceptor && m.Prelude == NoPrelude
}

// ender returns the side that began the end.
func (end *Ending) ender() reassembly.Side {
	if end.Farewell == CloseFrame {
		return end.Closer
	}
	return end.By
}

func (s *Socket) mannerOf(end *Ending) Manner {
	by := end.ender()
	m := Manner{By: s.party(by), Other: s.party(by.Peer()), Means: ByFIN, Code: end.Code}
	switch {
	case end.Farewell == CloseFrame:
		m.Means = ByCloseFrame
	case end.Forged:
		m.Means = ByForgedReset
		return m
	case end.Cause == reassembly.Reset:
		m.Means = ByReset
	}
	switch other := &end.Sides[by.Peer()]; {
	case m.Code == MessageTooBig:
	case other.Intruded:
		m.Prelude = PingInsideFrame
	case other.Misframed && m.Code == ProtocolError:
		m.Prelude = BadFrame
	case other.Unfinished && other.Size > largeMessage && m.Means != ByCloseFrame:
		m.Prelude = LargeMessage
	case other.Pinged != 0 && end.At.Time-other.Pinged >= closingTime:
		m.Prelude = NoPong
	}
	return m
}

// daemonSide returns the client's side or, where the roles are not known, the dialer's.
func (s *Socket) daemonSide() reassembly.Side {
	if s.Protocol == ToProvider || s.Protocol == ToOther {
		return s.client()
	}
	return s.Dialer
}

func (s *Socket) daemonHost() netip.Addr { return s.Endpoints[s.daemonSide()].Addr() }
