// Package fifo has a queue that reuses its storage.
package fifo

// Queue is first in, first out. The zero value is empty.
type Queue[T any] struct {
	items []T
	first int
}

// Len returns how many items wait.
func (q *Queue[T]) Len() int { return len(q.items) - q.first }

// Cap returns how many items the storage has room for.
func (q *Queue[T]) Cap() int { return cap(q.items) }

// Shrink frees the storage if most of it is unused.
func (q *Queue[T]) Shrink() {
	if room := q.Len() + 1; cap(q.items) > 2*room {
		q.items, q.first = append(make([]T, 0, room), q.All()...), 0
	}
}

// All returns the items, oldest first. It is valid until the next Push.
func (q *Queue[T]) All() []T { return q.items[q.first:] }

// First returns the oldest item, which must exist. It is valid until the next Push.
func (q *Queue[T]) First() *T { return &q.items[q.first] }

// Last is First for the newest item, and returns nil if there is none.
func (q *Queue[T]) Last() *T {
	if q.Len() == 0 {
		return nil
	}
	return &q.items[len(q.items)-1]
}

// Push adds an item at the end.
func (q *Queue[T]) Push(item T) {
	// With a fifth of the storage free, sliding the items down still costs a constant for each.
	if len(q.items) == cap(q.items) && q.first > 0 && q.first >= len(q.items)/5 {
		n := copy(q.items, q.All())
		clear(q.items[n:])
		q.items, q.first = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

// Pop removes the oldest item, which must exist.
func (q *Queue[T]) Pop() T {
	var zero T
	item := q.items[q.first]
	q.items[q.first] = zero
	q.first++
	if q.first == len(q.items) {
		q.items, q.first = q.items[:0], 0
	}
	return item
}
