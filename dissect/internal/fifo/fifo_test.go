package fifo

import "testing"

func TestOrderIsKeptInBoundedStorage(t *testing.T) {
	var q Queue[int]
	for i := range 1000 {
		q.Push(i)
		if q.Len() > 10 && q.Pop() != i-10 {
			t.Fatalf("out of order at %d", i)
		}
	}
	if q.Len() != 10 || q.All()[0] != 990 || cap(q.items) > 64 {
		t.Errorf("%v in room for %d", q.All(), cap(q.items))
	}
}
