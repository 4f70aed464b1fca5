package scope

import (
	"slices"
	"sort"
)

// maxRanges bounds a numberSet. Clients count their scopes upwards, so one range usually holds them all.
const maxRanges = 256

type numberRange struct{ low, high uint32 }

// numberSet remembers scope numbers as sorted, disjoint ranges.
type numberSet []numberRange

func (s numberSet) search(n uint32) int {
	return sort.Search(len(s), func(i int) bool { return s[i].high >= n })
}

func (s numberSet) has(n uint32) bool {
	i := s.search(n)
	return i < len(s) && s[i].low <= n
}

// add inserts n. It returns false, and changes nothing, if that would take one range too many.
func (s *numberSet) add(n uint32) bool {
	set := *s
	i := set.search(n)
	joinsBelow := i > 0 && set[i-1].high == n-1
	joinsAbove := i < len(set) && set[i].low == n+1
	switch {
	case i < len(set) && set[i].low <= n:
	case joinsBelow && joinsAbove:
		set[i-1].high = set[i].high
		*s = slices.Delete(set, i, i+1)
	case joinsBelow:
		set[i-1].high = n
	case joinsAbove:
		set[i].low = n
	case len(set) == maxRanges:
		return false
	default:
		*s = slices.Insert(set, i, numberRange{n, n})
	}
	return true
}

// cover inserts n, if need be by stretching a range over numbers that were never added.
func (s *numberSet) cover(n uint32) {
	if s.add(n) {
		return
	}
	if set, i := *s, s.search(n); i > 0 {
		set[i-1].high = n
	} else {
		set[0].low = n
	}
}
