package diagnose

import (
	"math/bits"
	"net/netip"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/internal/budget"
)

const (
	// maxCells bounds memory, however many names a peer invents. The cell that has rested longest is forgotten.
	maxCells = 2048

	// shareWindow is the time over which a share of failures is taken.
	shareWindow = int64(5 * time.Minute)
	numBuckets  = 10
	bucketSpan  = shareWindow / numBuckets
)

var cellCost, sliceCost = 2 * budget.SizeOf[cell](), 2 * budget.SizeOf[slice]() // with their entries in a map

// Facet is a way to tell work apart. Facets add up to a set.
type Facet uint8

// The facets.
const (
	ByDaemon Facet = 1 << iota
	ByEndpoint
	ByCaller
	ByListener
)

// slicings are each facet alone, and then each two.
var slicings = [...]Facet{
	ByDaemon, ByEndpoint, ByCaller, ByListener,
	ByDaemon | ByEndpoint, ByDaemon | ByCaller, ByDaemon | ByListener, ByEndpoint | ByCaller, ByEndpoint | ByListener, ByCaller | ByListener,
}

// operation is an endpoint: its row, or else its tag. The zero value is a connect's.
type operation struct {
	row    *codec.Row
	tag    byte
	tagged bool
}

// workKey has the facets of some work. One that is not known is zero.
type workKey struct {
	daemon   *daemon
	host     netip.Addr // tells apart acceptors that have no daemon yet
	endpoint operation
	caller   netip.Addr
	listener netip.AddrPort
	kind     model.WorkKind
}

// only returns the key with some of its facets.
func (k workKey) only(facets Facet) workKey {
	part := workKey{kind: k.kind}
	if facets&ByDaemon != 0 {
		part.daemon, part.host = k.daemon, k.host
	}
	if facets&ByEndpoint != 0 {
		part.endpoint = k.endpoint
	}
	if facets&ByCaller != 0 {
		part.caller = k.caller
	}
	if facets&ByListener != 0 {
		part.listener = k.listener
	}
	return part
}

// knows reports whether the key has all of some facets.
func (k workKey) knows(facets Facet) bool {
	for rest := uint8(facets); rest != 0; rest &= rest - 1 {
		if k.only(1<<bits.TrailingZeros8(rest)) == (workKey{kind: k.kind}) {
			return false
		}
	}
	return true
}

// cell is the work that agrees in every facet.
type cell struct {
	workKey
	slices    [len(slicings)]*slice // nil where a facet is not known
	pace      *pace
	succeeded int64 // the latest time
	lately    uint8 // a bit for each of its latest results, set for a failure
	link      linked.Link[cell]

	// unposted counts work that did not fail and is not yet in the slices, all from the bucket of unpostedAt.
	unposted   uint32
	unpostedAt int64
	behind     linked.Link[cell]
}

// troubled reports whether the cell is failing or slow, or fails too often to be called fine.
func (c *cell) troubled() bool {
	return c.claimant() != nil || c.pace.slowed() || bits.OnesCount8(c.lately) > 1
}

// slice is the work that agrees in one facet or two. It counts only what no symptom has claimed.
type slice struct {
	key     workKey
	cells   int
	total   uint32 // wraps around
	run     int    // failures in a row
	runFrom int64
	buckets [numBuckets]bucket
	latest  int64 // the number of the latest bucket
	failing *failing
	pace    *pace
}

type bucket struct{ work, failures uint32 }

// bucketAt returns that of a time. One that is too old for the window gets a bucket that counts for nothing.
func (s *slice) bucketAt(time int64) *bucket {
	n := time / bucketSpan
	for next := max(s.latest, n-numBuckets) + 1; next <= n; next++ {
		s.buckets[next%numBuckets] = bucket{}
	}
	if s.latest = max(s.latest, n); n <= s.latest-numBuckets || n < 0 {
		return new(bucket)
	}
	return &s.buckets[n%numBuckets]
}

func (s *slice) window() (sum bucket) {
	for _, b := range s.buckets {
		sum.work, sum.failures = sum.work+b.work, sum.failures+b.failures
	}
	return sum
}

