package scrub

import (
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"dvsniff/codec"
	"dvsniff/dissect"
)

// On a scope that is no connect and no accept, only a table of tags says what a payload holds. So this file keeps a
// part of one only if the report has shown that very part, in that place.

// part is a digest of a place and of what was shown there.
type part uint64

func partOf(fields ...any) part { return part(xxhash.Sum64(fmt.Appendln(nil, fields...))) }

func subjectPart(socket uint64, scope uint32, tag byte, subject string) part {
	return partOf("subject", socket, scope, tag, subject)
}

func halfPart(socket uint64, scope, channel, connectionID uint32) part {
	return partOf("half", socket, scope, channel, connectionID)
}

func innerPart(socket uint64, scope, channel uint32, innerType string, innerScope uint32) part {
	return partOf("inner", socket, scope, channel, innerType, innerScope)
}

func (s *shown) addPart(p part) { s.parts.Set(uint64(p), struct{}{}) }

func (s *shown) hasPart(p part) bool {
	_, found := s.parts.Get(uint64(p))
	return found
}

// runFrame notes a frame of a container's connection to its daemon.
func (s *shown) runFrame(f *dissect.Frame) {
	switch {
	case !f.InRun || f.Scope == nil || f.Channel == nil:
	case f.Inner != nil:
		s.addPart(innerPart(f.Connection, *f.Scope, *f.Channel, f.Inner.Type, f.Inner.Scope))
	case f.Type == codec.ChannelRequest.String():
		s.addPart(halfPart(f.Connection, *f.Scope, *f.Channel, *f.ConnectionID))
	}
}

// subject keeps the name of the volume or image in a request, which has a tag.
func (s *shown) subject(m *message, f codec.Frame) (standIn, bool) {
	tag := f.Payload[0]
	row := codec.RowOf(codec.ProviderProtocol, m.socket.diverge.layout, tag)
	subject := row.Subject(f.Payload[1:])
	if subject == "" || !s.hasPart(subjectPart(m.socket.id, f.Scope, tag, subject)) {
		return standIn{}, false
	}
	return standIn{row.AppendSubject([]byte{tag}, subject), padding}, true
}

// opensHalf reports whether a channel request is a tag and the id of a container's connection.
func (s *shown) opensHalf(m *message, f codec.Frame) bool {
	return len(f.Payload) == 5 && s.hasPart(halfPart(m.socket.id, f.Scope, f.Channel, binary.BigEndian.Uint32(f.Payload[1:])))
}

// carriesInner reports whether a channel response holds a frame of such a connection.
func (s *shown) carriesInner(m *message, f codec.Frame) bool {
	inner, err := codec.DecodeFrame(f.Payload)
	return err == nil && f.Type == codec.ChannelResponse && s.hasPart(innerPart(m.socket.id, f.Scope, f.Channel, inner.Type.String(), inner.Scope))
}
