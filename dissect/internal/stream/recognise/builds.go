package recognise

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"dvsniff/codec"
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/reassembly"
)

// handshakeFrames is the number of auth frames in a sealed build's handshake.
const handshakeFrames = 3

// Build says whether a connection speaks the revision that is checked.
type Build uint8

// The builds.
const (
	Checked Build = iota
	Later
	Sealed
)

// Sign is something that only a later build sends.
type Sign uint8

// The signs.
const (
	NoSign Sign = iota
	CreditFrame
	ConnectWithoutMode
	AnsweredAuth
	TokenInAuth
	UnknownAuth
)

// Greeting is a side's opening auth frame.
type Greeting struct {
	codec.Greeting
	At reassembly.Position
}

// speech is what a side has sent so far.
type speech uint8

const (
	silent speech = iota
	spoken
	greeted   // its first frame was an auth frame
	confirmed // and it has sent the third frame of a sealed handshake
)

// builds tells the revision that is checked from those that followed it.
type builds struct {
	greetings [2]Greeting
	authLike  int // messages with an auth frame's header

	signAt *reassembly.Position // nil without a sign
	sign   Sign
	build  Build
	speech [2]speech
	// openedOddly says that the first message had that header and nothing recognisable after it.
	openedOddly bool
}

func (b *builds) see(sign Sign, at reassembly.Position) {
	if b.sign == NoSign {
		b.sign, b.signAt = sign, new(at)
	}
}

// Build returns the build that the connection has shown so far.
func (r *Recogniser) Build() Build { return r.builds.build }

// HasSpoken reports whether a side has sent a frame.
func (r *Recogniser) HasSpoken(side reassembly.Side) bool { return r.builds.speech[side] != silent }

// Greeting returns a side's opening auth frame, or nil.
func (r *Recogniser) Greeting(side reassembly.Side) *Greeting {
	if r.builds.speech[side] < greeted {
		return nil
	}
	return &r.builds.greetings[side]
}

// Scheme returns the kind of handshake that a later build has shown.
func (r *Recogniser) Scheme() codec.Scheme {
	scheme := codec.UnknownScheme
	for _, g := range &r.builds.greetings {
		switch {
		case g.Scheme.Sealed():
			return g.Scheme
		case g.Claims != nil:
			scheme = codec.Tokens
		}
	}
	return scheme
}

// HandshakeFrames returns how far a later build's handshake has got, and whether that is all of it.
func (r *Recogniser) HandshakeFrames() (frames int, complete bool) {
	switch {
	case r.builds.speech[r.dialer] == confirmed:
		return handshakeFrames, true
	case r.Greeting(r.dialer.Peer()) != nil:
		return 2, !r.Scheme().Sealed()
	}
	return 1, false
}

// MayBeUnknownBuild reports whether a WebSocket that was never recognised opened like Diverge, and where.
func (r *Recogniser) MayBeUnknownBuild() (reassembly.Position, bool) {
	b := &r.builds
	if !b.openedOddly || b.authLike > handshakeFrames {
		return reassembly.Position{}, false
	}
	return *b.signAt, true
}

// greet looks at each side's first frame, and reports whether it is an auth frame that may stand there.
func (r *Recogniser) greet(m *websocket.Message) bool {
	if len(m.Head) < codec.HeaderSize || codec.Type(m.Head[0]) > codec.Credit {
		return false
	}
	b := &r.builds
	first := b.speech[m.From] == silent
	b.speech[m.From] = max(b.speech[m.From], spoken)
	if codec.Type(m.Head[0]) != codec.Auth {
		return false
	}
	if outOfStep(m) {
		return first // It proves nothing, but may well be the greeting.
	}
	f, _ := codec.DecodeFrame(m.Head)
	plainHeader := f.Scope == 0 && f.Channel == 0
	if plainHeader {
		b.authLike++
	}
	if !first {
		third := b.build == Sealed && m.From == r.dialer && r.sides[m.From].frames == 1
		if third {
			b.speech[m.From] = confirmed
		}
		return third
	}

	greeting := decodeGreeting(f.Payload, m.Whole())
	evidence := greeting.Claims != nil
	if evidence {
		greeting.Claims.Issuer, greeting.Claims.Subject = keptClaim(greeting.Claims.Issuer), keptClaim(greeting.Claims.Subject)
	}
	switch {
	case greeting.Scheme != codec.Unbrokered && evidence:
		b.see(TokenInAuth, m.At)
	case m.From != r.dialer && r.Greeting(r.dialer) == nil && r.opening == dialerIntact:
		return false
	case m.From != r.dialer:
		b.see(AnsweredAuth, m.At)
	case greeting.Scheme == codec.Unbrokered:
		// Many binary protocols start with zeros, so anything but plain text waits for other evidence.
		evidence = evidence || plainHeader && !hasControl(f.Payload[1:])
	default:
		b.openedOddly = plainHeader && r.opening != upgradeUnseen && len(r.backlog.held) == 0
		b.see(UnknownAuth, m.At)
	}
	b.speech[m.From], b.greetings[m.From] = greeted, Greeting{greeting, m.At}
	if evidence {
		r.recognise()
	}
	if r.stage != Undecided && b.sign != NoSign {
		r.replay()
	}
	return true
}

func hasControl(text []byte) bool {
	for i, c := range text {
		if c < ' ' || c > '~' {
			return bytes.ContainsFunc(text[i:], unicode.IsControl)
		}
	}
	return false
}

// decodeGreeting allows for a cut in the middle of a character.
func decodeGreeting(payload []byte, whole bool) codec.Greeting {
	for trimmed := 1; !whole && trimmed < utf8.UTFMax && len(payload) > 1 && !utf8.Valid(payload); trimmed++ {
		payload = payload[:len(payload)-1]
	}
	return codec.DecodeGreeting(payload)
}

// actOnSign stops the checking. It runs between frames, since that ends every scope.
func (r *Recogniser) actOnSign() {
	b := &r.builds
	if b.sign == NoSign || b.build != Checked {
		return
	}
	b.build = Later
	if r.Scheme().Sealed() {
		b.build = Sealed
	}
	r.consumer.LaterBuild(b.build, b.sign, *b.signAt)
}

// maxClaim is more than a report shows.
const maxClaim = 512

func keptClaim(text string) string { return strings.Clone(text[:min(len(text), maxClaim)]) }
