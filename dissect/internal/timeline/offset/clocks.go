package offset

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Clock relates a source's clock to that of the first source in its group.
type Clock struct {
	Group       int           // that first source
	Offset      time.Duration // what to add to this one's times
	Uncertainty time.Duration
}

// Clocks has a Clock for each source.
type Clocks []Clock

// Unrelated returns clocks that are each in a group of their own.
func Unrelated(sources int) Clocks {
	clocks := make(Clocks, sources)
	for i := range clocks {
		clocks[i].Group = i
	}
	return clocks
}

// Groups lists the sources of each group, in order.
func (c Clocks) Groups() [][]int {
	members := make([][]int, len(c))
	for i, clock := range c {
		members[clock.Group] = append(members[clock.Group], i)
	}
	return slices.DeleteFunc(members, func(group []int) bool { return group == nil })
}

// pair is two sources or two groups, the lower first.
type pair [2]int

// tie says what to add to the times of one group to get those of another.
type tie struct {
	from, to int
	estimate
}

// Align joins the groups that the survey ties together, directly or by way of others.
func (c Clocks) Align(survey *Survey) {
	ties := c.ties(survey)
	moved := map[int]Clock{} // by group
	for _, first := range slices.Sorted(maps.Keys(ties)) {
		// Dijkstra's algorithm: each group is reached along its least uncertain chain of ties.
		for frontier := []tie{{from: first}}; len(frontier) > 0; {
			next := slices.MinFunc(frontier, func(a, b tie) int { return cmp.Compare(a.uncertainty, b.uncertainty) })
			frontier = slices.DeleteFunc(frontier, func(t tie) bool { return t.from == next.from })
			if _, reached := moved[next.from]; reached {
				continue
			}
			moved[next.from] = Clock{first, next.offset, next.uncertainty}
			for _, t := range ties[next.from] {
				frontier = append(frontier, tie{t.from, first, estimate{t.offset + next.offset, t.uncertainty + next.uncertainty}})
			}
		}
	}
	for i, clock := range c {
		if move, ok := moved[clock.Group]; ok {
			c[i] = Clock{move.Group, clock.Offset + move.Offset, clock.Uncertainty + move.Uncertainty}
		}
	}
}

// ties lists, for each group, the ties that lead to it.
func (c Clocks) ties(survey *Survey) map[int][]tie {
	bounds := c.bounds(survey)
	spread := make([]time.Duration, len(c)) // by group: the evidence may come from its least certain member
	for _, clock := range c {
		spread[clock.Group] = max(spread[clock.Group], clock.Uncertainty)
	}
	ties := map[int][]tie{}
	for _, groups := range slices.SortedFunc(maps.Keys(bounds), func(a, b pair) int { return slices.Compare(a[:], b[:]) }) {
		e, ok := agree(bounds[groups])
		if !ok {
			continue
		}
		a, b := groups[0], groups[1]
		e.uncertainty += spread[a] + spread[b]
		ties[a] = append(ties[a], tie{b, a, e})
		ties[b] = append(ties[b], tie{a, b, estimate{-e.offset, e.uncertainty}})
	}
	return ties
}

// bounds gathers what each shared exchange says of the offset from a pair's second group to its first.
func (c Clocks) bounds(survey *Survey) map[pair][]bound {
	bounds := map[pair][]bound{}
	survey.matches(func(a, b *observation) {
		if c[a.source].Group > c[b.source].Group {
			a, b = b, a
		}
		first, second := c[a.source], c[b.source]
		byQuestion := time.Duration(a.asked-b.asked) + first.Offset - second.Offset
		byAnswer := time.Duration(a.answered-b.answered) + first.Offset - second.Offset
		// The connector waits longer for an answer than the acceptor takes to give it. Otherwise these are two calls.
		longerAtFirst := byAnswer - byQuestion
		if first.Group == second.Group || a.vantage == AtConnector && longerAtFirst < -timestampError ||
			a.vantage == AtAcceptor && longerAtFirst > timestampError {
			return
		}
		groups := pair{first.Group, second.Group}
		bounds[groups] = append(bounds[groups], bound{
			low: min(byQuestion, byAnswer), high: max(byQuestion, byAnswer), asked: a.asked + int64(first.Offset), relayed: a.vantage != OnTheWire,
		})
	})
	return bounds
}
