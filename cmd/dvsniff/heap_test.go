package main

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestCollectorWaitsForAFullHeapAndForTheDissector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	if runtime.GC(); liveHeap() >= mostLive {
		t.Skip("earlier tests have left too much on the heap")
	}
	var c collector
	var waits int
	wait := func() { waits++ }
	if c.check(0, wait); waits != 0 {
		t.Error("it waited while the heap had room")
	}
	runtime.KeepAlive(make([]byte, fullHeap))
	if c.check(heapCheckPackets, wait); waits != 1 || usedHeap() >= fullHeap {
		t.Errorf("after %d waits, the heap has %d bytes", waits, usedHeap())
	}
}
