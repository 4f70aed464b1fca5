package evidence

import (
	"cmp"
	"container/list"
	"iter"
	"maps"
	"slices"
	"time"

	"dvsniff/reassembly"
)

const (
	openingBytes = 32 << 10 // of each socket's first packets
	// recentBytes holds a frame of the largest usual size. Until a socket is known to be Diverge, it gets less.
	recentBytes        = 4 << 20
	unknownRecentBytes = 32 << 10
	ringCost           = 320 // of a ring without its packets
	// Open Diverge sockets cannot take one part in minorShare from the others.
	minorShare = 4
)

// keptPacket is a packet with its place in the timeline. It never changes, so an Incident may share it.
type keptPacket struct {
	*reassembly.Packet
	serial uint64
}

// ring holds one socket's opening and its recent packets.
type ring struct {
	facts
	id                      uint64
	opening, recent         []keptPacket
	openingSize, recentSize int
	queue                   *queue
	element                 *list.Element
	total                   int // packets that were ever added
}

func (r *ring) size() int { return ringCost + r.openingSize + r.recentSize + len(r.keylog) }

// after returns the packets that came after a serial.
func (r *ring) after(serial uint64) []keptPacket {
	tail := func(packets []keptPacket) []keptPacket {
		i, _ := slices.BinarySearchFunc(packets, serial+1, func(p keptPacket, serial uint64) int { return cmp.Compare(p.serial, serial) })
		return packets[i:]
	}
	return slices.Concat(tail(r.opening), tail(r.recent))
}

// queue has rings by their last use.
type queue struct {
	list.List
	size int
}

// held is what is set aside of a socket.
type held struct {
	facts
	packets []keptPacket
}

func (h *held) latest() uint64 {
	if len(h.packets) == 0 {
		return 0
	}
	return h.packets[len(h.packets)-1].serial
}

// rings is the store of each socket's opening and latest packets.
type rings struct {
	limits limits
	byID   map[uint64]*ring
	// open has the open Diverge sockets, and minor all others, which make room first.
	open, minor queue
	serial      uint64
	fragments   fragments

	preserved     map[uint64]*held
	preservedSize int
	// due has the sockets to preserve once the packet being analysed has been added.
	due map[uint64]bool
}

func newRings(limits limits) *rings {
	return &rings{limits: limits, byID: map[uint64]*ring{}, preserved: map[uint64]*held{}, due: map[uint64]bool{}}
}

func (s *rings) add(p *reassembly.Packet, placement reassembly.Placement, assembler *reassembly.Assembler) {
	earlier := s.fragments.place(p, placement, assembler)
	if placement.Conn != 0 {
		r := s.byID[placement.Conn]
		if r == nil {
			r = &ring{id: placement.Conn}
			s.byID[r.id] = r
			r.join(&s.minor)
		}
		if placement.Pinned && !r.diverge {
			r.leave()
			r.join(&s.open)
		}
		r.learn(p.At.Time, placement, new(assembler.Segment()))
		r.queue.MoveToBack(r.element)
		for _, packet := range append(earlier, clone(p)) {
			s.serial++
			r.push(keptPacket{packet, s.serial})
		}
	}
	if len(s.due) > 0 {
		s.setAsideDue()
	}
	for s.open.size+s.minor.size > s.limits.recent {
		s.shrink()
	}
}

func (r *ring) join(q *queue) {
	r.queue, r.element = q, q.PushBack(r)
	q.size += r.size()
}

func (r *ring) leave() {
	r.queue.Remove(r.element)
	r.queue.size -= r.size()
}

func (r *ring) push(p keptPacket) {
	r.total++
	r.queue.size += cost(p.Packet)
	if r.openingSize < openingBytes {
		r.opening, r.openingSize = append(r.opening, p), r.openingSize+cost(p.Packet)
		return
	}
	r.recent, r.recentSize = append(r.recent, p), r.recentSize+cost(p.Packet)
	if r.diverge {
		r.trim(recentBytes)
	} else {
		r.trim(unknownRecentBytes)
	}
}

func (r *ring) trim(limit int) {
	for r.recentSize > limit && len(r.recent) > 1 {
		freed := cost(r.recent[0].Packet)
		r.recent[0] = keptPacket{}
		r.recent, r.recentSize, r.queue.size = r.recent[1:], r.recentSize-freed, r.queue.size-freed
	}
}

