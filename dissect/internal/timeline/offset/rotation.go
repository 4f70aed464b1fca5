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
	// maxEnding bounds the files that are remembered to break off at one sequence number.
	maxEnding = 16
	// shortPause between two files of one host is taken for a cut, however busy they are.
	shortPause = int64(time.Second)
	// numberedPause may lie between two of at least minNumbered files whose numbers follow each other.
	numberedPause, minNumbered = int64(time.Minute), 3
)

// sequel is a file that may go on from an earlier one.
type sequel struct {
	before, after *Extent
	streams       int  // that it takes up exactly where the other leaves them
	adjacent      bool // their names come one after the other
	prefix        int  // the length that their names have in common
}

// rotation gathers files into series, each of which one host wrote one after another.
type rotation struct {
	clocks    Clocks      // each Offset carries on the steps of the clock in earlier files
	series    [][]*Extent // by group, in order of time
	shared    map[pair]int
	sharers   map[int][]int // by source, those that share exchanges with it
	streams   map[pair]int  // by the earlier source and the later
	numbered  map[pair]bool // the same, for neighbours in a run of numbered files
	exchanges int           // in shared
}

// severalHosts reports whether the files share more than retransmissions across one cut explain.
func (r *rotation) severalHosts() bool { return r.exchanges > maxResent }

// Rotated returns clocks in which the files that one host wrote one after another share a group. The extents are by
// source, and the survey holds those files' segments.
//
// It also returns, by source, the first of the files that lead up to it with no time left out.
func Rotated(extents []Extent, survey *Survey) (clocks Clocks, recordings []int) {
	r := rotation{clocks: Unrelated(len(extents)), shared: map[pair]int{}, sharers: map[int][]int{}, streams: resumedStreams(extents)}
	survey.matches(func(a, b *observation) {
		x, y := int(a.source), int(b.source)
		r.exchanges++
		if r.shared[pairOf(x, y)]++; r.shared[pairOf(x, y)] == 1 {
			r.sharers[x], r.sharers[y] = append(r.sharers[x], y), append(r.sharers[y], x)
		}
	})
	for i := range extents {
		r.series = append(r.series, []*Extent{&extents[i]})
	}
	for _, s := range r.sequels(extents) {
		r.join(s)
	}
	recordings = make([]int, len(extents))
	for _, series := range r.series {
		if series != nil {
			r.conclude(series, recordings)
		}
	}
	return r.clocks, recordings
}

func pairOf(a, b int) pair { return pair{min(a, b), max(a, b)} }

// resumedStreams counts the streams that one file takes up exactly where another leaves them.
func resumedStreams(extents []Extent) map[pair]int {
	endingAt := map[uint32][]int{}
	for i := range extents {
		for _, tail := range extents[i].tails {
			if known := endingAt[tail.end]; len(known) < maxEnding && !slices.Contains(known, i) {
				endingAt[tail.end] = append(endingAt[tail.end], i)
			}
		}
	}
	streams := map[pair]int{}
	for i := range extents {
		starts := map[uint32]bool{} // NAT shows one stream in several flows.
		for _, head := range extents[i].heads {
			starts[head.start] = true
		}
		for start := range starts {
			for _, source := range endingAt[start] {
				if source != i {
					streams[pair{source, i}]++
				}
			}
		}
	}
	return streams
}

