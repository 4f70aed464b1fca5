package scope

import (
	"dvsniff/codec"
	"dvsniff/dissect/internal/violation"
	"dvsniff/reassembly"
)

// Frame is a decoded frame, outer or inner, with what the capture knows about it. Payload may be only a prefix.
type Frame struct {
	codec.Frame
	At     reassembly.Position
	Size   int64  // of the whole frame
	Serial uint64 // how many frames its connection has had, this one included
	Sender codec.Role
	// Doubtful marks a frame that may be a look-alike inside another frame's payload.
	Doubtful bool
}

// Whole reports whether Payload is all there.
func (f *Frame) Whole() bool { return int64(len(f.Payload)) == f.Size-codec.HeaderSize }

// Violation returns one by this frame, for the caller to complete.
func (f *Frame) Violation(kind violation.Kind) *violation.Violation {
	return &violation.Violation{Kind: kind, Sender: f.Sender, Type: f.Type, Scope: f.Scope}
}

// Seen reports whether a position has been set. Packets are numbered from 1.
func Seen(at reassembly.Position) bool { return at.Packet != 0 }
