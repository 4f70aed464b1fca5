package offset

import (
	"cmp"
	"slices"
	"time"
)

const (
	// jitter is how far the times at the end of one rotated file may run past those at the start of the next.
	jitter = 100 * time.Millisecond
	// maxResent is how many exchanges two rotated files may share, through retransmissions across the cut.
	maxResent = 4
)

// Extent is where a file begins and ends, in time and in its TCP streams.
type Extent struct {
	source       int
	name         string
	first, last  int64
	started      bool
	heads, tails []uint32 // sequence numbers at which a stream begins in midflow, and at which one breaks off
}

func (e *Extent) cover(at int64) {
	if !e.started {
		e.first, e.last, e.started = at, at, true
	}
	e.first, e.last = min(e.first, at), max(e.last, at)
}

func (e *Extent) precedes(next *Extent) bool {
	return e.first <= next.first && e.last-int64(jitter) <= next.first
}

// Near reports whether two files could show the same moment, on clocks that are within the Limit.
func (e *Extent) Near(other *Extent) bool {
	return e.started && other.started && time.Duration(max(e.first, other.first)-min(e.last, other.last)) <= Limit
}

// sequel is a file that takes up streams exactly where an earlier one leaves them.
type sequel struct {
	before, after *Extent
	streams, stem int
}

// Rotated returns clocks in which the files that one host wrote one after another share a group. The extents are by
// source, and the survey holds those files' segments.
func Rotated(extents []Extent, survey *Survey) Clocks {
	shared := map[pair]int{}
	survey.matches(func(a, b *sighting) { shared[pairOf(int(a.source), int(b.source))]++ })
	concurrent := func(a, b int) bool {
		return shared[pairOf(a, b)] > maxResent || !extents[a].precedes(&extents[b]) && !extents[b].precedes(&extents[a])
	}
	clocks := Unrelated(len(extents))
	members := clocks.Groups()
	for _, s := range sequels(extents) {
		groups := pairOf(clocks[s.before.source].Group, clocks[s.after.source].Group)
		kept, joining := members[groups[0]], members[groups[1]]
		outweighed := shared[pairOf(s.before.source, s.after.source)] >= s.streams
		if groups[0] == groups[1] || outweighed || slices.ContainsFunc(kept, func(a int) bool {
			return slices.ContainsFunc(joining, func(b int) bool { return concurrent(a, b) })
		}) {
			continue
		}
		for _, source := range joining {
			clocks[source].Group = groups[0]
		}
		members[groups[0]], members[groups[1]] = append(kept, joining...), nil
	}
	return clocks
}

func pairOf(a, b int) pair { return pair{min(a, b), max(a, b)} }

// sequels lists the likeliest first. Two hosts may both cut a socket while it is quiet, and then only names tell whose
// file goes on from which.
func sequels(extents []Extent) []sequel {
	endingAt := map[uint32][]int{}
	for i := range extents {
		for _, tail := range extents[i].tails {
			endingAt[tail] = append(endingAt[tail], i)
		}
	}
	var found []sequel
	for i := range extents {
		after := &extents[i]
		streams := map[int]int{}
		for _, head := range after.heads {
			for _, source := range endingAt[head] {
				streams[source]++
			}
		}
		for source, n := range streams {
			if before := &extents[source]; source != i && before.precedes(after) {
				found = append(found, sequel{before, after, n, commonPrefix(before.name, after.name)})
			}
		}
	}
	slices.SortFunc(found, func(a, b sequel) int {
		return cmp.Or(cmp.Compare(b.stem, a.stem), cmp.Compare(b.streams, a.streams),
			cmp.Compare(a.after.first-a.before.last, b.after.first-b.before.last),
			cmp.Compare(a.before.source, b.before.source), cmp.Compare(a.after.source, b.after.source))
	})
	return found
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