// sliceTable has the cells and slices of recent work.
type sliceTable struct {
	cells  map[workKey]*cell
	slices map[workKey]*slice
	byUse  linked.List[cell]
	behind linked.List[cell] // those with unposted work
}

// countUnclaimed takes work that did not fail. Only a failure reads the slices, so they are not told before that.
func (t *sliceTable) countUnclaimed(c *cell, ended int64) {
	if c.unposted > 0 && ended/bucketSpan != c.unpostedAt/bucketSpan {
		c.post()
	}
	if c.unposted++; c.unposted == 1 {
		c.unpostedAt = ended
		t.behind.Push(&c.behind, c)
	}
}

// postAll brings every slice up to date.
func (t *sliceTable) postAll() {
	for c := t.behind.First(); c != nil; c = t.behind.First() {
		c.post()
	}
}

// post takes a cell with unposted work.
func (c *cell) post() {
	for _, s := range &c.slices {
		if s != nil {
			s.total, s.run = s.total+c.unposted, 0
			s.bucketAt(c.unpostedAt).work += c.unposted
		}
	}
	c.unposted = 0
	c.behind.Leave()
}

// cellOf returns that of some work on a socket, given its end if it has one.
func (e *Engine) cellOf(w *model.Work, x *end, on *Socket) *cell {
	var k workKey
	k.kind, k.endpoint.row, k.caller, k.listener = w.Kind, w.Row, w.Conn.Client, w.Conn.Provider
	if w.Row == nil {
		k.endpoint.tag, k.endpoint.tagged = w.Tag.Byte, w.Tag.Known
	}
	if x != nil {
		if k.daemon = e.daemonOf(x); x.Side == model.Acceptor {
			if k.caller = x.Address; k.daemon == nil {
				k.host = x.Conn.Client
			}
		}
	} else if inRun(w) {
		k.daemon, k.caller = e.runner(w), w.End.Address
	}

	c := on.cell
	if c == nil || c.workKey != k || !c.link.Listed() {
		if c = e.cells[k]; c == nil {
			c = e.addCell(k)
		}
		on.cell = c
	}
	if e.byUse.Last() != c {
		c.link.Leave()
		e.byUse.Push(&c.link, c)
	}
	return c
}

func (e *Engine) addCell(k workKey) *cell {
	c := &cell{workKey: k}
	for i, facets := range slicings {
		if !k.knows(facets) {
			continue
		}
		s := e.slices[k.only(facets)]
		if s == nil {
			s = &slice{key: k.only(facets)}
			e.slices[s.key] = s
			e.memory.Add(sliceCost)
		}
		s.cells++
		c.slices[i] = s
	}
	e.cells[k] = c
	if e.memory.Add(cellCost); len(e.cells) > maxCells {
		e.dropCell(e.byUse.First())
	}
	return c
}

func (e *Engine) dropCell(c *cell) {
	if c.unposted > 0 {
		c.post()
	}
	c.link.Leave()
	delete(e.cells, c.workKey)
	e.memory.Add(-cellCost)
	for _, s := range &c.slices {
		if s == nil {
			continue
		}
		if s.cells--; s.cells == 0 {
			delete(e.slices, s.key)
			e.memory.Add(-sliceCost)
		}
	}
}

// claimant returns the symptom that has claimed the cell's work, or nil.
func (c *cell) claimant() *failing {
	for _, s := range &c.slices {
		if s != nil && s.failing != nil {
			if s.failing.goesOn() {
				return s.failing
			}
			s.failing = nil
		}
	}
	return nil
}

// shares counts the first few values of something. One that four in five have is nearly sure to be among them.
type shares[T comparable] struct {
	values [8]T
	counts [8]uint64
}

func (s *shares[T]) add(value T) {
	for i := range s.values {
		if s.counts[i] == 0 || s.values[i] == value {
			s.values[i] = value
			s.counts[i]++
			return
		}
	}
}

// most returns the commonest value, and its count.
func (s *shares[T]) most() (value T, count uint64) {
	for i, n := range s.counts {
		if n > count {
			value, count = s.values[i], n
		}
	}
	return value, count
}

// shared returns the value that four in five of so many have, or else zero.
func (s *shares[T]) shared(of uint64) (none T) {
	if value, count := s.most(); 5*count >= 4*of {
		return value
	}
	return none
}
