package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"unicode/utf8"
)

// Scheme is the kind of handshake that an auth payload belongs to.
type Scheme string

// The known schemes. Only Unbrokered belongs to the revision that this package decodes.
const (
	UnknownScheme Scheme = "unknown"
	Unbrokered    Scheme = "unbrokered"
	Tokens        Scheme = "tokens"
	Ed25519       Scheme = "ed25519"
	P256          Scheme = "p256"
	PostQuantum   Scheme = "post-quantum"
)

// Sealed reports whether the scheme encrypts every frame after its handshake.
func (s Scheme) Sealed() bool { return s == Ed25519 || s == P256 || s == PostQuantum }

// Claims are the parts of a token that are safe to show. They are not verified.
type Claims struct {
	Issuer, Subject string
	Expires         int64 // seconds since the Unix epoch, or 0
}

// Greeting is what an auth payload reveals without its credential.
type Greeting struct {
	Scheme Scheme
	Claims *Claims // nil unless the payload ends in a JWT
}

// sealedLayouts gives the offset of the token in the dialer's and in the listener's payload, longest first.
var sealedLayouts = []struct {
	scheme  Scheme
	offsets [2]int
}{
	{PostQuantum, [2]int{4192, 8819}},
	{P256, [2]int{130, 194}},
	{Ed25519, [2]int{32, 96}},
}

// TokenOffset returns where the token starts in the dialer's or the listener's auth payload of a sealed scheme, and 0
// for any other.
func (s Scheme) TokenOffset(listener bool) int {
	for _, layout := range sealedLayouts {
		if layout.scheme == s && listener {
			return layout.offsets[1]
		} else if layout.scheme == s {
			return layout.offsets[0]
		}
	}
	return 0
}

// DecodeGreeting tells which build sent an auth payload. The byte 0 followed by a token is Unbrokered, unless the
// listener goes on to answer it, which only the caller can know.
func DecodeGreeting(payload []byte) Greeting {
	for _, layout := range sealedLayouts {
		for _, offset := range layout.offsets {
			if claims := tokenAt(payload, offset); claims != nil {
				return Greeting{layout.scheme, claims}
			}
		}
	}
	offset := 0
	switch {
	case len(payload) == 0:
	case payload[0] == 0 && utf8.Valid(payload):
		return Greeting{Unbrokered, tokenAt(payload, 1)}
	case payload[0] == 1:
		offset = 1
	case payload[0] == 2 && len(payload) >= 3:
		offset = 3 + int(binary.BigEndian.Uint16(payload[1:]))
	}
	if claims := tokenAt(payload, offset); claims != nil {
		return Greeting{Tokens, claims}
	}
	return Greeting{Scheme: UnknownScheme}
}

// tokenAt reads a JWT that runs from offset to the end. The tail of a longer token also has three parts, so the first
// must decode to a JSON object.
func tokenAt(payload []byte, offset int) *Claims {
	if offset >= len(payload) || bytes.Count(payload[offset:], []byte(".")) != 2 {
		return nil
	}
	parts := bytes.Split(payload[offset:], []byte("."))
	header, err := base64.RawURLEncoding.AppendDecode(nil, parts[0])
	if err != nil || members(header, nil, nil) == 0 {
		return nil
	}
	body, err := base64.RawURLEncoding.AppendDecode(nil, parts[1])
	if err != nil {
		return nil
	}
	var found [3]value
	members(body, []string{"iss", "sub", "exp"}, found[:])
	expires, _ := found[2].number()
	return &Claims{Issuer: found[0].text(), Subject: found[1].text(), Expires: int64(expires)}
}
