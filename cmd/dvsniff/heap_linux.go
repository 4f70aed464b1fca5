package main

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// freshHeap is the stretch of addresses that the allocator will use next, from the lowest.
type freshHeap struct {
	start       uintptr
	ready, size int
}

// useHugePages asks for the heap's next bytes to come in pages of 2 MiB, which spares a short run most of its page faults.
// Go has no setting for that, so the advice goes to a block that is then left for the allocator to use again.
func useHugePages(size int) *freshHeap {
	block := make([]byte, size)
	_ = unix.Madvise(block, unix.MADV_HUGEPAGE) // Without it, the run is only slower.
	h := &freshHeap{start: uintptr(unsafe.Pointer(&block[0])), size: size}
	runtime.GC()
	return h
}

// prepare has the kernel supply the first bytes now, so that their first user does not wait. It changes none of them.
func (h *freshHeap) prepare(bytes uint64) {
	for ; uint64(h.ready) < bytes && h.ready+hugePage <= h.size; h.ready += hugePage {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, h.start+uintptr(h.ready), hugePage, unix.MADV_POPULATE_WRITE) // A failure only costs time.
	}
}
