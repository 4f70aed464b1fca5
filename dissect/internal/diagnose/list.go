package diagnose

// list keeps values in order of arrival, through links that the values hold, so that it never allocates.
type list[T any] struct {
	head, tail *link[T]
	len        int
}

type link[T any] struct {
	prev, next *link[T]
	list       *list[T]
	value      *T
}

func (l *list[T]) push(k *link[T], value *T) {
	*k = link[T]{prev: l.tail, list: l, value: value}
	if l.tail == nil {
		l.head = k
	} else {
		l.tail.next = k
	}
	l.tail = k
	l.len++
}

// first returns the oldest value, or nil.
func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.value
}

// oldest yields the values from the front. The one yielded may leave meanwhile.
func (l *list[T]) oldest(yield func(*T) bool) {
	for k := l.head; k != nil; {
		value, next := k.value, k.next
		if !yield(value) {
			return
		}
		k = next
	}
}

// newest yields at most maxScan values from the back.
func (l *list[T]) newest(yield func(*T) bool) {
	for k, n := l.tail, 0; k != nil && n < maxScan; k, n = k.prev, n+1 {
		if !yield(k.value) {
			return
		}
	}
}

// leave takes the link out of its list, if it is in one.
func (k *link[T]) leave() {
	l := k.list
	if l == nil {
		return
	}
	if k.prev == nil {
		l.head = k.next
	} else {
		k.prev.next = k.next
	}
	if k.next == nil {
		l.tail = k.prev
	} else {
		k.next.prev = k.prev
	}
	l.len--
	*k = link[T]{}
}

func (k *link[T]) listed() bool { return k.list != nil }