// sequels lists the likeliest first. Two hosts may both cut a socket while it is quiet, and then only names tell whose
// file goes on from which.
func (r *rotation) sequels(extents []Extent) []sequel {
	var named []*Extent
	for i := range extents {
		if extents[i].started {
			named = append(named, &extents[i])
		}
	}
	slices.SortStableFunc(named, func(a, b *Extent) int { return byName(a.name, b.name) })
	r.findNumbered(named)
	var found []sequel
	consider := func(before, after *Extent, adjacent bool) {
		sources := pair{before.source, after.source}
		if streams := r.streams[sources]; r.numbered[sources] || r.goesOn(before, after, adjacent) {
			found = append(found, sequel{before, after, streams, adjacent, commonPrefix(before.name, after.name)})
		}
	}
	for i := 1; i < len(named); i++ {
		if stem(named[i-1].name) == stem(named[i].name) {
			consider(named[i-1], named[i], true)
		}
	}
	for sources := range r.streams {
		consider(&extents[sources[0]], &extents[sources[1]], false)
	}
	rank := map[bool]int{true: -1}
	slices.SortFunc(found, func(a, b sequel) int {
		return cmp.Or(rank[a.adjacent]-rank[b.adjacent], cmp.Compare(b.prefix, a.prefix), cmp.Compare(b.streams, a.streams),
			cmp.Compare(a.before.pause(a.after), b.before.pause(b.after)),
			cmp.Compare(a.before.source, b.before.source), cmp.Compare(a.after.source, b.after.source))
	})
	return found
}

// goesOn weighs the streams that a file resumes against the traffic that it repeats, as another host's file would.
func (r *rotation) goesOn(before, after *Extent, adjacent bool) bool {
	streams := r.streams[pair{before.source, after.source}]
	repeated := max(r.shared[pairOf(before.source, after.source)], before.repeats(after))
	switch {
	case !before.precedes(after):
		return false
	case repeated > 0:
		return streams > repeated
	case !pausesAsUsual(before, after):
		return streams > 1 || streams == 1 && adjacent // Where packets were lost, one stream may resume by chance.
	}
	// Sockets may be too short to cross a cut. The same hosts must then talk on both sides of it.
	return streams > 0 || adjacent && before.hosts.mayMatch(&after.hosts)
}

// findNumbered looks among files, in order of their names, for runs whose numbers and times follow each other.
func (r *rotation) findNumbered(named []*Extent) {
	follows := func(a, b *Extent) bool {
		// Among several hosts' files, the next number may be the next host's first.
		if r.severalHosts() && !a.hosts.mayMatch(&b.hosts) && (a.pause(b) < 0 || a.pause(b) > int64(jitter)) {
			return false
		}
		resent := max(1, r.streams[pair{a.source, b.source}]) // A stream that is sent again across the cut does not resume.
		return consecutive(a.name, b.name) && a.precedes(b) && a.pause(b) <= numberedPause && r.shared[pairOf(a.source, b.source)] <= resent
	}
	r.numbered = map[pair]bool{}
	for start, end := 0, 1; start < len(named); start, end = end, end+1 {
		for end < len(named) && follows(named[end-1], named[end]) {
			end++
		}
		run := r.ofOneHost(named[start:end])
		for i := 1; i < len(run) && len(run) >= minNumbered; i++ {
			r.numbered[pair{run[i-1].source, run[i].source}] = true
		}
	}
}

// ofOneHost returns the files of a run that one host wrote, or nil. No two of them saw the same traffic, and most have a
// pair of hosts that another has too. One at either end that has none may be the next host's.
func (r *rotation) ofOneHost(run []*Extent) []*Extent {
	members, filesWith := map[int]bool{}, map[uint64]int{}
	for _, e := range run {
		members[e.source] = true
		for _, hash := range e.hosts.list() {
			filesWith[hash]++
		}
	}
	alike, first, last := 0, 0, 0
	for i, e := range run {
		if slices.ContainsFunc(r.sharers[e.source], func(other int) bool { return members[other] && r.shared[pairOf(e.source, other)] > maxResent }) {
			return nil
		}
		if slices.ContainsFunc(e.hosts.list(), func(hash uint64) bool { return filesWith[hash] > 1 }) {
			if alike, last = alike+1, i; alike == 1 {
				first = i
			}
		}
	}
	if 3*alike <= 2*len(run) {
		return nil
	}
	// A file with no TCP at all says nothing of whose it is.
	for first > 0 && len(run[first-1].hosts.list()) == 0 {
		first--
	}
	for last+1 < len(run) && len(run[last+1].hosts.list()) == 0 {
		last++
	}
	return run[first : last+1]
}

