package spill

import (
	"math/bits"
	"net/netip"
	"sort"
	"unsafe"
)

// firstExtent is how many values a List first has room for. Each further extent has room for twice as many.
const firstExtent = 4

// List is a sequence of values in a Store. A T must hold no pointer, since the garbage collector does not see it there.
type List[T any] struct {
	store   *Store
	extents []int64
	length  int
	found   int // by the latest Search
}

// NewList returns an empty List.
func NewList[T any](store *Store) List[T] { return List[T]{store: store} }

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// Len returns the number of values.
func (l *List[T]) Len() int { return l.length }

// Grow adds zero values until the list has so many.
func (l *List[T]) Grow(length int) {
	var value T
	for firstExtent<<len(l.extents)-firstExtent < length {
		l.extents = append(l.extents, l.store.reserve(int64(unsafe.Sizeof(value))*firstExtent<<len(l.extents)))
	}
	l.length = max(l.length, length)
}

func (l *List[T]) address(i int, size uintptr) int64 {
	if uint(i) >= uint(l.length) {
		panic("spill: index out of range")
	}
	extent := bits.Len(uint(i/firstExtent+1)) - 1
	return l.extents[extent] + int64(i+firstExtent-firstExtent<<extent)*int64(size)
}

// At returns a value.
func (l *List[T]) At(i int) (value T) {
	l.store.read(bytesOf(&value), l.address(i, unsafe.Sizeof(value)))
	return value
}

// Set replaces a value.
func (l *List[T]) Set(i int, value T) {
	l.store.write(bytesOf(&value), l.address(i, unsafe.Sizeof(value)))
}

// Append adds a value at the end.
func (l *List[T]) Append(value T) {
	l.Grow(l.length + 1)
	l.Set(l.length-1, value)
}

// Search is sort.Search over the values. It looks near its last result first, which spares the disk.
func (l *List[T]) Search(reached func(T) bool) int {
	at := func(i int) bool { return i >= l.length || i >= 0 && reached(l.At(i)) }
	low, high := l.found-1, l.found
	for step := 1; at(low); step *= 2 {
		low, high = max(low-step, -1), low
	}
	for step := 1; !at(high); step *= 2 {
		low, high = high, min(high+step, l.length)
	}
	l.found = low + 1 + sort.Search(high-low-1, func(i int) bool { return at(low + 1 + i) })
	return l.found
}

// AddrPort is a netip.AddrPort that holds no pointer. It has no zone.
type AddrPort struct {
	ip   [16]byte
	port uint16
	bits uint8
}

// AddrPortOf converts an address.
func AddrPortOf(a netip.AddrPort) AddrPort {
	return AddrPort{a.Addr().As16(), a.Port(), uint8(a.Addr().BitLen())}
}

// Get converts it back.
func (a AddrPort) Get() netip.AddrPort {
	switch ip := netip.AddrFrom16(a.ip); a.bits {
	case 32:
		return netip.AddrPortFrom(ip.Unmap(), a.port)
	case 128:
		return netip.AddrPortFrom(ip, a.port)
	}
	return netip.AddrPort{}
}
