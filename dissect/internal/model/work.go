package model

import (
	"dvsniff/dissect/internal/scope"
	"dvsniff/reassembly"
)

// Work is a call in a tunnel, or a request to the server of a socket that is not a connect. A connect is its TunnelEnd.
type Work struct {
	Slot
	Conn   *Conn
	End    *TunnelEnd // nil for a request
	Number uint32     // its scope, on the socket or in the tunnel
	Tag    scope.Tag
	// Answered is the first frame in reply, or zero.
	Asked, Answered reassembly.Position
	// GivenUp says that a call is no longer followed, because of a limit or a loss.
	GivenUp bool
}
