package evidence

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"dvsniff/reassembly"
)

// openingPackets are kept of every socket, since they have its upgrade, its credential and any accept request.
const openingPackets = 24

// selection is one choice of what a file holds.
type selection struct {
	archive archive
	sockets map[uint64]bool
	windows []window // in order and apart; nil for the whole capture
	// shifted gives the packets their corrected times. Two clocks in one file can hide a relay's faults, and a step of the
	// clock may not show in the packets that are kept.
	shifted bool
}

// window is a stretch of the corrected timeline, with both its ends.
type window struct{ from, until int64 }

// nowhere is the window that any time widens.
var nowhere = window{math.MaxInt64, math.MinInt64}

func duration(windows []window) (total int64) {
	for _, w := range windows {
		total += w.until - w.from
	}
	return total
}

// overlaps takes windows that are in order and apart, or nil for the whole capture.
func overlaps(windows []window, span window) bool {
	i, _ := slices.BinarySearchFunc(windows, span.from, func(w window, time int64) int { return cmp.Compare(w.until, time) })
	return windows == nil || i < len(windows) && windows[i].from <= span.until
}

func (d *selection) until() int64 {
	if d.windows == nil {
		return math.MaxInt64
	}
	return d.windows[len(d.windows)-1].until
}

// selections gives the choices, the smallest first.
func (i *Incident) selections(yield func(*selection) bool) {
	twoClocks := i.times.Correction != nil
	for _, from := range i.archives {
		var last selection
		for sockets, windows := range i.extents(from) {
			if maps.Equal(sockets, last.sockets) && slices.Equal(windows, last.windows) {
				continue
			}
			last = selection{archive: from, sockets: sockets, windows: windows}
			if !yield(new(last)) || twoClocks && !yield(&selection{from, sockets, windows, true}) {
				return
			}
		}
	}
}

// extents gives sockets, each time with the windows to take of them.
func (i *Incident) extents(from archive) iter.Seq2[map[uint64]bool, []window] {
	const near, nearby, far = 5 * time.Millisecond, 100 * time.Millisecond, 2 * time.Second
	return func(yield func(map[uint64]bool, []window) bool) {
		if spans := i.aroundTargets(near); i.options.Listing == SomeScopes && spans != nil {
			// Compression and TLS may need every byte that went before.
			sinceStart := []window{{i.span.from, spans[len(spans)-1].until}}
			parts := [][]window{i.aroundTimestamps(near), spans, i.aroundTargets(nearby), i.aroundTargets(far), sinceStart}
			slices.SortStableFunc(parts, func(a, b []window) int { return cmp.Compare(duration(a), duration(b)) })
			for _, windows := range parts {
				if !yield(i.sockets, windows) {
					return
				}
			}
			if !yield(i.socketsDuring(from, i.aroundTargets(nearby)), i.aroundTargets(nearby)) {
				return
			}
		}
		if !yield(i.sockets, nil) {
			return
		}
		for _, windows := range [][]window{i.aroundTimestamps(nearby), i.aroundTargets(nearby), i.aroundTargets(far), nil} {
			if !yield(i.socketsDuring(from, windows), nil) {
				return
			}
		}
	}
}

// socketsDuring adds those that can bear on a finding: other tunnels that a frame may have taken, and other waits and
// dials that a problem counts.
func (i *Incident) socketsDuring(from archive, windows []window) map[uint64]bool {
	sockets := maps.Clone(i.sockets)
	for socket, a := range from.sockets() {
		if len(sockets) >= maxSockets(i.memory) {
			break
		}
		if (a.diverge || i.targets.listeners[a.dialled.Get()]) && overlaps(windows, a.span) {
			sockets[socket] = true
		}
	}
	return sockets
}

func (i *Incident) aroundTimestamps(margin time.Duration) []window {
	windows := i.duringScopes()
	for _, times := range i.targets.timestamps {
		for _, m := range times {
			windows = append(windows, window{i.corrected(m), i.corrected(m)})
		}
	}
	return widen(windows, margin)
}

func (i *Incident) aroundTargets(margin time.Duration) []window {
	windows := i.duringScopes()
	for _, times := range i.targets.timestamps {
		w := nowhere
		for _, m := range times {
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

func (i *Incident) corrected(m timestamp) int64 {
	return int64(m.time) + i.times.correction(reassembly.Position{Input: i.inputs[m.input], Packet: m.packet})
}
