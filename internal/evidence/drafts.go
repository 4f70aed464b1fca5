package evidence

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// openingPackets are kept of every socket, since they have its upgrade, its credential and any accept request.
const openingPackets = 24

// draft is one choice of what a file holds.
type draft struct {
	sockets map[uint64]bool
	windows []window // in order and apart; nil for the whole capture
	// shifted moves each input's times onto the first's clock. A file has only one, and two can hide a relay's faults.
	shifted bool
}

// window is a stretch of the corrected timeline, with both its ends.
type window struct{ from, until int64 }

// nowhere is the window that any time widens.
var nowhere = window{math.MaxInt64, math.MinInt64}

func (d *draft) duration() (total int64) {
	for _, w := range d.windows {
		total += w.until - w.from
	}
	return total
}

// overlaps takes windows that are in order and apart, or nil for the whole capture.
func overlaps(windows []window, span window) bool {
	i, _ := slices.BinarySearchFunc(windows, span.from, func(w window, time int64) int { return cmp.Compare(w.until, time) })
	return windows == nil || i < len(windows) && windows[i].from <= span.until
}

func (d *draft) until() int64 {
	if d.windows == nil {
		return math.MaxInt64
	}
	return d.windows[len(d.windows)-1].until
}

// drafts returns the choices, the smallest first.
func (i *Incident) drafts() []draft {
	const near, nearby, far = 5 * time.Millisecond, 100 * time.Millisecond, 2 * time.Second
	var drafts []draft
	if i.options.Listing == SomeScopes {
		for _, windows := range [][]window{i.aroundMoments(near), i.aroundStories(near), i.aroundStories(nearby), i.aroundStories(far)} {
			drafts = append(drafts, draft{sockets: i.sockets, windows: windows})
		}
		// Compression and TLS may need every byte that went before.
		drafts = append(drafts, draft{sockets: i.sockets, windows: []window{{i.span.from, drafts[1].until()}}})
		slices.SortStableFunc(drafts, func(a, b draft) int { return cmp.Compare(a.duration(), b.duration()) })
		drafts = append(drafts, draft{sockets: i.socketsDuring(i.aroundStories(nearby)), windows: i.aroundStories(nearby)})
	}
	drafts = append(drafts, draft{sockets: i.sockets})
	for _, windows := range [][]window{i.aroundMoments(nearby), i.aroundStories(nearby), i.aroundStories(far), nil} {
		drafts = append(drafts, draft{sockets: i.socketsDuring(windows)})
	}
	drafts = slices.CompactFunc(drafts, func(a, b draft) bool { return maps.Equal(a.sockets, b.sockets) && slices.Equal(a.windows, b.windows) })
	if !slices.ContainsFunc(i.offsets, func(offset time.Duration) bool { return offset != 0 }) {
		return drafts
	}
	var both []draft
	for _, d := range drafts {
		both = append(both, d, draft{d.sockets, d.windows, true})
	}
	return both
}

// socketsDuring adds those that can bear on a finding: other tunnels that a frame may have taken, and other waits and
// dials that a problem counts.
func (i *Incident) socketsDuring(windows []window) map[uint64]bool {
	sockets := maps.Clone(i.sockets)
	for socket, facts := range i.archive.sockets() {
		if (facts.diverge || i.charges.listeners[facts.dialled]) && overlaps(windows, facts.span) {
			sockets[socket] = true
		}
	}
	return sockets
}

func (i *Incident) aroundMoments(margin time.Duration) []window {
	var windows []window
	for _, story := range i.charges.stories {
		for _, m := range story {
			windows = append(windows, window{i.corrected(m), i.corrected(m)})
		}
	}
	return widen(windows, margin)
}

func (i *Incident) aroundStories(margin time.Duration) []window {
	var windows []window
	for _, story := range i.charges.stories {
		w := nowhere
		for _, m := range story {
			w = window{min(w.from, i.corrected(m)), max(w.until, i.corrected(m))}
		}
		windows = append(windows, w)
	}
	return widen(windows, margin)
}

// widen adds a margin to each window, and joins those that then overlap.
func widen(windows []window, margin time.Duration) []window {
	slices.SortFunc(windows, func(a, b window) int { return cmp.Compare(a.from, b.from) })
	var joined []window
	for _, w := range windows {
		w = window{w.from - int64(margin), w.until + int64(margin)}
		if last := len(joined) - 1; last >= 0 && w.from <= joined[last].until {
			joined[last].until = max(joined[last].until, w.until)
		} else {
			joined = append(joined, w)
		}
	}
	return joined
}

// offset returns what has to be added to an input's times to put them on the timeline.
func (i *Incident) offset(input int) int64 {
	if input < 0 || input >= len(i.offsets) {
		return 0
	}
	return int64(i.offsets[input])
}

func (i *Incident) corrected(m moment) int64 {
	return int64(m.time) + i.offset(slices.Index(i.options.Dissect.Inputs, m.input))
}
