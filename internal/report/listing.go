package report

import (
	"cmp"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report/pack"
)

// listing makes a Document's connections from the lists as they were at one time.
type listing struct {
	plain   []*keptConnection // by ID
	packed  *pack.Snapshot
	victims victims
}

// listing takes the lists of a clone.
func (l *lists) listing(problems []*dissect.Problem) *listing {
	slices.SortFunc(l.ended, func(a, b *keptConnection) int { return cmp.Compare(a.record.ID, b.record.ID) })
	return &listing{l.ended, l.packed.Snapshot(), victimsOf(problems)}
}

// all returns the connections to keep. It tells of each problem that it gives to a scope.
func (l *listing) all(marked func(problem int)) []*ListedConnection {
	all := []*ListedConnection{}
	for r := l.reader(); ; {
		c := &ListedConnection{Scopes: []*dissect.Scope{}}
		if !r.next(c) {
			return all
		}
		l.victims.mark(c, marked)
		all = append(all, c)
	}
}

// lend yields the connections in the same memory, one after another.
func (l *listing) lend(yield func(*ListedConnection) bool) {
	c := &ListedConnection{Scopes: []*dissect.Scope{}}
	for r := l.reader(); r.next(c); r.packed.Recycle() {
		l.victims.mark(c, func(int) {})
		if !yield(c) {
			return
		}
	}
}

// listingReader merges the plain connections with the packed ones. A plain one may have packed scopes.
type listingReader struct {
	plain  []*keptConnection
	packed *pack.Reader
}

func (l *listing) reader() *listingReader { return &listingReader{l.plain, l.packed.Reader()} }

func (r *listingReader) next(c *ListedConnection) bool {
	c.Scopes = c.Scopes[:0]
	switch id, more := r.packed.NextID(); {
	case len(r.plain) > 0 && (!more || r.plain[0].record.ID < id):
		kept := r.plain[0]
		c.Connection, c.Scopes, c.ScopesOmitted, r.plain = kept.record, append(c.Scopes, kept.scopes...), kept.omitted, r.plain[1:]
	case more:
		c.Connection, c.ScopesOmitted = r.packed.Connection()
	default:
		return false
	}
	c.Scopes = r.packed.AppendScopes(c.Scopes, c.ID)
	c.arrange()
	return true
}

// arrange puts the scopes in order, and names their endpoints if the layout became known only after they ended.
func (c *ListedConnection) arrange() {
	slices.SortFunc(c.Scopes, func(a, b *dissect.Scope) int { return cmp.Compare(a.Order, b.Order) })
	for i, s := range c.Scopes {
		if s.Endpoint == "" && s.Tag != nil {
			c.Scopes[i] = new(*s)
			c.Scopes[i].Endpoint = c.Endpoint(*s.Tag)
		}
	}
}
