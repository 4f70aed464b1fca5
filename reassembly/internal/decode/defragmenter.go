package decode

import (
	"container/list"
	"time"
)

// Limits on unfinished datagrams. Past one, the oldest is given up. Finished datagrams, which are remembered in
// order to recognise late duplicates, have the same allowance again.
const (
	MaxFragmentedDatagrams = 4096
	MaxFragmentBytes       = 8 << 20
	FragmentTimeout        = 30 * time.Second // of capture time, from a datagram's first fragment
)

// defragmenter sorts fragments into datagrams. It stands in for gopacket's ip4defrag, which refuses a short last
// fragment, keeps the caller's bytes, and knows neither IPv6 nor overlays.
type defragmenter struct {
	unfinished, finished datagramTable
	unused               uint64 // fragments that are not part of a finished datagram
}

// add takes a fragment that came in the given packets, and returns the datagram that it completes, if any.
func (r *defragmenter) add(key datagramKey, f fragment, origins []Origin, now int64) *datagram {
	// A late duplicate would lie in wait for the next datagram with this id. It cannot be told from a new fragment
	// with the very same bytes, but dropping one of those makes a gap, which is safer than wrong data.
	if earlier := r.finished.find(key, now); earlier != nil && earlier.agrees(f) {
		return nil
	}
	g := r.unfinished.find(key, now)
	if g == nil || !g.agrees(f) { // what is held then belongs to an earlier use of the id
		g = &datagram{key: key, started: now}
	}
	g.add(f, origins)
	r.unused++
	if !g.isWhole() {
		r.unfinished.put(g, now)
		return nil
	}
	r.unused -= g.fragments
	r.unfinished.remove(key)
	r.finished.put(g, now)
	return g
}

// datagramTable holds datagrams within the limits, one to a key.
type datagramTable struct {
	entries map[datagramKey]tableEntry
	byAge   list.List // of *datagram, oldest first
	bytes   int
}

type tableEntry struct {
	*datagram
	place *list.Element
	bytes int // as counted in the table's total
}

func (t *datagramTable) find(key datagramKey, now int64) *datagram {
	if entry, ok := t.entries[key]; ok && !hasExpired(entry.datagram, now) {
		return entry.datagram
	}
	return nil
}

// put stores g, or notes its new size, and then enforces the limits.
func (t *datagramTable) put(g *datagram, now int64) {
	if t.entries == nil {
		t.entries = make(map[datagramKey]tableEntry)
	}
	entry := t.entries[g.key]
	if entry.datagram != g {
		t.remove(g.key)
		entry = tableEntry{datagram: g, place: t.byAge.PushBack(g)}
	}
	t.bytes += g.size() - entry.bytes
	entry.bytes = g.size()
	t.entries[g.key] = entry

	for t.byAge.Len() > 0 {
		oldest := t.byAge.Front().Value.(*datagram)
		if t.byAge.Len() <= MaxFragmentedDatagrams && t.bytes <= MaxFragmentBytes && !hasExpired(oldest, now) {
			break
		}
		t.remove(oldest.key)
	}
}

func (t *datagramTable) remove(key datagramKey) {
	if entry, ok := t.entries[key]; ok {
		t.byAge.Remove(entry.place)
		t.bytes -= entry.bytes
		delete(t.entries, key)
	}
}

// hasExpired looks both ways, because capture time can jump back.
func hasExpired(g *datagram, now int64) bool {
	return time.Duration(now-g.started).Abs() > FragmentTimeout
}
