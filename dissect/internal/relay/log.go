package relay

import (
	"math/bits"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/reassembly"
)

// distinctiveSize is the size from which a frame may belong to one tunnel alone. Smaller ones, such as a finish or an
// empty answer, are the same everywhere.
const distinctiveSize = codec.HeaderSize + 8

// Frame is an inner frame as one socket showed it.
type Frame struct {
	At     reassembly.Position
	Size   int64
	Header [codec.HeaderSize]byte
}

// standing is what can be expected of a logged frame.
type standing uint8

const (
	due      standing = iota // the provider has to forward it
	optional                 // it need not
	gap                      // no frame, but a marker for any number that were missed, up to the time in At
)

// record is an entry in a log.
type record struct {
	Frame
	standing standing
	key      uint64        // a digest of content and direction, or 0 if part of the frame was not captured
	chain    uint64        // a digest of the whole log up to here, while that is intact
	logged   time.Duration // on the clock
}

func (r *record) same(o *record) bool {
	return r.Size == o.Size && r.Header == o.Header && (r.key == o.key || r.key == 0 || o.key == 0) && r.standing != gap && o.standing != gap
}

func (r *record) distinctive() bool { return r.key != 0 && r.Size >= distinctiveSize }

func mix(x, y uint64) uint64 {
	high, low := bits.Mul64(x^0x9e3779b97f4a7c15, y^0xc2b2ae3d27d4eb4f)
	return high ^ low
}

// log holds the frames that one party of a tunnel sent, as one socket showed them, until the other socket has accounted
// for them. Its chain of digests tells in constant time whether two logs began alike.
type log struct {
	records fifo.Queue[record]
	kept    int  // how many of those have been taken, and stay in case their pairing is undone
	leg     *leg // nil while its frames are loose

	count    int    // records so far, those that have been taken included
	intact   int    // how many of the first ones are whole frames in an unbroken run
	chain    uint64 // at the last of those
	before   uint64 // the chain at the last record that has left the queue
	takenAt  int64  // and its capture time
	reviewed int    // records that have been searched for a peer
	room     int    // places in the ledger
}

func (l *log) push(r *record, spares *fifo.Spares[record]) {
	if l.unbroken() && r.key != 0 && r.standing == due { // The other log may or may not have an optional frame.
		l.intact++
		l.chain = mix(l.chain, r.key)
		r.chain = l.chain
	}
	l.count++
	spares.Provide(&l.records)
	l.records.Push(*r)
}

// All returns the records that wait.
func (l *log) All() []record { return l.records.All()[l.kept:] }

// Len counts them.
func (l *log) Len() int { return l.records.Len() - l.kept }

// pop takes the oldest record that waits, and keeps so many of those that have been taken.
func (l *log) pop(keep int) {
	for l.kept++; l.kept > keep; l.kept-- {
		r := &l.records.All()[0]
		l.before, l.takenAt = r.chain, r.At.Time
		l.records.Pop()
	}
}

func (l *log) unbroken() bool { return l.intact == l.count }

// taken counts the records that no longer wait.
func (l *log) taken() int { return l.count - l.Len() }

func (l *log) head() *record { return &l.All()[0] }

// due counts the waiting frames that the provider has to forward.
func (l *log) due() (n uint64) {
	for i := range l.All() {
		if l.All()[i].standing == due {
			n++
		}
	}
	return n
}

// at returns the record with an index, or nil if it has left the queue or is yet to come.
func (l *log) at(index int) *record {
	if i := index - l.taken(); i >= 0 && i < l.Len() {
		return &l.All()[i]
	}
	return nil
}

// chainAt returns the digest of the first n records, which must be intact, if it is still known.
func (l *log) chainAt(n int) (chain uint64, known bool) {
	if r := l.at(n - 1); r != nil {
		return r.chain, true
	}
	return l.before, n == l.taken()
}

// beginsLike reports whether two logs agree for as long as both are intact.
func (l *log) beginsLike(other *log) bool {
	n := min(l.intact, other.intact)
	ours, known := l.chainAt(n)
	theirs, knownToo := other.chainAt(n)
	return n == 0 || !known || !knownToo || ours == theirs
}

// from returns the records from an index on, which must not have left the queue.
func (l *log) from(index int) []record { return l.All()[min(index-l.taken(), l.Len()):] }
