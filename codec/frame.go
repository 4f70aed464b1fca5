// Package codec turns the bytes of the Diverge Provider Protocol 2.3.0 into values and back.
//
// It does no I/O and keeps no state. Decoded values share memory with the input, and no error quotes any of it.
package codec

import (
	"encoding/binary"
	"errors"
	"strconv"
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
