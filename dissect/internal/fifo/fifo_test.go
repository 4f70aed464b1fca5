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

func TestSparesAllocateOnlyOnce(t *testing.T) {
	var spares Spares[int]
	use := func() {
		var q Queue[int]
		for i := range 20 {
			spares.Provide(&q)
			q.Push(i)
		}
		if q.Len() != 20 || q.Pop() != 0 {
			t.Fatalf("%v", q.All())
		}
		spares.Empty(&q)
	}
	if allocations := testing.AllocsPerRun(10, use); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
