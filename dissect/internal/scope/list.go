package scope

// Scope is a State and what its owner keeps with it. The tracker reuses it once the scope is forgotten.
type Scope[T any] struct {
	State
	Data       T
	prev, next *Scope[T]
}

// list holds scopes in order of insertion.
type list[T any] struct {
	head, tail *Scope[T]
	len        int
}

func (l *list[T]) add(s *Scope[T]) {
	s.prev, s.next = l.tail, nil
	if l.tail == nil {
		l.head = s
	} else {
		l.tail.next = s
	}
	l.tail = s
	l.len++
}

func (l *list[T]) remove(s *Scope[T]) {
	if s.prev == nil {
		l.head = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		l.tail = s.prev
	} else {
		s.next.prev = s.prev
	}
	l.len--
}

func (l *list[T]) find(number uint32) *Scope[T] {
	s := l.tail
	for s != nil && s.Number != number {
		s = s.prev
	}
	return s
}
