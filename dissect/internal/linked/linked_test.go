package linked

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type item struct {
	number int
	link   Link[item]
}

func TestAListAgreesWithASlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var (
		list  List[item]
		model []*item
		items [8]item
	)
	for step := range 2000 {
		it := &items[rng.IntN(len(items))]
		it.link.Leave()
		model = slices.DeleteFunc(model, func(other *item) bool { return other == it })
		if rng.IntN(2) == 0 {
			it.number, model = step, append(model, it)
			list.Push(&it.link, it)
		}
		newest := slices.Clone(model[max(0, len(model)-3):])
		slices.Reverse(newest)
		if !slices.Equal(slices.Collect(list.Oldest), model) || !slices.Equal(slices.Collect(list.Newest(3)), newest) || list.Len() != len(model) {
			t.Fatalf("step %d: the list is not %v", step, model)
		}
		if it.link.Listed() != slices.Contains(model, it) || len(model) > 0 && list.First() != model[0] {
			t.Fatalf("step %d: a wrong first value, or a wrong word on %d", step, it.number)
		}
	}
	for it := range list.Oldest {
		it.link.Leave()
	}
	if list.First() != nil || list.Len() != 0 {
		t.Error("values that left while they were yielded are still there")
	}
}
