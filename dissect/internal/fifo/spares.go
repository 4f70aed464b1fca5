package fifo

const (
	maxSpares = 4096
	// Storage of these capacities is worth handing on.
	firstCapacity, largestSpare = 4, 64
)

// Spares passes the storage of short-lived queues on to new ones. The zero value is empty.
type Spares[T any] struct{ storage [][]T }

// Provide gives a queue storage, if it has none yet.
func (s *Spares[T]) Provide(q *Queue[T]) {
	if last := len(s.storage) - 1; q.items == nil && last >= 0 {
		q.items, s.storage = s.storage[last], s.storage[:last]
	} else if q.items == nil {
		q.items = make([]T, 0, firstCapacity)
	}
}

// Empty empties a queue, and keeps its storage.
func (s *Spares[T]) Empty(q *Queue[T]) {
	if q.items != nil && cap(q.items) <= largestSpare && len(s.storage) < maxSpares {
		clear(q.items)
		s.storage = append(s.storage, q.items[:0])
	}
	*q = Queue[T]{}
}
