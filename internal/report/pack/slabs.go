package pack

import "dvsniff/dissect"

// slabs has the room for unpacked records, and for what they point to.
type slabs struct {
	scopes        slab[dissect.Scope]
	connections   slab[dissect.Connection]
	tags          slab[uint8]
	sizes         slab[int64]
	problems      slab[int]
	millis        slab[dissect.Millis]
	connectSplits slab[dissect.ConnectSplit]
	calls         slab[dissect.Call]
	callSplits    slab[dissect.CallSplit]
	relays        slab[dissect.Relay]
	spreads       slab[dissect.Spread]
	healths       slab[dissect.TCPHealth]
}

func (s *slabs) rewind() {
	s.scopes.rewind()
	s.connections.rewind()
	s.tags.rewind()
	s.sizes.rewind()
	s.problems.rewind()
	s.millis.rewind()
	s.connectSplits.rewind()
	s.calls.rewind()
	s.callSplits.rewind()
	s.relays.rewind()
	s.spreads.rewind()
	s.healths.rewind()
}

const slabBlock = 256

// slab makes values many at a time. A report keeps them all for equally long.
type slab[T any] struct {
	blocks [][]T
	begun  int // of the blocks
	free   []T // in the last of those
}

// take returns n zero values, and never nil.
func (s *slab[T]) take(n int) []T {
	if n == 0 {
		return []T{}
	}
	s.ensure(n)
	taken := s.free[:n:n]
	s.free = s.free[n:]
	clear(taken)
	return taken
}

func (s *slab[T]) one() *T {
	if len(s.free) == 0 {
		s.ensure(1)
	}
	var zero T
	taken := &s.free[0]
	*taken, s.free = zero, s.free[1:]
	return taken
}

func (s *slab[T]) ensure(n int) {
	for ; len(s.free) < n; s.begun++ {
		if s.begun == len(s.blocks) {
			s.blocks = append(s.blocks, make([]T, max(n, slabBlock)))
		}
		s.free = s.blocks[s.begun]
	}
}

func (s *slab[T]) rewind() { s.begun, s.free = 0, nil }
