package proxy

import (
	"cmp"

	"dvsniff/dissect/internal/timeline"
	"dvsniff/reassembly"
)

// opening is the HTTP upgrade. What was not captured is zero.
type opening struct {
	key, accept     uint64
	asked, answered reassembly.Position
}

func (o *opening) whole() bool { return o.asked.Packet != 0 && o.answered.Packet != 0 }

// contradicts reports whether two upgrades are known to differ.
func (o *opening) contradicts(other *opening) bool {
	differ := func(a, b uint64) bool { return a != 0 && b != 0 && a != b }
	return differ(o.key, other.key) || differ(o.accept, other.accept)
}

// matches reports whether two upgrades are known to be the same.
func (o *opening) matches(other *opening) bool {
	return !o.contradicts(other) && (o.key != 0 && o.key == other.key || o.accept != 0 && o.accept == other.accept)
}

// leadOver says how far one of two upgrades that match is in front of the other. Where both are whole, that needs no
// common clock: the one in front waits longer for its 101.
func (o *opening) leadOver(other *opening) int64 {
	var lead int64
	if o.asked.Packet != 0 && other.asked.Packet != 0 {
		lead += other.asked.Time - o.asked.Time
	}
	if o.answered.Packet != 0 && other.answered.Packet != 0 {
		lead += o.answered.Time - other.answered.Time
	}
	return cmp.Or(lead, 1)
}

// nests reports whether one upgrade could have been passed on within the other. Only one recording can rule that out.
func (o *opening) nests(other *opening, t *timeline.Timeline) bool {
	front, back := o, other
	if o.leadOver(other) < 0 {
		front, back = back, front
	}
	return !front.whole() || !back.whole() || !t.OneRecording(front.asked, back.asked) ||
		front.asked.Time <= back.asked.Time && back.answered.Time <= front.answered.Time
}
