package main

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages asks for the heap's next bytes to come in pages of 2 MiB, which spares a short run most of its page faults.
// Go has no setting for that, so the advice goes to a block that is then left for the allocator to use again.
func useHugePages(size int) {
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // Without it, the run is only slower.
	runtime.GC()
}
