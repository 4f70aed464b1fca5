package reassembly

import "container/heap"

type heapEntry[T any] struct {
	key   int64
	value T
}

// minHeap keeps the entry with the lowest key at index 0.
type minHeap[T any] []heapEntry[T]

func (h *minHeap[T]) push(key int64, value T) { heap.Push(h, heapEntry[T]{key, value}) }
func (h *minHeap[T]) pop() heapEntry[T]       { return heap.Pop(h).(heapEntry[T]) }

func (h *minHeap[T]) Len() int           { return len(*h) }
func (h *minHeap[T]) Less(i, j int) bool { return (*h)[i].key < (*h)[j].key }
func (h *minHeap[T]) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *minHeap[T]) Push(entry any)     { *h = append(*h, entry.(heapEntry[T])) }

func (h *minHeap[T]) Pop() any {
	last := len(*h) - 1
	entry := (*h)[last]
	(*h)[last] = heapEntry[T]{}
	*h = (*h)[:last]
	return entry
}
