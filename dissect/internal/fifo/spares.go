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

// Free keeps objects that nothing refers to any more, for use again. The zero value is empty.
type Free[T any] struct{ objects []*T }

// Get returns an object as it was put, or nil.
func (f *Free[T]) Get() (object *T) {
	if last := len(f.objects) - 1; last >= 0 {
		object, f.objects[last], f.objects = f.objects[last], nil, f.objects[:last]
	}
	return object
}

// Put takes an object, or nil.
func (f *Free[T]) Put(object *T) {
	if object != nil && len(f.objects) < maxSpares {
		f.objects = append(f.objects, object)
	}
}
