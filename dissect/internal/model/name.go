package model

import (
	"strings"

	"github.com/cespare/xxhash/v2"
)

// maxNameText bounds what is kept and shown of a name, since a peer chooses its length.
const maxNameText = 256

// Name is a daemon's identity. A long one is kept only as its start and a digest. The zero value is unknown.
type Name struct {
	Text   string // fit to be shown
	Digest uint64
}

// NameOf returns the Name of an identity from the wire.
func NameOf(identity string) Name { return Name{Clip(identity), xxhash.Sum64String(identity) | 1} }

// Known reports whether the identity was seen.
func (n Name) Known() bool { return n.Digest != 0 }

// Differs reports whether both identities are known, and are not the same.
func (n Name) Differs(other Name) bool { return n.Known() && other.Known() && n.Digest != other.Digest }

// Clip bounds text from the wire, and makes it valid UTF-8.
func Clip(text string) string {
	if len(text) > maxNameText {
		text = text[:maxNameText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
