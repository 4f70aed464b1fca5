package savefile

import (
	"sort"
	"sync"
)

// maxStretches bounds the index. Files that have been removed stay in it, since a copy may have been taken.
const maxStretches = 1 << 14

// stretch is a run of packets that follow one another both in the input and in one saved file.
type stretch struct {
	first, count uint64 // in the input
	name         string
	firstInFile  uint64
}

func (s stretch) continuedBy(next stretch) bool {
	return s.first+s.count == next.first && s.firstInFile+s.count == next.firstInFile && s.name == next.name
}

// index remembers where packets were saved. A packet is found only once it is known to be on disk.
type index struct {
	unflushed []stretch

	mu      sync.Mutex
	flushed []stretch
}

func extend(stretches []stretch, next stretch) []stretch {
	if last := len(stretches) - 1; last >= 0 && stretches[last].continuedBy(next) {
		stretches[last].count += next.count
		return stretches
	}
	return append(stretches, next)
}

func (x *index) add(packet uint64, name string, inFile uint64) {
	x.unflushed = extend(x.unflushed, stretch{packet, 1, name, inFile})
}

func (x *index) rollBack() { x.unflushed = x.unflushed[:0] }

func (x *index) commit() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, s := range x.unflushed {
		x.flushed = extend(x.flushed, s)
	}
	x.flushed, x.unflushed = x.flushed[max(0, len(x.flushed)-maxStretches):], x.unflushed[:0]
}

func (x *index) find(packet uint64) (name string, inFile uint64, found bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	i := sort.Search(len(x.flushed), func(i int) bool { return x.flushed[i].first+x.flushed[i].count > packet })
	if i == len(x.flushed) || packet < x.flushed[i].first {
		return "", 0, false
	}
	s := x.flushed[i]
	return s.name, s.firstInFile + packet - s.first, true
}
