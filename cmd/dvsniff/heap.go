package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// workingHeap is the memory that a run over files fills before it collects any garbage. Go would collect at twice the
	// live heap, which is every few milliseconds while that is small.
	workingHeap = 76 << 20
	// largeInput is the size of the files from which that pays.
	largeInput = 4 << 20
	heapCheck  = 10 * time.Millisecond
)

// collectSeldom lets the heap fill workingHeap between collections, for as long as what is live leaves room in it.
func collectSeldom() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" || debug.SetMemoryLimit(-1) < workingHeap {
		return
	}
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(workingHeap)
	go func() {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		live := &heap[0].Value
		for metrics.Read(heap); live.Uint64() < workingHeap*5/8; metrics.Read(heap) {
			time.Sleep(heapCheck)
		}
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}()
}
