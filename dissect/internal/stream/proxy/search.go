package proxy

import (
	"cmp"
	"time"

	"github.com/cespare/xxhash/v2"

	"dvsniff/dissect/internal/stream/websocket"
)

const (
	recentSlots = 2048
	// maxLag is how long a proxy may take to pass something on, when it is not held up.
	maxLag = time.Second
)

// sampled picks the later messages by which another leg is still sought. Both legs pick the same ones.
func sampled(mask uint32) bool { return mask%16 == 0 }

// digestOf covers what every leg knows of a message, whatever its owner has asked to see.
func digestOf(m *websocket.Message) uint64 {
	head := m.Head[:min(len(m.Head), websocket.PeekSize)]
	return xxhash.Sum64(head) ^ (uint64(m.Mask)<<32^uint64(m.Size))*0x9e3779b97f4a7c15
}

// recentDigest is a key or a message that a leg has lately carried.
type recentDigest struct {
	digest uint64
	time   int64
	leg    *Leg
}

// sweep lets go of the legs in one slot that closed too long ago to be paired. Each would keep its whole connection.
func (p *Pool) sweep() {
	p.swept = (p.swept + 1) % recentSlots
	for i := range p.recent[p.swept] {
		if s := &p.recent[p.swept][i]; s.leg != nil && s.leg.closed && p.Timeline.Passed(2*maxLag, s.leg.closedAt) {
			*s = recentDigest{}
		}
	}
}

// swap notes a digest, and returns another leg that has just carried the same, and when. A slot has room for two, so
// that the many clients of one listener, which often get the same bytes, do not push out their other legs.
func (p *Pool) swap(l *Leg, digest uint64, at int64) (*Leg, int64) {
	if p.recent == nil {
		p.recent = new([recentSlots][2]recentDigest)
	}
	p.sweep()
	slot := &p.recent[digest>>32%recentSlots]
	if latest := &slot[0]; latest.digest != digest || latest.leg == nil || latest.leg != l && !siblings(l, latest.leg) {
		slot[1] = *latest
	}
	slot[0] = recentDigest{digest, at, l}
	before := &slot[1]
	other := before.leg
	if before.digest != digest || other == nil || other == l || time.Duration(at-before.time).Abs() > maxLag ||
		other.closed && !other.Owner.Committed() {
		return nil, 0
	}
	return other, before.time
}

// seekByKey goes by both halves of the upgrade, since either leg may have lost one.
func (l *Leg) seekByKey() {
	o := l.opening
	for _, digest := range [...]uint64{o.Key, o.Accept} {
		if digest == 0 {
			continue
		}
		other, _ := l.pool.swap(l, digest, max(o.Asked.Time, o.Answered.Time))
		if other != nil && o.matches(other.opening) && o.nests(other.opening, l.pool.Timeline) {
			join(l, other, byKey, o.leadOver(other.opening))
		}
	}
}

func (l *Leg) seekByMessage(digest uint64, mark fingerprint, at int64) {
	other, before := l.pool.swap(l, digest, at)
	if other == nil || l.opening.contradicts(other.opening) {
		return
	}
	// The leg that had it first is nearer to its sender.
	lead := cmp.Or(at-before, 1)
	if mark.fromDialer() {
		lead = -lead
	}
	switch matches := l.opening.matches(other.opening); {
	case matches && l.opening.nests(other.opening, l.pool.Timeline):
		if mark.freshMask() {
			join(l, other, byMask, l.opening.leadOver(other.opening))
		}
	case matches && !adjoin(l, other): // Scripts use one key and one series of masks for every socket.
	case mark.freshMask():
		join(l, other, byMask, lead)
	case l.following == nil && !l.Owner.Committed():
		join(l, other, byPayload, lead)
	}
}

// adjoin reports whether the addresses show a proxy: the host that one leg reaches dials the other, or both are open
// at once on the same addresses and ports, as around a SYN proxy.
func adjoin(a, b *Leg) bool {
	return dialsOn(a, b) || dialsOn(b, a) || a.tcp.Endpoints == b.tcp.Endpoints && !a.closed && !b.closed
}

func dialsOn(front, back *Leg) bool {
	_, proxy := front.ends()
	dialer, listener := back.ends()
	return dialer.Addr() == proxy.Addr() && listener != proxy || dialer.Addr().IsLoopback() && listener.Port() != proxy.Port()
}

// siblings reports whether two sockets are different clients of one listener, which no proxy stands between.
func siblings(a, b *Leg) bool {
	x, y := &a.tcp.Endpoints, &b.tcp.Endpoints
	return x[a.dialer.Peer()] == y[b.dialer.Peer()] && x[a.dialer] != y[b.dialer]
}

// join makes one of two legs follow the other, or follow the leg that the other follows. Lead is how far a is in front
// of b.
func join(a, b *Leg, by clue, lead int64) {
	together := a.root() == b.root() && a.following.byKey() && b.following.byKey()
	if together || siblings(a, b) || a.root() == b || b.root() == a {
		return
	}
	lead += b.leadIf(by) - a.leadIf(by)
	a, b = a.representative(by), b.representative(by)
	if rank := cmp.Or(cmp.Compare(a.claim(), b.claim()), cmp.Compare(a.committed(), b.committed()), cmp.Compare(0, lead)); rank > 0 && by != byPayload {
		a, b, lead = b, a, -lead
	}
	if a == b || a.root() == b || a.followers != nil || siblings(a, b) || a.closed {
		return
	}
	for _, l := range [...]*Leg{a, b} {
		if l.following != nil {
			l.following.detach()
		}
	}
	b.resume()
	newPair(b, a, by, lead)
}

func (l *Leg) root() *Leg {
	if l.following == nil {
		return l
	}
	return l.following.legs[reader]
}

// yields reports whether the leg's present pair, if it has one, rests on less than this clue.
func (l *Leg) yields(by clue) bool {
	p := l.following
	return p == nil || p.state == suspected && p.masks == 0 && (by == byMask || by == byKey && p.clue == byPayload)
}

// representative returns the leg that is to be joined in this one's place.
func (l *Leg) representative(by clue) *Leg {
	if l.yields(by) {
		return l
	}
	return l.root()
}

// leadIf returns how far the leg is in front of its representative.
func (l *Leg) leadIf(by clue) int64 {
	if l.yields(by) {
		return 0
	}
	return l.lead()
}

// committed counts the messages that would be read twice if the leg had to follow another.
func (l *Leg) committed() int {
	if !l.Owner.Committed() {
		return 0
	}
	return l.messages
}

// claim ranks legs, and the highest is the one that is read. Between equals that is the one nearer the listener, which shows
// all that the provider sent and just what it got.
func (l *Leg) claim() int {
	switch {
	case l.followers != nil, l.closed:
		return 4
	case l.Owner.Committed():
		return 3
	case l.held != nil:
		return 0
	case l.lost == [2]bool{}:
		return 2
	}
	return 1
}
