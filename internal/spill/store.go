// Package spill has lists and maps that may outgrow memory. What does not fit goes to a temporary file without a name.
//
// The values may be credentials, so the file is encrypted with a key that only the process has. Nothing here is safe for
// concurrent use.
package spill

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
)

const pageSize = 4 << 10

// A page's place is one of these, or else its number among those in memory, counted from 1.
const (
	blank  = 0
	onDisk = -1
)

type page struct {
	bytes       *[pageSize]byte
	number      int64
	dirty, used bool
}

// Store is a space of bytes that start as zeros.
type Store struct {
	size     int64
	places   []int32 // by page number
	inMemory []page
	limit    int // of inMemory
	hand     int // the next page to be considered for eviction

	file   *os.File
	cipher cipher.Block
	err    error
}

// NewStore returns an empty Store that keeps so many bytes in memory.
func NewStore(memory int) *Store { return &Store{limit: max(1, memory/pageSize)} }

// Err returns the first failure of the temporary file. After one, the Store grows in memory, so its user should stop.
func (s *Store) Err() error {
	if s.err == nil {
		return nil
	}
	return fmt.Errorf("a temporary file failed (%w); set TMPDIR to a folder with room, or raise --max-memory", s.err)
}

// Close frees the file and the memory.
func (s *Store) Close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name()) // Some systems cannot remove an open file.
	}
	*s = Store{err: os.ErrClosed}
}

func (s *Store) reserve(size int64) (at int64) {
	at, s.size = s.size, s.size+size
	if missing := int(s.size/pageSize) + 1 - len(s.places); missing > 0 {
		s.places = append(s.places, make([]int32, missing)...)
	}
	return at
}

func (s *Store) read(into []byte, at int64) {
	for len(into) > 0 {
		n := copy(into, s.page(at / pageSize).bytes[at%pageSize:])
		into, at = into[n:], at+int64(n)
	}
}

func (s *Store) write(from []byte, at int64) {
	for len(from) > 0 {
		p := s.page(at / pageSize)
		n := copy(p.bytes[at%pageSize:], from)
		from, at, p.dirty = from[n:], at+int64(n), true
	}
}

func (s *Store) page(number int64) *page {
	if s.places[number] <= 0 {
		s.load(number)
	}
	p := &s.inMemory[s.places[number]-1]
	p.used = true
	return p
}

func (s *Store) load(number int64) {
	slot := s.vacate()
	p := &s.inMemory[slot]
	p.number, p.dirty = number, false
	clear(p.bytes[:])
	if s.places[number] == onDisk {
		if _, err := s.file.ReadAt(p.bytes[:], number*pageSize); err != nil {
			s.err = errors.Join(s.err, err)
		}
		s.crypt(p.bytes[:], p)
	} else {
		p.dirty = true
	}
	s.places[number] = int32(slot + 1)
}

// vacate returns a free slot. It evicts a page that has not been used since the hand last passed it.
func (s *Store) vacate() int {
	for len(s.inMemory) >= s.limit && s.err == nil {
		s.hand = (s.hand + 1) % len(s.inMemory)
		p := &s.inMemory[s.hand]
		if p.used {
			p.used = false
		} else if s.err = s.save(p); s.err == nil {
			s.places[p.number] = onDisk
			return s.hand
		}
	}
	s.inMemory = append(s.inMemory, page{bytes: new([pageSize]byte)})
	return len(s.inMemory) - 1
}

func (s *Store) save(p *page) (err error) {
	if !p.dirty {
		return nil
	}
	if s.file == nil {
		if s.cipher, err = aes.NewCipher([]byte(rand.Text()[:24])); err != nil {
			return err
		}
		if s.file, err = os.CreateTemp("", "dvsniff-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Close tries again.
	}
	var encrypted [pageSize]byte
	s.crypt(encrypted[:], p)
	_, err = s.file.WriteAt(encrypted[:], p.number*pageSize)
	return err
}

func (s *Store) crypt(into []byte, p *page) {
	var counter [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[:], uint64(p.number))
	cipher.NewCTR(s.cipher, counter[:]).XORKeyStream(into, p.bytes[:])
}

// Bytes names some bytes in a Store.
type Bytes struct{ at, size int64 }

// Len returns their number.
func (b Bytes) Len() int64 { return b.size }

// Slice names a part of them.
func (b Bytes) Slice(from, until int64) Bytes { return Bytes{b.at + from, until - from} }

// Put stores a copy of data.
func (s *Store) Put(data []byte) Bytes {
	b := Bytes{s.reserve(int64(len(data))), int64(len(data))}
	s.write(data, b.at)
	return b
}

// AppendTo appends stored bytes to dst.
func (s *Store) AppendTo(dst []byte, b Bytes) []byte {
	dst = append(dst, make([]byte, b.size)...)
	s.read(dst[len(dst)-int(b.size):], b.at)
	return dst
}
