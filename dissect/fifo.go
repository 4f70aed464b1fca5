package dissect

// fifo is a queue that reuses its storage.
type fifo[T any] struct {
	items []T
	first int
}

func (q *fifo[T]) len() int { return len(q.items) - q.first }

// all returns the items, oldest first. It is valid until the next push.
func (q *fifo[T]) all() []T { return q.items[q.first:] }

func (q *fifo[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.first >= len(q.items)/2 {
		n := copy(q.items, q.all())
		clear(q.items[n:])
		q.items, q.first = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[T]) pop() T {
	var zero T
	item := q.items[q.first]
	q.items[q.first] = zero
	q.first++
	return item
}
