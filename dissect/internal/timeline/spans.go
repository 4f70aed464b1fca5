package timeline

import (
	"slices"
	"sort"
)

// span is a stretch of capture time, with both its ends.
type span struct{ from, until int64 }

func (s span) overlaps(other span) bool { return s.from <= other.until && other.from <= s.until }

// spans is a set of capture times, as spans that ascend and do not touch.
type spans []span

// reaching returns the index of the first span that lasts until a time or longer.
func (s spans) reaching(at int64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].until >= at })
}

func (s spans) overlaps(other span) bool {
	i := s.reaching(other.from)
	return i < len(s) && s[i].from <= other.until
}

// add joins the older half into one span if there are more than limit, so the set can only grow.
func (s *spans) add(added span, limit int) {
	all := *s
	i := all.reaching(added.from)
	j := i
	for ; j < len(all) && all[j].from <= added.until; j++ {
		added = span{min(added.from, all[j].from), max(added.until, all[j].until)}
	}
	all = slices.Replace(all, i, j, added)
	if len(all) > limit {
		all[limit/2].from = all[0].from
		all = slices.Delete(all, 0, limit/2)
	}
	*s = all
}
