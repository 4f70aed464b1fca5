package report

import (
	"cmp"
	"slices"
	"sort"

	"dvsniff/dissect"
)

// ScopeIndex finds the scope that a finding or an example is about, among the uses of its number.
type ScopeIndex struct {
	uses   map[scopeKey][]*dissect.Scope
	clocks Clocks
}

type scopeKey struct {
	connection uint64
	scope      uint32
}

// IndexScopes takes scopes in any order.
func IndexScopes(scopes []*dissect.Scope, clocks Clocks) ScopeIndex {
	index := ScopeIndex{map[scopeKey][]*dissect.Scope{}, clocks}
	for _, s := range scopes {
		key := scopeKey{s.Connection, s.Scope}
		index.uses[key] = append(index.uses[key], s)
	}
	for _, uses := range index.uses {
		slices.SortFunc(uses, func(a, b *dissect.Scope) int { return cmp.Compare(a.Order, b.Order) })
	}
	return index
}

// Of returns the scope that a finding is about, or nil.
func (index ScopeIndex) Of(f *dissect.Finding) *dissect.Scope {
	return index.Find(f.Connection, f.Scope, index.clocks.Common(f.Input, f.Time))
}

// Find returns the latest use of the number to start no later than a time on the common clock, or nil.
func (index ScopeIndex) Find(connection uint64, scope *uint32, at dissect.Time) *dissect.Scope {
	if scope == nil {
		return nil
	}
	uses := index.uses[scopeKey{connection, *scope}]
	later := sort.Search(len(uses), func(i int) bool { return index.clocks.Common(uses[i].Input, uses[i].Start) > at })
	if later == 0 {
		return nil
	}
	return uses[later-1]
}

// Near is Find for a time that another socket gave, which may lie just before the first use. It then returns that one.
func (index ScopeIndex) Near(connection uint64, scope uint32, at dissect.Time) *dissect.Scope {
	uses := index.uses[scopeKey{connection, scope}]
	if len(uses) == 0 {
		return nil
	}
	return cmp.Or(index.Find(connection, &scope, at), uses[0])
}
