// Package codec turns the bytes of the Diverge Provider Protocol 2.3.0 into values and back.
//
// It does no I/O and keeps no state. Decoded values share memory with the input, and no error quotes any of it.
package codec

import (
	"encoding/binary"
	"errors"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// HeaderSize is the length of a frame's header: a type byte, a scope and a channel.
const HeaderSize = 9

// Role is a party's part in the protocol. It does not depend on who dialled.
type Role uint8

// The client sends requests and the server answers them.
const (
	Client Role = iota
	Server
)

// Peer returns the other role.
func (r Role) Peer() Role { return r ^ 1 }

func (r Role) String() string {
	if r == Client {
		return "client"
	}
	return "server"
}

// Type is a frame's first byte.
type Type uint8

// The frame types. Credit belongs to later builds.
const (
	Auth Type = iota
	Request
	Response
	Finish
	ChannelRequest
	ChannelResponse
	ChannelFinish
	Credit
)

var typeNames = [...]string{"auth", "request", "response", "finish", "channel-request", "channel-response", "channel-finish", "credit"}

func (t Type) String() string {
	if t > Credit {
		return "type-" + strconv.Itoa(int(t))
	}
	return typeNames[t]
}

// AllowedFrom reports whether the type exists and a party in that role may send it.
func (t Type) AllowedFrom(sender Role) bool {
	switch t {
	case Request:
		return sender == Client
	case Response, Finish:
		return sender == Server
	}
	return t <= Credit
}

// Frame is the content of one binary WebSocket message, or one frame inside a tunnel.
type Frame struct {
	Payload []byte
	Scope   uint32
	Channel uint32
	Type    Type
}

// The ways in which a frame fails to decode.
var (
	ErrShort     = errors.New("frame is shorter than its nine-byte header")
	ErrType      = errors.New("frame type is unknown, or not one that its sender may send")
	ErrInnerAuth = errors.New("auth frames do not pass through a tunnel")
)

// DecodeFrame splits a message into header and payload. It accepts any type; see Type.AllowedFrom.
func DecodeFrame(message []byte) (f Frame, err error) {
	err = f.Decode(message)
	return f, err
}

// Decode is DecodeFrame into a Frame that the caller reuses, which is quicker than copying one. With an error, the
// Frame is zero.
func (f *Frame) Decode(message []byte) error {
	if len(message) < HeaderSize {
		*f = Frame{}
		return ErrShort
	}
	f.Type, f.Payload = Type(message[0]), message[HeaderSize:]
	f.Scope, f.Channel = binary.BigEndian.Uint32(message[1:]), binary.BigEndian.Uint32(message[5:])
	return nil
}

// DecodeInner decodes a frame that a tunnel carries. The connector is the inner Client and the acceptor the inner
// Server. With ErrType and ErrInnerAuth, the Frame is still filled in.
func (f *Frame) DecodeInner(relayed []byte, sender Role) error {
	switch err := f.Decode(relayed); {
	case err != nil:
		return err
	case !f.Type.AllowedFrom(sender):
		return ErrType
	case f.Type == Auth:
		return ErrInnerAuth
	}
	return nil
}

// Append appends the frame's encoding to dst.
func (f Frame) Append(dst []byte) []byte {
	dst = append(dst, byte(f.Type))
	dst = binary.BigEndian.AppendUint32(dst, f.Scope)
	dst = binary.BigEndian.AppendUint32(dst, f.Channel)
	return append(dst, f.Payload...)
}

// MaxSmallNumber is the highest scope or channel number that starts with two zero bytes, as no text does.
const MaxSmallNumber = 1<<16 - 1

// ShowsHeader reports whether the fields themselves show that they are a header, and not the start of a payload whose
// header was split off or left out. An auth frame's fields mean nothing, so there only zeros do.
func (f *Frame) ShowsHeader() bool {
	if f.Type == Auth {
		return f.Scope == 0
	}
	return f.Scope <= MaxSmallNumber || f.Channel <= MaxSmallNumber
}

// HeaderIsText reports whether the last seven bytes of the header are text, as those of JSON or a credential would be.
// The two before them may be a tag and a length.
func (f *Frame) HeaderIsText() bool {
	if f.Scope <= MaxSmallNumber || f.Channel <= MaxSmallNumber {
		return false
	}
	var fields [8]byte
	binary.BigEndian.PutUint32(fields[:], f.Scope)
	binary.BigEndian.PutUint32(fields[4:], f.Channel)
	return isTextAfterFirst(fields[:])
}

// ScopeIsText reports whether a header with this scope could be one for which HeaderIsText holds. An answer repeats
// the scope alone.
func (f *Frame) ScopeIsText() bool {
	var field [4]byte
	binary.BigEndian.PutUint32(field[:], f.Scope)
	return isTextAfterFirst(field[:])
}

// ChannelIsText reports whether the four bytes of the channel are text.
func (f *Frame) ChannelIsText() bool {
	var field [4]byte
	binary.BigEndian.PutUint32(field[:], f.Channel)
	return IsText(field[:])
}

// isTextAfterFirst allows for a first byte that starts a character of several.
func isTextAfterFirst(data []byte) bool { return IsText(data[1:]) || IsText(data) }

// IsText reports whether data is UTF-8, perhaps cut at the end, with no control character other than JSON's white space.
func IsText(data []byte) bool {
	for utf8.FullRune(data) {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' {
			return false
		}
		data = data[size:]
	}
	return true
}
