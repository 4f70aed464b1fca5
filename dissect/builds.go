package dissect

import (
	"bytes"
	"fmt"
	"math"
	"time"
	"unicode"
	"unicode/utf8"

	"dvsniff/codec"
	"dvsniff/dissect/internal/websocket"
	"dvsniff/reassembly"
)

// handshakeFrames is the number of auth frames in a sealed build's handshake.
const handshakeFrames = 3

// The signs of a later build.
const (
	signCredit   = "a credit frame (type 7)"
	signNoMode   = "a connect request without a mode"
	signAnswered = "an auth frame from the listener"
	signToken    = "a token in its auth frame"
	signUnknown  = "an auth frame of no known layout"
)

// builds tells the revision that is checked from those that followed it.
type builds struct {
	build     Build // empty until the connection is known to be Diverge
	spoke     [2]bool
	greetings [2]*codec.Greeting // by side: its opening auth frame
	greetedAt [2]reassembly.Position
	confirmed bool // the dialer sent the third auth frame

	laterSign       string
	laterAt         reassembly.Position
	unknownGreeting bool // the first message had an auth frame's header and nothing recognisable after it
	authLike        int  // messages with that header
}

// greet looks at each side's first frame, and reports whether it is an auth frame that may stand there.
func (c *conn) greet(m *websocket.Message) bool {
	if len(m.Head) < codec.HeaderSize || codec.Type(m.Head[0]) > codec.Credit {
		return false
	}
	first := !c.spoke[m.From]
	c.spoke[m.From] = true
	if codec.Type(m.Head[0]) != codec.Auth {
		return false
	}
	f, _ := codec.DecodeFrame(m.Head)
	plainHeader := f.Scope == 0 && f.Channel == 0
	if plainHeader {
		c.authLike++
	}
	if !first {
		third := c.build == Sealed && m.From == c.dialer && c.traffic[m.From].Frames == 1
		c.confirmed = c.confirmed || third
		return third
	}

	greeting := decodeGreeting(f.Payload, m.Whole())
	dialerIntact := c.upgrade != nil && c.upgrade.Intact[c.dialer] && c.sides[c.dialer].gaps == 0
	evidence := greeting.Claims != nil
	switch {
	case greeting.Scheme != codec.Unbrokered && evidence:
		c.seeLaterSign(signToken, m.At)
	case m.From != c.dialer && c.greetings[c.dialer] == nil && dialerIntact:
		return false
	case m.From != c.dialer:
		c.seeLaterSign(signAnswered, m.At)
	case greeting.Scheme == codec.Unbrokered:
		// Many binary protocols start with zeros, so anything but plain text waits for other evidence.
		evidence = evidence || plainHeader && !bytes.ContainsFunc(f.Payload[1:], unicode.IsControl)
	default:
		c.unknownGreeting = plainHeader && c.upgrade != nil && len(c.held) == 0
		c.seeLaterSign(signUnknown, m.At)
	}
	c.greetings[m.From], c.greetedAt[m.From] = &greeting, m.At
	if evidence {
		c.prove(m.From)
		c.recognise()
	}
	if c.diverge && c.laterSign != "" {
		c.replayHeld()
	}
	return true
}

// decodeGreeting allows for a cut in the middle of a character.
func decodeGreeting(payload []byte, whole bool) codec.Greeting {
	for trimmed := 1; !whole && trimmed < utf8.UTFMax && len(payload) > 1 && !utf8.Valid(payload); trimmed++ {
		payload = payload[:len(payload)-1]
	}
	return codec.DecodeGreeting(payload)
}

func (c *conn) seeLaterSign(sign string, at reassembly.Position) {
	if c.laterSign == "" {
		c.laterSign, c.laterAt = sign, at
	}
}

// actOnLaterSign stops the checking. It runs between frames, since it ends every scope.
func (c *conn) actOnLaterSign() {
	if c.laterSign == "" || c.build != Checked {
		return
	}
	c.tracker.close(Unknown)
	if scheme := c.scheme(); scheme.Sealed() {
		c.build = Sealed
		c.emitPartial(c.d.finding(SealedBuild, c.laterAt, fmt.Sprintf(
			"the connection is from a later Diverge release, which encrypts every frame after its %s handshake; no key can open it, so only the handshake and the message sizes were read", scheme)))
		return
	}
	c.build = Later
	c.emitPartial(c.d.finding(LaterBuild, c.laterAt, fmt.Sprintf(
		"the connection shows %s, so it is from a later Diverge build than dvsniff checks; its frames from here on are only counted", c.laterSign)))
}

func (c *conn) scheme() codec.Scheme {
	scheme := codec.UnknownScheme
	for _, g := range c.greetings {
		switch {
		case g == nil:
		case g.Scheme.Sealed():
			return g.Scheme
		case g.Claims != nil:
			scheme = codec.Tokens
		}
	}
	return scheme
}

func (c *conn) handshake() *Handshake {
	dialer, listener := c.dialer, c.dialer.Peer()
	if c.build == Checked || c.scheme() == codec.UnknownScheme {
		return nil
	}
	h := &Handshake{Scheme: c.scheme(), Dialer: c.token(dialer), Listener: c.token(listener), Frames: 1}
	refuser, stage := listener, "after the first auth frame"
	switch {
	case c.confirmed:
		h.Frames = handshakeFrames
	case c.greetings[listener] != nil:
		h.Frames, refuser, stage = 2, dialer, "after the second auth frame"
	}
	switch {
	case h.Frames == handshakeFrames || h.Frames == 2 && !h.Scheme.Sealed():
		h.Progress = "completed"
	case c.sides[refuser].gaps > 0:
		h.Progress = "lost in a gap " + stage
	case c.socketEnded() && c.end.By == refuser:
		h.Progress = fmt.Sprintf("refused: the %s closed the connection %s", c.sideName(refuser), stage)
	default:
		h.Progress = "stopped " + stage
	}
	return h
}

func (c *conn) token(side reassembly.Side) *Token {
	g := c.greetings[side]
	if g == nil || g.Claims == nil {
		return nil
	}
	t := &Token{Issuer: clip(g.Claims.Issuer), Subject: clip(g.Claims.Subject)}
	if seconds := g.Claims.Expires; seconds > 0 && seconds < math.MaxInt64/int64(time.Second) {
		t.Expires = Time(seconds * int64(time.Second))
		t.Expired = int64(t.Expires) < c.greetedAt[side].Time
	}
	return t
}
