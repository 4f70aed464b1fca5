package proxy

import (
	"cmp"

	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/dissect/internal/timeline"
)

// opening is the HTTP upgrade. What was not captured is zero.
type opening websocket.Upgrade

var noOpening opening

func (o *opening) whole() bool { return o.Asked.Packet != 0 && o.Answered.Packet != 0 }

// contradicts reports whether two upgrades are known to differ.
func (o *opening) contradicts(other *opening) bool {
	differ := func(a, b uint64) bool { return a != 0 && b != 0 && a != b }
	return differ(o.Key, other.Key) || differ(o.Accept, other.Accept)
}

// matches reports whether two upgrades are known to be the same.
func (o *opening) matches(other *opening) bool {
	return !o.contradicts(other) && (o.Key != 0 && o.Key == other.Key || o.Accept != 0 && o.Accept == other.Accept)
}

// leadOver says how far one of two upgrades that match is in front of the other. Where both are whole, that needs no
// common clock: the one in front waits longer for its 101.
func (o *opening) leadOver(other *opening) int64 {
	var lead int64
	if o.Asked.Packet != 0 && other.Asked.Packet != 0 {
		lead += other.Asked.Time - o.Asked.Time
	}
	if o.Answered.Packet != 0 && other.Answered.Packet != 0 {
		lead += o.Answered.Time - other.Answered.Time
	}
	return cmp.Or(lead, 1)
}

// nests reports whether one upgrade could have been passed on within the other. Only one recording can rule that out.
func (o *opening) nests(other *opening, t *timeline.Timeline) bool {
	front, back := o, other
	if o.leadOver(other) < 0 {
		front, back = back, front
	}
	return !front.whole() || !back.whole() || !t.OneRecording(front.Asked, back.Asked) ||
		front.Asked.Time <= back.Asked.Time && back.Answered.Time <= front.Answered.Time
}
