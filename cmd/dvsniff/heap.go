package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// workingHeap is the memory that a run over files fills before it collects any garbage. Go would collect at twice the
	// live heap, which is every few milliseconds while that is small.
	workingHeap = 86 << 20
	// fullHeap is a little less than objects can take of it before Go starts to collect.
	fullHeap = 67 << 20
	// backlogHeap is about the most that the dissector allocates for the packets that it has yet to see.
	backlogHeap = 6 << 20
	// mostLive leaves enough room in it for that to pay, and largeInput is the size of the files from which it does.
	mostLive   = 48 << 20
	largeInput = 4 << 20

	heapCheck        = 10 * time.Millisecond
	heapCheckPackets = 2048
)

// collector collects a full heap between two batches of packets. Go does so beside the work, which then pays for write
// barriers, and whose garbage of that time is kept.
type collector struct{ nextCheck uint64 }

// collectSeldom lets the heap fill workingHeap between collections, for as long as what is live leaves room in it. It
// returns nil if the user has asked for something else.
func collectSeldom() *collector {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" || debug.SetMemoryLimit(-1) < workingHeap {
		return nil
	}
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(workingHeap)
	go func() {
		for liveHeap() < mostLive {
			time.Sleep(heapCheck)
		}
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}()
	return new(collector)
}

// check takes the count of packets so far. The dissector may be some thousands behind, until wait has returned.
func (c *collector) check(packets uint64, wait func()) {
	if packets < c.nextCheck {
		return
	}
	c.nextCheck = packets + heapCheckPackets
	if usedHeap() < fullHeap-backlogHeap || liveHeap() >= mostLive {
		return
	}
	if wait(); usedHeap() >= fullHeap {
		runtime.GC()
	}
}

func usedHeap() uint64 { return runtimeMetric("/memory/classes/heap/objects:bytes") }

// liveHeap returns what the latest collection left.
func liveHeap() uint64 { return runtimeMetric("/gc/heap/live:bytes") }

func runtimeMetric(name string) uint64 {
	sample := [...]metrics.Sample{{Name: name}}
	metrics.Read(sample[:])
	return sample[0].Value.Uint64()
}
