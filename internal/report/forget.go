package report

import (
	"cmp"
	"maps"
	"slices"

	"dvsniff/dissect"
)

// These make room in lists that keep the latest entries. Each gives up half a list at once, so that its cost per entry
// is constant, and spares what a listed finding refers to.

func (l *lists) forgetFindings(kind findingKind) {
	half := l.listedByKind[kind] / 2
	l.findings = slices.DeleteFunc(l.findings, func(f *dissect.Finding) bool {
		if kindOf(f) != kind || l.listedByKind[kind] <= half {
			return false
		}
		l.listedByKind[kind]--
		l.rooms.findings.used -= findingSize(f)
		l.findingsOmitted[f.Rule]++
		return true
	})
}

func (l *lists) forgetScopes() {
	connections := slices.AppendSeq(slices.Clone(l.ended), maps.Values(l.open))
	var all []*dissect.Scope
	for _, c := range connections {
		all = append(all, c.scopes...)
	}
	index, kept := IndexScopes(all, nil), map[*dissect.Scope]bool{}
	for _, f := range l.findings {
		kept[index.Of(f)] = true
	}
	all = slices.DeleteFunc(all, func(s *dissect.Scope) bool { return kept[s] })
	slices.SortFunc(all, func(a, b *dissect.Scope) int {
		return cmp.Or(cmp.Compare(End(&b.Span), End(&a.Span)), cmp.Compare(b.Connection, a.Connection), cmp.Compare(b.Order, a.Order))
	})
	l.ordinaryScopes, l.mismatchedScopes, l.calls, l.rooms.scopes.used = 0, 0, 0, 0
	for _, s := range all[:min(len(all), l.limit/2)] {
		if l.rooms.scopes.used > l.rooms.scopes.limit/2 {
			break
		}
		kept[s] = true
		l.ordinaryScopes++
		l.rooms.scopes.used += scopeSize(s)
		l.calls += CountCalls(s)
	}
	for _, c := range connections {
		before := len(c.scopes)
		c.scopes = slices.Clone(slices.DeleteFunc(c.scopes, func(s *dissect.Scope) bool { return !kept[s] }))
		c.omitted += uint64(before - len(c.scopes))
	}
}

func (l *lists) forgetConnections() {
	referred := map[uint64]bool{}
	for _, f := range l.findings {
		referred[f.Connection], referred[f.PeerConnection] = true, true
	}
	recent := (l.limit + 1) / 2
	var kept []*keptConnection
	for i, c := range l.ended {
		if referred[c.record.ID] || i >= len(l.ended)-recent {
			kept = append(kept, c)
		} else {
			l.omit(c)
		}
	}
	l.ended, l.ordinaryConnections = kept, recent+len(l.open)
}
