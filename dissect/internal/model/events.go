package model

import (
	"dvsniff/codec"
	"dvsniff/reassembly"
)

// TunnelEvents tells a reader what has just been written to the model's accept scopes and tunnel ends.
type TunnelEvents interface {
	// AcceptScopeOpened comes at its first frame, and AcceptScopeNamed at the provider's answer.
	AcceptScopeOpened(s *AcceptScope)
	AcceptScopeNamed(s *AcceptScope)
	// AcceptScopeEnded comes after its tunnels have closed. Ended is zero if it was only lost from sight.
	AcceptScopeEnded(s *AcceptScope)

	EndOpened(e *TunnelEnd)
	// EndAnswered comes once, when Answer is set. An end that was joined late is Connected at no position.
	EndAnswered(e *TunnelEnd)
	// EndStreaming comes once, when the provider has opened a connect's frames channel.
	EndStreaming(e *TunnelEnd, at reassembly.Position)
	// EndEnding comes with each cause, of which Cause keeps the first. It comes before HungUp is set.
	EndEnding(e *TunnelEnd, cause Cause, at reassembly.Position)
	// EndClosed comes once, when Over is set.
	EndClosed(e *TunnelEnd)
}

// FrameEvents tells a reader about the frames in tunnels, between an end's EndOpened and its EndClosed.
type FrameEvents interface {
	// Relayed gives an inner frame, which is lent.
	Relayed(e *TunnelEnd, f *Frame)
	// Strayed is Relayed for a doubtful frame on no known tunnel, which a party of the socket sent.
	Strayed(by codec.Role, f *Frame)
	// FramesLost says that any number of a party's inner frames may have gone by unseen, though the socket lost nothing.
	FramesLost(e *TunnelEnd, sender codec.Role)
}

// SettledEvents tells a reader of the last moment at which an end has its Slot. That is after EndClosed.
type SettledEvents interface {
	EndSettled(e *TunnelEnd)
}

// WorkEvents tells a reader about calls and requests. A Work is lent from WorkAsked until WorkEnded.
type WorkEvents interface {
	WorkAsked(w *Work)
	// WorkAnswered comes at the first frame in reply, if there is one.
	WorkAnswered(w *Work)
	// WorkEnded comes once the result is final.
	WorkEnded(w *Work)
}

// Pairings is what the relay audit knows of the two ends of tunnels. An answer holds for the moment of the question.
type Pairings interface {
	// Peer returns the certain other end that carries an inner party's frames, or nil.
	Peer(e *TunnelEnd, sender codec.Role) *TunnelEnd
	// Undelivered returns where the oldest frame entered that went into the provider at an end and, though its way out is
	// in the capture, has not left. Losses on that other socket are the caller's to weigh.
	Undelivered(e *TunnelEnd) (entered reassembly.Position, ok bool)
	// Overtaken reports whether a frame that has entered at an end since a capture time was passed by a later one.
	Overtaken(e *TunnelEnd, since int64) bool
	// MayLackTail reports whether a frame has left the provider in an end's tunnel that would have had to enter after the
	// last packet of its other socket.
	MayLackTail(e *TunnelEnd) bool
	// MayBeMisrouted reports whether a connect fits no connection of its own daemon, or one that another daemon took.
	MayBeMisrouted(connect *TunnelEnd) bool
}
