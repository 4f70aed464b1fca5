package offset

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Extent is where a file begins and ends, in time and in its TCP streams.
type Extent struct {
	source      int
	name        string
	first, last int64
	started     bool
	silence     int64         // the longest between two packets
	step        time.Duration // what was added to its last times, and not to its first
	hosts       hostPairs
	heads       []stream // the first that begin in midflow
	tails       []stream // the last to carry bytes, in order of flow
}

// stream is the part of one direction of a socket that a file has.
type stream struct {
	flow       uint64 // a hash of its addresses and ports
	start, end uint32
	last       int64 // the time of its latest bytes
}

// repeats counts the streams that another file begins with bytes that this one has too.
func (e *Extent) repeats(next *Extent) (count int) {
	for _, head := range next.heads {
		i, found := slices.BinarySearchFunc(e.tails, head.flow, func(s stream, flow uint64) int { return cmp.Compare(s.flow, flow) })
		if found && int32(e.tails[i].end-head.start) > 0 {
			count++
		}
	}
	return count
}

// hostPairs has the hashes of the first pairs of hosts that talk in a file.
type hostPairs struct {
	hashes [8]uint64
	count  int
}

func (p *hostPairs) list() []uint64 { return p.hashes[:p.count] }

func (p *hostPairs) has(hash uint64) bool { return slices.Contains(p.list(), hash) }

func (p *hostPairs) add(hash uint64) {
	if p.count < len(p.hashes) && !p.has(hash) {
		p.hashes[p.count] = hash
		p.count++
	}
}

// mayMatch is true for a file without TCP too.
func (p *hostPairs) mayMatch(other *hostPairs) bool {
	return p.count == 0 || other.count == 0 || slices.ContainsFunc(p.list(), other.has)
}

func (e *Extent) cover(at int64) {
	if !e.started {
		e.first, e.last, e.started = at, at, true
	}
	e.silence = max(e.silence, at-e.last)
	e.first, e.last = min(e.first, at), max(e.last, at)
}

// Span returns the file's first and last moment, or zeros if it has no packet.
func (e *Extent) Span() (first, last int64) { return e.first, e.last }

// pause returns the time from one file's end to the start of another, as their one clock has it.
func (e *Extent) pause(next *Extent) int64 { return next.first + int64(e.step) - e.last }

func (e *Extent) precedes(next *Extent) bool {
	return e.first <= next.first+int64(e.step) && e.pause(next) >= -int64(jitter)
}

// WithNeighbours lists the groups that could show the same moment as another, on clocks that are within the Limit.
func (c Clocks) WithNeighbours(extents []Extent) [][]int {
	files := slices.DeleteFunc(slices.Clone(extents), func(e Extent) bool { return !e.started })
	near := make([]bool, len(c)) // by group
	// Each sweep finds the files that have a neighbour which starts no later. The second is over reversed time.
	for range 2 {
		slices.SortFunc(files, func(a, b Extent) int { return cmp.Compare(a.first, b.first) })
		latest, latestOfOthers, latestGroup := int64(math.MinInt64), int64(math.MinInt64), -1
		for i := range files {
			e := &files[i]
			group := c[e.source].Group
			if group == latestGroup {
				near[group] = near[group] || e.first-int64(Limit) <= latestOfOthers
			} else if e.first-int64(Limit) <= latest {
				near[group], near[latestGroup] = true, true
			}
			switch {
			case group == latestGroup:
				latest = max(latest, e.last)
			case e.last > latest:
				latest, latestOfOthers, latestGroup = e.last, latest, group
			default:
				latestOfOthers = max(latestOfOthers, e.last)
			}
			e.first, e.last = -e.last, -e.first
		}
	}
	return slices.DeleteFunc(c.Groups(), func(group []int) bool { return !near[group[0]] })
}
