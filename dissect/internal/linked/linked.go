// Package linked has a list whose links lie in its values, so that it never allocates.
package linked

import "iter"

// List keeps values in order of arrival. The zero value is empty, and one in use must not be copied.
type List[T any] struct {
	head, tail *Link[T]
	len        int
}

// Link is a value's place in at most one List.
type Link[T any] struct {
	prev, next *Link[T]
	list       *List[T]
	value      *T
}

// Push adds a value at the back, by a link that is in no list.
func (l *List[T]) Push(k *Link[T], value *T) {
	k.prev, k.next, k.list, k.value = l.tail, nil, l, value
	if l.tail == nil {
		l.head = k
	} else {
		l.tail.next = k
	}
	l.tail = k
	l.len++
}

// Len counts the values.
func (l *List[T]) Len() int { return l.len }

// First returns the oldest value, or nil.
func (l *List[T]) First() *T {
	if l.head == nil {
		return nil
	}
	return l.head.value
}

// Last returns the newest value, or nil.
func (l *List[T]) Last() *T {
	if l.tail == nil {
		return nil
	}
	return l.tail.value
}

// Oldest yields the values from the front. The one yielded may leave meanwhile.
func (l *List[T]) Oldest(yield func(*T) bool) {
	for k := l.head; k != nil; {
		value, next := k.value, k.next
		if !yield(value) {
			return
		}
		k = next
	}
}

// Newest yields at most limit values from the back. The one yielded must stay.
func (l *List[T]) Newest(limit int) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for k, n := l.tail, 0; k != nil && n < limit && yield(k.value); n++ {
			k = k.prev
		}
	}
}

// Leave takes the link out of its list, if it is in one.
func (k *Link[T]) Leave() {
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
	*k = Link[T]{}
}

// Listed reports whether the link is in a list.
func (k *Link[T]) Listed() bool { return k.list != nil }

// List returns the one that the link is in, or nil.
func (k *Link[T]) List() *List[T] { return k.list }
