package reassembly

import (
	"math/bits"
	"math/rand/v2"
)

const (
	maxListed    = 4 // connections under one key
	leastEntries = 64
)

// directory keeps the newest few connections under each key. It is a hash table with linear probing, since every
// connection comes and goes under several keys, and a map would take two look-ups each time.
//
// The entries of one key stay in the order in which they were added.
type directory struct {
	entries []directoryEntry // a power of two of them
	used    int
	seed    uint64 // peers choose the keys
}

type directoryEntry struct {
	key  indexKey // zero if the entry is vacant
	conn *connection
}

func newDirectory() directory {
	return directory{entries: make([]directoryEntry, leastEntries), seed: rand.Uint64()}
}

// home returns where the search for a key starts. It ends at a vacant entry.
func (d *directory) home(key indexKey) int {
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(uint64(key)^d.seed, golden)
	return d.wrap(int((high ^ low) * golden >> 32))
}

func (d *directory) wrap(i int) int { return i & (len(d.entries) - 1) }

// under returns the connections of a key, newest first, and then nils.
func (d *directory) under(key indexKey) (listed [maxListed]*connection) {
	for i := d.home(key); d.entries[i].key != 0; i = d.wrap(i + 1) {
		if e := d.entries[i]; e.key == key {
			listed = [...]*connection{e.conn, listed[0], listed[1], listed[2]}
		}
	}
	return listed
}

func (d *directory) add(key indexKey, c *connection) {
	if d.used > len(d.entries)/8*5 {
		d.grow()
	}
	i, oldest, listed := d.home(key), 0, 0
	for ; d.entries[i].key != 0; i = d.wrap(i + 1) {
		if d.entries[i].key == key {
			if listed++; listed == 1 {
				oldest = i
			}
		}
	}
	d.entries[i] = directoryEntry{key, c}
	d.used++
	if listed == maxListed {
		d.vacate(oldest)
	}
}

func (d *directory) remove(key indexKey, c *connection) {
	for i := d.home(key); d.entries[i].key != 0; i = d.wrap(i + 1) {
		if d.entries[i] == (directoryEntry{key, c}) {
			d.vacate(i)
			return
		}
	}
}

// vacate moves later entries back, wherever the hole would end the search for them too soon.
func (d *directory) vacate(hole int) {
	for i := d.wrap(hole + 1); d.entries[i].key != 0; i = d.wrap(i + 1) {
		if d.wrap(i-d.home(d.entries[i].key)) >= d.wrap(i-hole) {
			d.entries[hole], hole = d.entries[i], i
		}
	}
	d.entries[hole] = directoryEntry{}
	d.used--
}

func (d *directory) grow() {
	// Starting at a vacant entry keeps the order of those that wrap around.
	old, start := d.entries, 0
	for old[start].key != 0 {
		start++
	}
	d.entries, d.used = make([]directoryEntry, 2*len(old)), 0
	for _, part := range [...][]directoryEntry{old[start:], old[:start]} {
		for _, e := range part {
			if e.key != 0 {
				d.add(e.key, e.conn)
			}
		}
	}
}