// pausesAsUsual reports whether the time between two files is like the silences within them.
func pausesAsUsual(before, after *Extent) bool {
	return before.pause(after) <= max(int64(jitter), 2*before.silence, 2*after.silence)
}

// span returns a file's first and last moment on the clock of its series.
func (r *rotation) span(e *Extent) (first, last int64) {
	offset := int64(r.clocks[e.source].Offset)
	return e.first + offset, e.last + offset
}

// join makes one series of those of two files, unless they have files of the same time or the same traffic. It moves
// the shorter.
func (r *rotation) join(s sequel) {
	before, after := s.before, s.after
	kept, moved := r.clocks[before.source].Group, r.clocks[after.source].Group
	shift := r.clocks[before.source].Offset + before.step - r.clocks[after.source].Offset
	if len(r.series[kept]) < len(r.series[moved]) {
		kept, moved, shift = moved, kept, -shift
	}
	resent := maxResent
	if r.severalHosts() && !s.adjacent || !pausesAsUsual(before, after) && before.pause(after) > numberedPause {
		resent = 0 // Two hosts may cut a socket at one place, and the pause is then their offset.
	}
	if kept == moved || r.sharedBy(moved, kept) > resent || slices.ContainsFunc(r.series[moved], func(e *Extent) bool { return !r.fits(e, shift, kept) }) {
		return
	}
	for _, e := range r.series[moved] {
		r.series[kept] = slices.Insert(r.series[kept], r.place(e, shift, kept), e)
		r.clocks[e.source] = Clock{Group: kept, Offset: r.clocks[e.source].Offset + shift}
	}
	r.series[moved] = nil
}

// place returns where a file belongs in a series, once it is shifted.
func (r *rotation) place(e *Extent, shift time.Duration, group int) int {
	first, last := r.span(e)
	i, _ := slices.BinarySearchFunc(r.series[group], e, func(other, _ *Extent) int {
		otherFirst, otherLast := r.span(other)
		return cmp.Or(cmp.Compare(otherFirst, first+int64(shift)), cmp.Compare(otherLast, last+int64(shift)))
	})
	return i
}

func (r *rotation) fits(e *Extent, shift time.Duration, group int) bool {
	series, i := r.series[group], r.place(e, shift, group)
	first, last := r.span(e)
	if i > 0 {
		if _, end := r.span(series[i-1]); end-int64(jitter) > first+int64(shift) {
			return false
		}
	}
	if i < len(series) {
		if start, _ := r.span(series[i]); last+int64(shift-jitter) > start {
			return false
		}
	}
	return true
}

// sharedBy counts the exchanges that two series both have. Any two of their files may be too small to share many.
func (r *rotation) sharedBy(group, other int) (exchanges int) {
	for _, e := range r.series[group] {
		for _, source := range r.sharers[e.source] {
			if r.clocks[source].Group == other {
				exchanges += r.shared[pairOf(e.source, source)]
			}
		}
	}
	return exchanges
}

// conclude names a series after its lowest source, puts it on the clock of its earliest file, and finds its recordings.
func (r *rotation) conclude(series []*Extent, recordings []int) {
	lowest := slices.MinFunc(series, func(a, b *Extent) int { return a.source - b.source }).source
	origin := r.clocks[series[0].source].Offset
	for i, e := range series {
		r.clocks[e.source] = Clock{Group: lowest, Offset: r.clocks[e.source].Offset - origin}
		recordings[e.source] = e.source
		if i > 0 && r.leavesNothingOut(series[i-1], e, len(series)) {
			recordings[e.source] = recordings[series[i-1].source]
		}
	}
}

// leavesNothingOut tells a cut from the time between two captures, over which an idle socket also resumes exactly.
func (r *rotation) leavesNothingOut(before, after *Extent, files int) bool {
	if before.pause(after) <= shortPause || pausesAsUsual(before, after) || r.numbered[pair{before.source, after.source}] {
		return true
	}
	likeRotation := files >= minNumbered || before.pause(after) <= max(before.last-before.first, after.last-after.first)
	return likeRotation && r.streams[pair{before.source, after.source}] > 0 && consecutive(before.name, after.name)
}
