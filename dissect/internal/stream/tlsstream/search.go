package tlsstream

import (
	"slices"

	"dvsniff/reassembly"
)

const (
	// maxSearchedBytes is how much of a direction may pass without a record that opens before it is given up.
	maxSearchedBytes = 16 << 20
	// maxCandidates is generous: ciphertext looks like a header about once in 10 MB.
	maxCandidates = 16
)

// search looks for records in bytes whose framing was lost. It follows every plausible header at once, so that a false
// one cannot delay a true one: a record is always found in the call that completes it.
type search struct {
	window     []byte // from the first candidate, or else the bytes too few to be a header
	scanned    int    // offsets in window below this have been considered
	candidates []int  // offsets of the plausible headers whose records are not complete yet
	searched   int
}

// forget drops the bytes before a gap.
func (f *search) forget() { *f = search{searched: f.searched} }

// next returns the next candidate that is complete, and its offset.
func (f *search) next() (r record, offset int, ok bool) {
	for i, offset := range f.candidates {
		if r := record(f.window[offset:]); r.length() <= len(r) {
			f.candidates = slices.Delete(f.candidates, i, i+1)
			return r[:r.length()], offset, true
		}
	}
	for f.scanned+headerLength <= len(f.window) {
		r, offset := record(f.window[f.scanned:]), f.scanned
		f.scanned++
		switch {
		case !r.mayBeSealed():
		case r.length() <= len(r):
			return r[:r.length()], offset, true
		case len(f.candidates) < maxCandidates:
			f.candidates = append(f.candidates, offset)
		}
	}
	return nil, 0, false
}

// trim drops the bytes that no record can start in any more.
func (f *search) trim() {
	start := f.scanned
	if len(f.candidates) > 0 {
		start = f.candidates[0]
	}
	f.window, f.scanned = f.window[start:], f.scanned-start
	for i := range f.candidates {
		f.candidates[i] -= start
	}
}

// searchRecords consumes data up to the end of the first record that opens, and returns the rest.
func (s *Stream) searchRecords(d *direction, data []byte, at reassembly.Position) []byte {
	s.lose(d, at)
	f := d.search
	f.window = append(f.window, data...)
	d.unread.bytes += int64(len(data))
	for r, offset, ok := f.next(); ok; r, offset, ok = f.next() {
		if s.trials.allows(r) && s.tryRecord(d, r, at) {
			rest := len(f.window) - offset - len(r)
			return data[len(data)-min(rest, len(data)):]
		}
	}
	f.trim()
	f.searched += len(data)
	if f.searched > maxSearchedBytes {
		s.giveUp(d, reasonRecordsLost, at)
	}
	return nil
}