// shrink frees memory from the socket that has been quiet longest: first its recent packets, and then the rest.
func (s *rings) shrink() {
	q := &s.open
	if s.minor.size > s.limits.recent/minorShare {
		q = &s.minor
	}
	r := q.Front().Value.(*ring)
	if r.recentSize > unknownRecentBytes && len(r.recent) > 1 {
		r.trim(r.recentSize / 2)
		r.recent = slices.Clone(r.recent)
		q.MoveToBack(r.element)
		return
	}
	r.leave()
	delete(s.byID, r.id)
}

func (s *rings) setSecrets(socket uint64, keylog []byte) {
	if r := s.byID[socket]; r != nil {
		r.queue.size += len(keylog) - len(r.keylog)
		r.keylog = keylog
	}
	if h := s.preserved[socket]; h != nil {
		h.keylog = keylog
	}
}

func (s *rings) ended(socket uint64, legs []uint64) {
	for _, leg := range append([]uint64{socket}, legs...) {
		if r := s.byID[leg]; r != nil {
			r.diverge, r.legs = true, legs
			r.leave()
			r.join(&s.minor)
		}
		// The end of a socket may explain its findings, and its ring is about to be dropped.
		if s.preserved[socket] != nil {
			s.preserve(leg)
		}
	}
}

func (s *rings) preserve(socket uint64) bool {
	if s.preservedSize >= s.limits.kept {
		return false
	}
	if socket != 0 {
		s.due[socket] = true
	}
	return true
}

func (s *rings) preserveShort(since int64) {
	const most = 64
	for _, q := range []*queue{&s.open, &s.minor} {
		for n, element := 0, q.Back(); n < most && element != nil; n, element = n+1, element.Prev() {
			if r := element.Value.(*ring); r.span.until >= since && (r.diverge || r.onlyDialled()) && len(r.recent) == 0 {
				s.preserve(r.id)
			}
		}
	}
}

func (s *rings) setAsideDue() {
	for socket := range s.due {
		s.preservedSize += ringCost
		if r := s.byID[socket]; r != nil {
			before := s.preserved[socket]
			now, fresh := r.onTopOf(before)
			s.preserved[socket] = now
			for _, p := range fresh {
				s.preservedSize += cost(p.Packet)
			}
		}
	}
	clear(s.due)
}

// onTopOf adds a ring's newer packets to those that were set aside before, if any, and also returns the newer ones.
func (r *ring) onTopOf(before *held) (*held, []keptPacket) {
	h := &held{facts: r.facts}
	if before != nil {
		h.packets = before.packets
		if h.keylog == nil {
			h.keylog = before.keylog
		}
	}
	fresh := r.after(h.latest())
	h.packets = append(h.packets, fresh...)
	h.excerpt = len(h.packets) != r.total
	return h, fresh
}

func (s *rings) archive() archive {
	all := snapshot{}
	for socket, h := range s.preserved {
		all[socket] = &held{facts: h.facts, packets: slices.Clip(h.packets)}
		all[socket].excerpt = h.excerpt || s.byID[socket] == nil
	}
	for socket, r := range s.byID {
		all[socket], _ = r.onTopOf(all[socket])
	}
	return all
}

// snapshot is the archive of rings.
type snapshot map[uint64]*held

func (s snapshot) whole() bool { return false }

func (s snapshot) sockets() iter.Seq2[uint64, activity] {
	return func(yield func(uint64, activity) bool) {
		for _, socket := range slices.Sorted(maps.Keys(s)) {
			if !yield(socket, s[socket].activity) {
				return
			}
		}
	}
}

func (s snapshot) factsOf(socket uint64) facts {
	if h := s[socket]; h != nil {
		return h.facts
	}
	return facts{excerpt: true}
}

func (s snapshot) each(sockets map[uint64]bool, _ []time.Duration, yield func(*reassembly.Packet, uint64) error) error {
	type owned struct {
		keptPacket
		socket uint64
	}
	var packets []owned
	for socket := range sockets {
		if h := s[socket]; h != nil {
			for _, p := range h.packets {
				packets = append(packets, owned{p, socket})
			}
		}
	}
	slices.SortFunc(packets, func(a, b owned) int { return cmp.Compare(a.serial, b.serial) })
	for _, p := range packets {
		if err := yield(p.Packet, p.socket); err != nil {
			return err
		}
	}
	return nil
}
