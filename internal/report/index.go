package report

import (
	"cmp"
	"slices"
	"sort"

	"dvsniff/dissect"
)

// ScopeIndex finds the scope that a finding or an example is about, among the uses of its number.
type ScopeIndex map[scopeKey][]*dissect.Scope

type scopeKey struct {
	connection uint64
	scope      uint32
}

// IndexScopes takes scopes in any order.
func IndexScopes(scopes []*dissect.Scope) ScopeIndex {
	index := ScopeIndex{}
	for _, s := range scopes {
		key := scopeKey{s.Connection, s.Scope}
		index[key] = append(index[key], s)
	}
	for _, uses := range index {
		slices.SortStableFunc(uses, func(a, b *dissect.Scope) int { return cmp.Compare(a.Start, b.Start) })
	}
	return index
}

// Find returns the latest use of the number to start no later than at, or nil.
func (index ScopeIndex) Find(connection uint64, scope *uint32, at dissect.Time) *dissect.Scope {
	if scope == nil {
		return nil
	}
	uses := index[scopeKey{connection, *scope}]
	if later := sort.Search(len(uses), func(i int) bool { return uses[i].Start > at }); later > 0 {
		return uses[later-1]
	}
	return nil
}
