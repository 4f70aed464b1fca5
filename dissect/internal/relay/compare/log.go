// Package compare finds what differs between the frames that entered the provider and those that left it. It knows
// nothing of which two logs belong together.
package compare

import (
	"math/bits"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/model"
	"dvsniff/reassembly"
)

// distinctiveSize is the size from which a frame may belong to one tunnel alone. Smaller ones, such as a finish or an
// empty answer, are the same everywhere.
const distinctiveSize = codec.HeaderSize + 8

// Record is an entry in a Log: a frame, or a gap that stands for any number of them up to the time in At.
type Record struct {
	model.Frame
	Logged time.Duration // on the timer queue's clock
	chain  uint64        // a digest of the log up to here, while that is intact
}

// Set makes the zero Record that of a frame.
func (r *Record) Set(f *model.Frame, now time.Duration) {
	r.Frame, r.Logged = *f, now
	r.Digest = DigestOf(f.Digest, f.Sender)
}

// DigestOf returns the Digest of a frame's Record, which covers the direction too.
func DigestOf(digest uint64, sender codec.Role) uint64 {
	if digest == 0 {
		return 0
	}
	return mix(digest, uint64(sender)) | 1
}

// Gap returns the Record which says that frames may be missing up to a capture time.
func Gap(until int64) Record {
	return Record{Frame: model.Frame{At: reassembly.Position{Time: until}, Sight: model.Unsized}}
}

func mix(x, y uint64) uint64 {
	high, low := bits.Mul64(x^0x9e3779b97f4a7c15, y^0xc2b2ae3d27d4eb4f)
	return high ^ low
}

// IsGap reports whether the record is no frame.
func (r *Record) IsGap() bool { return r.Sight == model.Unsized }

// Same reports whether two records may be one frame. Content that was not captured is taken to agree.
func (r *Record) Same(o *Record) bool {
	return r.Size == o.Size && r.Header == o.Header && (r.Digest == o.Digest || r.Digest == 0 || o.Digest == 0) && !r.IsGap() && !o.IsGap()
}

// Distinctive reports whether the frame could tell its tunnel from others.
func (r *Record) Distinctive() bool { return r.Digest != 0 && r.Size >= distinctiveSize }

// Log holds the frames that one party of a tunnel sent, as one socket showed them, until a Direction takes them.
type Log struct {
	fifo.Queue[Record]
	count  int    // records so far, those that were taken included
	intact int    // how many of the first ones are whole frames that had to be forwarded
	chain  uint64 // at the last of those
}

// Add appends a frame.
func (l *Log) Add(r *Record) {
	if l.Unbroken() && r.Digest != 0 && r.Sight == model.Due {
		l.intact++
		l.chain = mix(l.chain, r.Digest)
		r.chain = l.chain
	}
	l.count++
	l.Push(*r)
}

// ExtendGap reports whether the log ends with a gap, which then lasts up to a capture time.
func (l *Log) ExtendGap(until int64) bool {
	last := l.Last()
	if last == nil || !last.IsGap() || l.Unbroken() {
		return false
	}
	last.At.Time = max(last.At.Time, until)
	return true
}

// Halve turns the older half of the records into a gap.
func (l *Log) Halve() {
	for range l.Len() / 2 {
		l.Pop()
	}
	l.head().Sight, l.head().Digest = model.Unsized, 0
}

// Count returns the number of records so far.
func (l *Log) Count() int { return l.count }

// Intact returns how many of the first records are whole frames that had to be forwarded.
func (l *Log) Intact() int { return l.intact }

// Unbroken reports whether all are.
func (l *Log) Unbroken() bool { return l.intact == l.count }

func (l *Log) head() *Record { return l.First() }

// At returns the record with an index, or nil if it is gone or yet to come.
func (l *Log) At(index int) *Record {
	if i := index - (l.count - l.Len()); i >= 0 && i < l.Len() {
		return &l.All()[i]
	}
	return nil
}

// Since returns the records from an index on, as far as they are still there.
func (l *Log) Since(index int) []Record { return l.All()[max(0, l.Len()-(l.count-index)):] }

// Due counts the waiting frames that the provider has to forward.
func (l *Log) Due() (n uint64) {
	for i := range l.All() {
		if l.All()[i].Sight == model.Due {
			n++
		}
	}
	return n
}

// BeginsLike reports, in constant time, whether two logs agree for as long as both are intact.
func (l *Log) BeginsLike(other *Log) bool {
	last := min(l.intact, other.intact) - 1
	ours, theirs := l.At(last), other.At(last)
	return ours == nil || theirs == nil || ours.chain == theirs.chain
}

// Distance is a rough count of what keeps two logs from being one direction of a tunnel.
type Distance struct {
	Faults   int
	LeftOver int   // frames that entered and never left
	Delay    int64 // of all that did
}

// Add measures one direction. A frame is recognised up to a few places from its own.
func (d *Distance) Add(entry, exit *Log, leftFirst func(in, out *Record) bool) {
	const nearby = 4
	entered := entry.All()
	for i := range exit.All() {
		out, place := &exit.All()[i], 0
		for place < min(len(entered), nearby) && (!entered[place].Same(out) || leftFirst(&entered[place], out)) {
			place++
		}
		if place == min(len(entered), nearby) {
			d.Faults += 2
			continue
		}
		d.Faults += min(place, 1)
		d.Delay += out.At.Time - entered[place].At.Time
		entered = entered[place+1:]
	}
	d.LeftOver += len(entered)
}
