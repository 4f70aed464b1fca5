package reassembly

import "container/heap"

type heapEntry[T any] struct {
	key   int64
	tie   uint64 // decides between equal keys, so that their order never depends on the other entries
	value T
}

// minHeap keeps the entry with the lowest key at index 0.
type minHeap[T any] []heapEntry[T]

func (h *minHeap[T]) push(entry heapEntry[T]) { heap.Push(h, entry) }
func (h *minHeap[T]) pop() heapEntry[T]       { return heap.Pop(h).(heapEntry[T]) }

func (h *minHeap[T]) Len() int       { return len(*h) }
func (h *minHeap[T]) Swap(i, j int)  { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *minHeap[T]) Push(entry any) { *h = append(*h, entry.(heapEntry[T])) }

func (h *minHeap[T]) Less(i, j int) bool {
	a, b := &(*h)[i], &(*h)[j]
	return a.key < b.key || a.key == b.key && a.tie < b.tie
}

func (h *minHeap[T]) Pop() any {
	last := len(*h) - 1
	entry := (*h)[last]
	(*h)[last] = heapEntry[T]{}
	*h = (*h)[:last]
	return entry
}
