package stream

import (
	"time"

	"dvsniff/reassembly"
)

// rejectionWindow is how soon after the auth frame a silent close still looks like its rejection.
const rejectionWindow = 10 * time.Second

// deliberate reports whether a party closed or reset a socket. The end may be nil.
func deliberate(end *reassembly.End) bool {
	return end != nil && (end.Cause == reassembly.Closed || end.Cause == reassembly.Reset)
}

func (c *Conn) endedBy(side reassembly.Side) bool { return deliberate(c.End) && c.End.By == side }

// ProbablyRejected reports whether the listener ended the connection soon after the auth frame, and sent no frame.
func (c *Conn) ProbablyRejected() bool {
	greeting, listener := c.Recogniser.Greeting(c.Dialer()), c.Dialer().Peer()
	const tooBig = 1009
	if c.closing != nil && c.closing.Code == tooBig {
		return false
	}
	return greeting != nil && c.Traffic[listener].Frames == 0 && c.gapsOf(listener).count == 0 &&
		c.endedBy(listener) && c.SinceGreeting() < rejectionWindow
}

// SinceGreeting returns the time from the dialer's auth frame to the connection's end. It needs both.
func (c *Conn) SinceGreeting() time.Duration {
	return time.Duration(c.End.At.Time - c.Recogniser.Greeting(c.Dialer()).At.Time)
}

// Progress is what became of a later build's handshake.
type Progress uint8

// The kinds of Progress.
const (
	HandshakeStopped Progress = iota
	HandshakeCompleted
	HandshakeLost
	HandshakeRefused
)

// Handshake returns how far a later build's handshake got, its auth frames so far, and whose was to come next.
func (c *Conn) Handshake() (progress Progress, frames int, next reassembly.Side) {
	frames, complete := c.Recogniser.HandshakeFrames()
	next = c.Dialer().Peer()
	if frames == 2 {
		next = c.Dialer()
	}
	switch {
	case complete:
		progress = HandshakeCompleted
	case c.gapsOf(next).count > 0:
		progress = HandshakeLost
	case c.endedBy(next):
		progress = HandshakeRefused
	}
	return progress, frames, next
}
